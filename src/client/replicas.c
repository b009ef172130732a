#include "client/replicas.h"

#include <string.h>

#include "wire/endpoint.h"

/* A path may have a comma too. */
static const char *end_of_first(const char *list) {
    const char *comma = list;
    while ((comma = strchr(comma, ','))) {
        const char *next = comma + 1 + strspn(comma + 1, " ");
        if (strncmp(next, "tcp://", 6) == 0 || strncmp(next, "ipc://", 6) == 0) return comma;
        comma++;
    }
    return strchr(list, 0);
}

int replicas_init(struct replicas *replicas, const char *list, struct error *err) {
    *replicas = (struct replicas){.endpoints = json_array()};
    for (const char *end;; list = end + 1 + strspn(end + 1, " ")) {
        end = end_of_first(list);
        json_t *endpoint = json_stringn_nocheck(list, (size_t)(end - list));
        if (json_array_append_new(replicas->endpoints, endpoint) < 0) return error_memory(err);
        TRY(endpoint_check(json_string_value(endpoint), err));
        if (!*end) return 0;
    }
}

void replicas_free(struct replicas *replicas) {
    json_decref(replicas->endpoints);
}

int replicas_spread(struct replicas *replicas, size_t rank, struct error *err) {
    size_t count = replicas_count(replicas);
    json_t *order = json_array();
    int rc = 0;
    for (size_t i = 0; i < count; i++) {
        size_t step = i ? 1 + (rank / count + i - 1) % (count - 1) : 0;
        rc |= json_array_append(order, json_array_get(replicas->endpoints, (rank + step) % count));
    }
    json_decref(rc ? order : replicas->endpoints);
    if (rc) return error_memory(err);
    *replicas = (struct replicas){.endpoints = order};
    return 0;
}

void replicas_answered(struct replicas *replicas) {
    replicas->refusals = 0;
    replicas->refusal.code = 0;
}

static int move_on(struct replicas *replicas, struct error *err) {
    replicas->at = (replicas->at + 1) % replicas_count(replicas);
    return error_set(err, -ECONNRESET, "trying the next replica");
}

int replicas_silent(struct replicas *replicas, struct error *err) {
    replicas->refusals = 0;
    return move_on(replicas, err);
}

static bool may_pass(int code) {
    return code == -EAGAIN || code == -EBUSY;
}

int replicas_refused(struct replicas *replicas, struct error *err) {
    int code = err->code;
    if (replicas_count(replicas) == 1 ||
        !(may_pass(code) || code == -ESTALE || code == -EIO || code == -ENOENT || code == -EACCES))
        return code;
    if (!strstr(err->message, replicas_current(replicas)))
        error_prefix(err, "%s: ", replicas_current(replicas));
    if (!may_pass(replicas->refusal.code)) replicas->refusal = *err;
    move_on(replicas, err);
    if (++replicas->refusals < replicas_count(replicas)) return err->code;
    *err = replicas->refusal;
    replicas_answered(replicas);
    return err->code;
}
