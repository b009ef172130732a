#include "client/link.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/options.h"
#include "client/backoff.h"
#include "client/pins.h"
#include "client/results.h"
#include "client/silent_replicas.h"

enum { TIMEOUT_NONE = OPTION_WORD(0) };

/* The pause between two attempts to connect doubles, from the first of these to the second. */
enum { RECONNECT_MS = 20, LONGEST_RECONNECT_MS = 500 };

struct link_options {
    const char *endpoint;
    const char *fingerprint;
    const char *server_key;
    const char *secret_key_file;
    int64_t timeout_ms; /* or TIMEOUT_NONE */
};

static const struct option_spec link_option_table[] = {
    {OPTION(struct link_options, endpoint), .type = OPTION_TEXT},
    {OPTION(struct link_options, fingerprint), .type = OPTION_TEXT},
    {OPTION(struct link_options, server_key), .type = OPTION_TEXT},
    {OPTION(struct link_options, secret_key_file), .type = OPTION_TEXT},
    {.name = "timeout",
     .offset = offsetof(struct link_options, timeout_ms),
     .type = OPTION_DURATION,
     .initial = "60",
     .min = 1,
     .max = INT64_MAX,
     OPTION_WORDS("none")},
    {0},
};

/* An empty endpoint, fingerprint or key counts as not given. */
static void remove_empty_options(json_t *given) {
    for (const struct option_spec *spec = link_option_table; spec->name; spec++) {
        if (spec->type == OPTION_TEXT && !*wire_text(given, spec->name))
            json_object_del(given, spec->name);
    }
}

static int apply_options(struct link *link, const struct link_options *options, struct error *err) {
    link->timers.timeout_seconds =
        options->timeout_ms == TIMEOUT_NONE ? INFINITY : (double)options->timeout_ms / 1000;
    if (options->fingerprint) {
        link->fingerprint = json_string(options->fingerprint);
        if (!link->fingerprint) return error_memory(err);
    }
    TRY(replicas_init(&link->replicas, options->endpoint, link->timers.timeout_seconds, err));
    if (!strstr(link->replicas.name, "tcp://")) return 0;
    return handshake_init(&link->handshake, options->server_key, options->secret_key_file, err);
}

int link_init(struct link *link, const char *const *options, json_t **other_options,
              struct error *err) {
    *link = (struct link){0};
    json_t *given = json_object();
    *other_options = given;
    if (!given) return error_memory(err);
    for (size_t i = 0; options && options[i]; i++) TRY(options_assign(given, options[i], err));
    remove_empty_options(given);

    struct link_options parsed = {0};
    struct option_group group = {.table = link_option_table, .target = &parsed};
    struct option_reading reading = {.noun = "option", .given = given, .partial = true};
    int rc = options_read(&reading, &group, 1, err);
    if (rc == 0) rc = apply_options(link, &parsed, err);
    json_decref(reading.resolved);

    for (const struct option_spec *spec = link_option_table; spec->name; spec++)
        json_object_del(given, spec->name);
    return rc;
}

void link_free(struct link *link) {
    link_disconnect(link);
    if (link->context) {
        while (zmq_ctx_term(link->context) < 0 && errno == EINTR) continue;
    }
    replicas_free(&link->replicas);
    resolver_free(&link->resolver);
    json_decref(link->fingerprint);
    array_free(&link->encoded);
}

int link_use_pinned_version(struct link *link, const char *dataset, struct error *err) {
    if (link->fingerprint) return 0;
    return pins_find(link->replicas.name, dataset, &link->fingerprint, err);
}

void link_set_fingerprint(struct link *link, json_t *fingerprint) {
    assert(json_is_string(fingerprint));
    json_t *previous = link->fingerprint;
    link->fingerprint = json_incref(fingerprint);
    json_decref(previous);
}

bool link_connected(const struct link *link) {
    return link->socket && link->pid == getpid();
}

static void take_collected(struct link *link, struct reply *reply) {
    struct collected_reply *oldest = link->collected;
    link->collected = oldest->next;
    reply_move(reply, &oldest->reply);
    free(oldest);
}

void link_disconnect(struct link *link) {
    while (link->collected) {
        struct reply reply;
        take_collected(link, &reply);
        reply_free(&reply);
    }
    forks_forget(&link->connection);
    link->has_replied = false;
    if (link->pid != getpid()) {
        /* ZeroMQ's threads do not survive a fork, and closing what was inherited would hang. */
        link->context = NULL;
        link->handshake.monitor = NULL;
    } else if (link->socket) {
        handshake_stop(&link->handshake, link->socket);
        zmq_close(link->socket);
    }
    link->socket = NULL;
}

/* A token is positive. It starts at or below 2^62, because link_ask counts up from it. */
static bool draw_token(int64_t *token) {
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits) return false;
    *token = (int64_t)(bits >> 2) + 1;
    return true;
}

static bool set_socket_option(void *socket, int option, int value) {
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

/* Returns false on failure, with errno set. */
static bool open_socket(struct link *link, const char *endpoint) {
    if (!link->context) link->context = zmq_ctx_new();
    if (!link->context) return false;
    link->socket = zmq_socket(link->context, ZMQ_DEALER);
    if (!link->socket || !draw_token(&link->token)) return false;

    bool is_ipv6 = strchr(endpoint, '[') != NULL;
    if (!set_socket_option(link->socket, ZMQ_LINGER, 0) ||
        !set_socket_option(link->socket, ZMQ_RCVHWM, WIRE_QUEUE_MESSAGES) ||
        !set_socket_option(link->socket, ZMQ_RECONNECT_IVL, RECONNECT_MS) ||
        !set_socket_option(link->socket, ZMQ_RECONNECT_IVL_MAX, LONGEST_RECONNECT_MS) ||
        !set_socket_option(link->socket, ZMQ_IPV6, is_ipv6))
        return false;

    bool is_tcp = !endpoint_path(endpoint);
    if (is_tcp && !handshake_start(&link->handshake, link->context, link->socket, link->token))
        return false;
    return zmq_connect(link->socket, endpoint) == 0;
}

int link_send(struct link *link, const char *op, json_t *fields, struct error *err) {
    assert(link->socket);
    json_t *request = json_pack("{s:i, s:s, s:I}", "protocol", WIRE_PROTOCOL, "op", op, "token",
                                (json_int_t)link->token);
    bool complete = json_object_update(request, fields) == 0;
    int rc = complete ? wire_encode(request, &link->encoded, err) : error_memory(err);
    json_decref(request);
    json_decref(fields);
    TRY(rc);
    TRY(wire_check_request_size(link->encoded.size, err));
    zmq_send(link->socket, link->encoded.data, link->encoded.size, ZMQ_DONTWAIT);
    return 0;
}

/* If a replica has refused and the others were silent, the refusal says more than a timeout. */
static int give_up(struct link *link, struct error *err) {
    link->timers.unanswered_seconds = 0;
    *err = link->replicas.refusal;
    replicas_reset_refusals(&link->replicas);
    if (err->code == 0 || err->code == -EAGAIN) {
        results_timed_out(link->replicas.name, link->timers.timeout_seconds, err);
        if (*link->resolver.failure) error_prefix(err, "%s; ", link->resolver.failure);
        return err->code;
    }
    error_prefix(err, "no other replica answered in time, so restart one; ");
    return err->code;
}

static int find_reason_to_stop_waiting(struct link *link, struct error *err) {
    struct timers *timers = &link->timers;
    struct replicas *replicas = &link->replicas;
    if (timers->unanswered_seconds >= timers->timeout_seconds) return give_up(link, err);
    if (timers_take_failover(timers, replicas_count(replicas)))
        return replicas_on_silence(replicas, err);
    if (timers->silent_seconds > 0 &&
        handshake_check(&link->handshake, replicas_current(replicas), err) < 0)
        return replicas_on_refusal(replicas, err);
    return 0;
}

/* Returns an error if there is no point in waiting longer for the current replica. */
static int check_wait(struct link *link, struct error *err) {
    int rc = find_reason_to_stop_waiting(link, err);
    if (rc < 0) {
        link->timers.silent_seconds = 0;
        link->timers.stalled_seconds = 0;
    }
    return rc;
}

static int await_address(struct link *link, const char *endpoint, struct endpoint *numeric,
                         struct error *err) {
    for (;;) {
        TRY(check_wait(link, err));
        double start = clock_seconds();
        int found = resolver_resolve(&link->resolver, endpoint,
                                     timers_reminder_seconds(&link->timers), numeric, err);
        if (found > 0) return 0;
        timers_add_wait(&link->timers, clock_seconds() - start);
        TRY(found);
    }
}

int link_connect(struct link *link, struct error *err) {
    link_disconnect(link);
    link->pid = getpid();
    const char *endpoint = replicas_current(&link->replicas);
    bool has_name = resolver_has_name(endpoint);
    struct endpoint numeric;
    if (has_name) TRY(await_address(link, endpoint, &numeric, err));
    link->address_tried_at = has_name ? clock_seconds() : 0;
    if (open_socket(link, has_name ? numeric.text : endpoint)) return 0;
    int rc = error_set(err, -EINVAL, "cannot connect to %s: %s", endpoint, zmq_strerror(errno));
    link_disconnect(link);
    return rc;
}

/* Asks for a new connection if a name's address accepts none, as it may have another by now. */
static int check_address(struct link *link, struct error *err) {
    if (link->address_tried_at == 0 || link->timers.silent_seconds < RESOLVER_TRY_SECONDS) return 0;
    double now = clock_seconds();
    if (link->handshake.is_connected) link->address_tried_at = now;
    if (now - link->address_tried_at < link->resolver.patience_seconds) return 0;
    resolver_give_up_address(&link->resolver, replicas_current(&link->replicas));
    link_disconnect(link);
    return error_set(err, -ECONNRESET, "trying the next address");
}

/* Returns 0 once the socket has a message. */
static int wait_for_message(struct link *link, struct reminder reminder, struct error *err) {
    struct timers *timers = &link->timers;
    double period_seconds = timers_reminder_seconds(timers);
    /* ZeroMQ's clock counts whole milliseconds, so a wait can be up to one short. */
    long period_ms = (long)ceil(period_seconds * 1000) + 1;
    for (;;) {
        TRY(check_wait(link, err));
        TRY(check_address(link, err));
        if (timers_take_reminder(timers, replicas_count(&link->replicas)))
            TRY(link_send(link, reminder.op, json_incref(reminder.fields), err));
        zmq_pollitem_t item = {.socket = link->socket, .events = ZMQ_POLLIN};
        double start = clock_seconds();
        int ready = zmq_poll(&item, 1, period_ms);
        timers_add_wait(timers, clock_seconds() - start);
        if (ready < 0) return results_wait_failed(err);
        if (ready > 0) return 0;
    }
}

/* Turns an error reply into the error for the caller, moving on to the next replica if that may
 * help. */
static int handle_refusal(struct link *link, const json_t *header, struct error *err) {
    int code = wire_error_code(wire_text(header, "code"));
    error_format(err, code, "%s", wire_text(header, "message"));
    bool loading = code == -EAGAIN;
    link->timers.stalled_seconds = 0;
    /* One replica's refusals must not hold off the timeout for ever while the others are down. */
    if (loading || replicas_count(&link->replicas) == 1) link->timers.unanswered_seconds = 0;
    /* All ranks must take their fingerprint from the same replica, so they wait for this one. */
    if (loading && !link->fingerprint) return code;
    return replicas_on_refusal(&link->replicas, err);
}

/* Resets the timers that this reply bears on. Sets *is_answer unless the reply is only a sign of
 * life, is out of date, or is an error. */
static int handle_reply(struct link *link, const struct reply *reply, bool *is_answer,
                        struct error *err) {
    struct timers *timers = &link->timers;
    *is_answer = false;
    timers->silent_seconds = 0;
    timers->unreminded_seconds = 0;
    link->handshake.has_answered = true;
    if (!link->has_replied) {
        link->has_replied = true;
        silent_replicas_remove(replicas_current(&link->replicas));
        forks_note(&link->connection, reply->source_fd);
    }

    int64_t token = wire_int(reply->header, "token");
    bool request_unread = token == 0;
    if (reply_has_type(reply, "error") && (token == link->token || request_unread))
        return handle_refusal(link, reply->header, err);
    timers->unanswered_seconds = 0;
    if (reply_has_type(reply, "alive")) timers_note_alive(timers);
    if (token != link->token || reply_has_type(reply, "alive")) return 0;

    *is_answer = true;
    timers_note_answer(timers);
    if (reply_has_type(reply, "data")) timers->slow_failovers = 0;
    replicas_reset_refusals(&link->replicas);
    return 0;
}

/* Reads the message that is waiting. Returns 1 if it is an answer, which the caller frees. */
static int read_answer(struct link *link, struct reply *reply, struct error *err) {
    TRY(reply_read(reply, link->socket, err));
    bool is_answer;
    int rc = handle_reply(link, reply, &is_answer, err);
    if (is_answer) return 1;
    reply_free(reply);
    return rc;
}

static int await_answer(struct link *link, struct reminder reminder, struct reply *reply,
                        struct error *err) {
    for (;;) {
        TRY(wait_for_message(link, reminder, err));
        int rc = read_answer(link, reply, err);
        if (rc != 0) return rc;
    }
}

int link_receive(struct link *link, const char *type, struct reminder reminder, struct reply *reply,
                 struct error *err) {
    assert(link->socket);
    if (link->collected)
        take_collected(link, reply);
    else
        TRY(await_answer(link, reminder, reply, err));
    int rc = reply_check(reply, type, err);
    if (rc < 0) reply_free(reply);
    return rc;
}

int link_collect(struct link *link, struct error *err) {
    struct collected_reply **end = &link->collected;
    while (*end) end = &(*end)->next;
    zmq_pollitem_t item = {.socket = link->socket, .events = ZMQ_POLLIN};
    while (zmq_poll(&item, 1, 0) > 0) {
        struct collected_reply *entry = calloc(1, sizeof *entry);
        if (!entry) return error_memory(err);
        int rc = read_answer(link, &entry->reply, err);
        if (rc > 0) {
            *end = entry;
            end = &entry->next;
        } else {
            free(entry);
            TRY(rc);
        }
    }
    return 0;
}

/* A query is its own reminder, and the type of its reply is its op. */
static int ask_once(struct link *link, struct reminder query, json_t **answer, struct error *err) {
    if (!link_connected(link)) TRY(link_connect(link, err));
    link->token++; /* a reminder may have caused a second answer to the previous query */
    TRY(link_send(link, query.op, json_incref(query.fields), err));
    struct reply reply;
    TRY(link_receive(link, query.op, query, &reply, err));
    *answer = json_incref(reply.header);
    reply_free(&reply);
    return 0;
}

static int ask_until_answered(struct link *link, struct reminder query, json_t **answer,
                              struct error *err) {
    for (size_t attempts = 1;; attempts++) {
        int rc = ask_once(link, query, answer, err);
        if (rc != -EAGAIN && rc != -ECONNRESET) return rc;
        if (replicas_count(&link->replicas) > 1) link_disconnect(link);
        TRY(backoff_pause(attempts, err));
    }
}

int link_ask(struct link *link, const char *op, json_t *fields, json_t **answer,
             struct error *err) {
    /* "O*" leaves out a field that is NULL. */
    struct reminder query = {.op = op,
                             .fields = json_pack("{s:O*}", "fingerprint", link->fingerprint)};
    bool complete = json_object_update(query.fields, fields) == 0;
    int rc = complete ? ask_until_answered(link, query, answer, err) : error_memory(err);
    json_decref(query.fields);
    return rc;
}

int link_ask_other(const struct link *link, const char *endpoint, const char *op, json_t *fields,
                   struct error *err) {
    struct link other = {
        .handshake = {.server_key = link->handshake.server_key,
                      .client_keys = link->handshake.client_keys},
        .timers = {.timeout_seconds = MIN(link->timers.timeout_seconds, FAILOVER_SECONDS)},
        .fingerprint = json_incref(link->fingerprint),
    };
    json_t *answer = NULL;
    int rc = replicas_init(&other.replicas, endpoint, other.timers.timeout_seconds, err);
    if (rc == 0) rc = link_ask(&other, op, fields, &answer, err);
    if (rc == -ETIMEDOUT) silent_replicas_add(endpoint);
    json_decref(answer);
    link_free(&other);
    return rc;
}
