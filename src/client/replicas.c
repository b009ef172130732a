#include "client/replicas.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/backoff.h"
#include "client/results.h"
#include "client/silent_replicas.h"
#include "wire/endpoint.h"

static bool socket_exists(const char *endpoint) {
    return access(endpoint_path(endpoint), F_OK) == 0;
}

/* Finds the user's socket or the system's, whichever exists or is the first to appear. */
static int find_default_endpoint(struct endpoint *found, double timeout_seconds,
                                 struct error *err) {
    double deadline = clock_seconds() + timeout_seconds;
    for (size_t attempts = 1;; attempts++) {
        /* Another user could make the runtime folder at any moment, so its owner is checked again
         * once the socket is there. */
        if (endpoint_of_user(found, err) == 0 && socket_exists(found->text) &&
            endpoint_of_user(found, err) == 0)
            return 0;
        if (socket_exists(ENDPOINT_SYSTEM)) {
            snprintf(found->text, sizeof found->text, "%s", ENDPOINT_SYSTEM);
            return 0;
        }
        if (clock_seconds() >= deadline) {
            text_append(found->text, sizeof found->text, " or " ENDPOINT_SYSTEM);
            return results_timed_out(found->text, timeout_seconds, err);
        }
        TRY(backoff_pause(attempts, err));
    }
}

static const char *after_separator(const char *comma) {
    return comma + 1 + strspn(comma + 1, " ");
}

/* A socket's path may hold a comma too, so a comma separates only if an endpoint follows it. */
static const char *end_of_first_endpoint(const char *list) {
    for (const char *comma = strchr(list, ','); comma; comma = strchr(comma + 1, ',')) {
        const char *next = after_separator(comma);
        if (strncmp(next, "tcp://", 6) == 0 || strncmp(next, "ipc://", 6) == 0) return comma;
    }
    return list + strlen(list);
}

static int split_list(const char *list, json_t *endpoints, struct error *err) {
    for (;;) {
        const char *end = end_of_first_endpoint(list);
        /* A path need not be UTF-8. */
        json_t *endpoint = json_stringn_nocheck(list, (size_t)(end - list));
        if (json_array_append_new(endpoints, endpoint) < 0) return error_memory(err);
        TRY(endpoint_check(json_string_value(endpoint), err));
        if (!*end) return 0;
        list = after_separator(end);
    }
}

static int compare_texts(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Returns NULL if memory runs out. */
static char *join_sorted(const json_t *endpoints) {
    size_t count = json_array_size(endpoints);
    assert(count > 0);
    const char **sorted = calloc(count, sizeof *sorted);
    if (!sorted) return NULL;
    size_t capacity = 0;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = json_string_value(json_array_get(endpoints, i));
        capacity += strlen(sorted[i]) + sizeof ", ";
    }
    qsort(sorted, count, sizeof *sorted, compare_texts);

    char *joined = calloc(capacity, 1);
    for (size_t i = 0; joined && i < count; i++)
        text_append(joined, capacity, "%s%s", i ? ", " : "", sorted[i]);
    free(sorted);
    return joined;
}

/* Tries the endpoints in this order from now on, but for moving the silent ones to the end. */
static int set_order(struct replicas *replicas, const json_t *order, struct error *err) {
    json_t *endpoints = json_array();
    size_t answering = 0;
    for (size_t i = 0; i < json_array_size(order); i++) {
        json_t *endpoint = json_array_get(order, i);
        bool is_silent = silent_replicas_has(json_string_value(endpoint));
        if (json_array_insert(endpoints, is_silent ? i : answering, endpoint) < 0) {
            json_decref(endpoints);
            return error_memory(err);
        }
        answering += !is_silent;
    }
    json_decref(replicas->endpoints);
    replicas->endpoints = endpoints;
    replicas->current = 0;
    return 0;
}

int replicas_init(struct replicas *replicas, const char *list, double timeout_seconds,
                  struct error *err) {
    *replicas = (struct replicas){.given = json_array()};
    struct endpoint default_endpoint;
    if (!list) list = getenv("FEEDERD_ENDPOINT");
    if (!list || !*list) {
        TRY(find_default_endpoint(&default_endpoint, timeout_seconds, err));
        list = default_endpoint.text;
    }
    TRY(split_list(list, replicas->given, err));
    TRY(set_order(replicas, replicas->given, err));
    replicas->name = join_sorted(replicas->endpoints);
    return replicas->name ? 0 : error_memory(err);
}

void replicas_free(struct replicas *replicas) {
    json_decref(replicas->given);
    json_decref(replicas->endpoints);
    free(replicas->name);
}

size_t replicas_count(const struct replicas *replicas) {
    return json_array_size(replicas->endpoints);
}

const char *replicas_after_current(const struct replicas *replicas, size_t places) {
    size_t index = (replicas->current + places) % replicas_count(replicas);
    return json_string_value(json_array_get(replicas->endpoints, index));
}

const char *replicas_current(const struct replicas *replicas) {
    return replicas_after_current(replicas, 0);
}

/* A rank starts at the endpoint rank % count. The ranks that share that first choice are numbered
 * by rank / count, and each goes through the other endpoints from a different one. */
int replicas_spread(struct replicas *replicas, size_t rank, struct error *err) {
    size_t count = replicas_count(replicas);
    json_t *order = json_array();
    for (size_t choice = 0; choice < count; choice++) {
        size_t distance = choice == 0 ? 0 : 1 + (rank / count + choice - 1) % (count - 1);
        json_t *endpoint = json_array_get(replicas->given, (rank + distance) % count);
        if (json_array_append(order, endpoint) < 0) {
            json_decref(order);
            return error_memory(err);
        }
    }
    int rc = set_order(replicas, order, err);
    json_decref(order);
    return rc;
}

void replicas_reset_refusals(struct replicas *replicas) {
    replicas->refusals = 0;
    replicas->refusal.code = 0;
}

static int move_to_next(struct replicas *replicas, struct error *err) {
    replicas->current = (replicas->current + 1) % replicas_count(replicas);
    return error_set(err, -ECONNRESET, "trying the next replica");
}

int replicas_on_silence(struct replicas *replicas, struct error *err) {
    silent_replicas_add(replicas_current(replicas));
    replicas->refusals = 0;
    return move_to_next(replicas, err);
}

/* The protocol's "loading" and "busy". */
static bool is_temporary(int code) {
    return code == -EAGAIN || code == -EBUSY;
}

/* Whether the cause may lie with one replica, and not with the request. */
static bool is_specific_to_replica(int code) {
    return is_temporary(code) || code == -ESTALE || code == -EIO || code == -ENOENT ||
           code == -EACCES;
}

int replicas_on_refusal(struct replicas *replicas, struct error *err) {
    assert(err->code < 0);
    if (replicas_count(replicas) == 1 || !is_specific_to_replica(err->code)) return err->code;

    const char *endpoint = replicas_current(replicas);
    if (!strstr(err->message, endpoint)) error_prefix(err, "%s: ", endpoint);
    if (!is_temporary(replicas->refusal.code)) replicas->refusal = *err;
    replicas->refusals++;
    int rc = move_to_next(replicas, err);
    if (replicas->refusals < replicas_count(replicas)) return rc;

    *err = replicas->refusal;
    replicas_reset_refusals(replicas);
    return err->code;
}
