#include "client/link.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "wire/endpoint.h"

enum { REMINDER_MS = 250, RECONNECT_MS = 20 };

/* A replica is left after so many seconds of silence, and more for a bundle on a slow network. */
enum { FAILOVER_SECONDS = 2, SLOW_BYTES_PER_SECOND = 2000000 };

struct link_options {
    const char *endpoint, *fingerprint, *server_key, *secret_key_file;
    int64_t timeout_ms;
};

static const struct option_spec link_option_table[] = {
    {OPTION(struct link_options, endpoint), OPTION_TEXT},
    {OPTION(struct link_options, fingerprint), OPTION_TEXT},
    {OPTION(struct link_options, server_key), OPTION_TEXT},
    {OPTION(struct link_options, secret_key_file), OPTION_TEXT},
    {"timeout", offsetof(struct link_options, timeout_ms), OPTION_DURATION, "60", .min = 1,
     .max = INT64_MAX},
    {0},
};

static int timed_out(const struct link *link, const char *where, struct error *err) {
    return error_set(err, -ETIMEDOUT,
                     "no answer from feederd at %s for %g s; start it, or check the endpoint "
                     "(FEEDERD_ENDPOINT) and the socket's permissions",
                     where, (double)link->timeout_ms / 1000);
}

static bool out_of_time(const struct link *link, double seconds) {
    return seconds * 1000 >= (double)link->timeout_ms;
}

/* The user's socket or the system's, whichever exists or is the first to appear. */
static int find_default(struct link *link, struct error *err) {
    struct endpoint own;
    bool trusted = endpoint_of_user(&own, err) == 0;
    double start = clock_seconds();
    for (unsigned tries = 0; !out_of_time(link, clock_seconds() - start); tries++) {
        bool own_exists = trusted && access(endpoint_path(own.text), F_OK) == 0;
        if (own_exists || access(endpoint_path(ENDPOINT_SYSTEM), F_OK) == 0)
            return replicas_init(&link->replicas, own_exists ? own.text : ENDPOINT_SYSTEM, err);
        TRY(link_pause(tries, err));
    }
    text_append(own.text, sizeof own.text, " or " ENDPOINT_SYSTEM);
    return timed_out(link, own.text, err);
}

static int take_options(struct link *link, const struct link_options *own, struct error *err) {
    const char *endpoints = own->endpoint ? own->endpoint : getenv("FEEDERD_ENDPOINT");
    link->timeout_ms = own->timeout_ms;
    if (!endpoints || !*endpoints) return find_default(link, err);
    TRY(replicas_init(&link->replicas, endpoints, err));
    if (!strstr(endpoints, "tcp://")) return 0;
    return handshake_init(&link->handshake, own->server_key, own->secret_key_file, err);
}

int link_init(struct link *link, const char *const *options, struct error *err) {
    *link = (struct link){.options = json_object()};
    for (; options && *options; options++) TRY(options_assign(link->options, *options, err));
    struct link_options own = {0};
    struct option_reading reading = {"option", link->options, .partial = true};
    int rc = options_read(&reading, &(struct option_group){link_option_table, &own}, 1, err);
    if (!rc) rc = take_options(link, &own, err);
    link->fingerprint = json_incref(json_object_get(reading.resolved, "fingerprint"));
    json_decref(reading.resolved);
    for (const struct option_spec *spec = link_option_table; spec->name; spec++)
        json_object_del(link->options, spec->name);
    return rc;
}

bool link_connected(const struct link *link) {
    return link->socket && link->pid == getpid();
}

void link_hang_up(struct link *link) {
    /* After a fork ZeroMQ's threads are gone, and closing what was inherited would hang. */
    if (link->pid != getpid()) {
        link->context = link->handshake.monitor = NULL;
    } else if (link->socket) {
        handshake_finish(&link->handshake, link->socket);
        zmq_close(link->socket);
    }
    link->socket = NULL;
}

void link_free(struct link *link) {
    link_hang_up(link);
    while (link->context && zmq_ctx_term(link->context) < 0 && errno == EINTR) continue;
    replicas_free(&link->replicas);
    json_decref(link->options);
    json_decref(link->fingerprint);
    array_free(&link->encoded);
}

int link_dial(struct link *link, struct error *err) {
    const char *endpoint = replicas_current(&link->replicas);
    const int settings[][2] = {{ZMQ_LINGER, 0},
                               {ZMQ_RCVHWM, WIRE_QUEUE_MESSAGES},
                               {ZMQ_RECONNECT_IVL, RECONNECT_MS},
                               {ZMQ_IPV6, strchr(endpoint, '[') != NULL}};
    link_hang_up(link);
    link->pid = getpid();
    if (!link->context) link->context = zmq_ctx_new();
    bool made = link->context && (link->socket = zmq_socket(link->context, ZMQ_DEALER)) &&
                getrandom(&link->token, sizeof link->token, 0) == sizeof link->token;
    for (size_t i = 0; made && i < COUNT_OF(settings); i++)
        made = zmq_setsockopt(link->socket, settings[i][0], &settings[i][1], sizeof(int)) == 0;
    link->token = (link->token & INT64_MAX >> 1) | 1; /* positive, with room to count on */
    if (made && !endpoint_path(endpoint))
        made = handshake_prepare(&link->handshake, link->context, link->socket, link->token);
    if (made && zmq_connect(link->socket, endpoint) == 0) return 0;
    int rc = error_set(err, -EINVAL, "cannot connect to %s: %s", endpoint, zmq_strerror(errno));
    link_hang_up(link);
    return rc;
}

int link_send(struct link *link, const char *op, json_t *fields, struct error *err) {
    json_t *envelope = json_pack("{sisssI}", "protocol", WIRE_PROTOCOL, "op", op, "token",
                                 (json_int_t)link->token);
    int rc = json_object_update_new(fields, envelope) < 0
                 ? error_memory(err)
                 : wire_encode(fields, &link->encoded, err);
    json_decref(fields);
    TRY(rc);
    TRY(wire_check_request_size(link->encoded.size, err));
    zmq_send(link->socket, link->encoded.data, link->encoded.size, ZMQ_DONTWAIT);
    return 0;
}

void reply_free(struct reply *reply) {
    json_decref(reply->header);
    zmq_msg_close(&reply->payload);
}

static int interrupted(struct error *err) {
    return errno == EINTR ? error_set(err, -EINTR, "interrupted by a signal")
                          : error_system(err, "cannot wait for the daemon");
}

/* 1 for a reply that matters, 0 for one that does not. */
static int read_reply(struct link *link, struct reply *reply, struct error *err) {
    if (zmq_msg_recv(&reply->payload, link->socket, 0) < 0) return interrupted(err);
    int rc =
        wire_decode((struct span){zmq_msg_data(&reply->payload), zmq_msg_size(&reply->payload)},
                    &reply->header, err);
    bool bare = !zmq_msg_more(&reply->payload);
    for (bool more = !bare; more;) {
        if (zmq_msg_recv(&reply->payload, link->socket, 0) >= 0)
            more = zmq_msg_more(&reply->payload);
        else if (errno != EINTR)
            return interrupted(err);
    }
    if (bare && zmq_msg_close(&reply->payload) == 0) zmq_msg_init(&reply->payload);
    TRY(rc);
    link->quiet = link->unreminded = 0;
    link->handshake.has_met = true;
    const char *type = wire_text(reply->header, "type");
    int64_t token = wire_int(reply->header, "token");
    if (strcmp(type, "error") == 0 &&
        (token == link->token || !token)) { /* 0: it did not read ours */
        int code = wire_error_code(wire_text(reply->header, "code"));
        error_format(err, code, "%s", wire_text(reply->header, "message"));
        link->idle = 0;
        if (code == -EAGAIN || replicas_count(&link->replicas) == 1) link->silent = 0;
        /* Without a fingerprint, all ranks must go by the same replica's. */
        return code == -EAGAIN && !link->fingerprint ? code
                                                     : replicas_refused(&link->replicas, err);
    }
    link->silent = 0;
    if (token != link->token || strcmp(type, "alive") == 0) return 0;
    link->idle = 0;
    if (!bare) link->impatience = 0;
    replicas_answered(&link->replicas);
    return 1;
}

/* Patience doubles with each fruitless round of the replicas, so even a slow bundle arrives. */
static bool should_leave(struct link *link) {
    size_t count = replicas_count(&link->replicas);
    if (count == 1) return false;
    double leeway = ldexp(1, (int)(link->impatience / count)), quiet = link->quiet / leeway;
    bool stuck = out_of_time(link, link->idle / leeway),
         silent = quiet >= FAILOVER_SECONDS + (double)link->bundle_size / SLOW_BYTES_PER_SECOND ||
                  out_of_time(link, quiet * (double)count);
    link->impatience += stuck || (silent && link->bundle_size);
    return stuck || silent;
}

static int check_patience(struct link *link, struct error *err) {
    struct replicas *replicas = &link->replicas;
    size_t count = replicas_count(replicas);
    if (out_of_time(link, link->silent)) {
        link->silent = 0;
        *err = replicas->refusal;
        replicas_answered(replicas);
        if (err->code && err->code != -EAGAIN) {
            error_prefix(err, "no other replica answered in time, so restart one; ");
            return err->code;
        }
        return timed_out(
            link, count > 1 ? options_show(replicas->endpoints).text : replicas_current(replicas),
            err);
    }
    if (should_leave(link)) return replicas_silent(replicas, err);
    if (link->quiet > 0 && handshake_check(&link->handshake, replicas_current(replicas), err) < 0)
        return replicas_refused(replicas, err);
    return 0;
}

int link_receive(struct link *link, const char *reminder_op, json_t *reminder, struct reply *reply,
                 struct error *err) {
    if (!reminder) return error_memory(err);
    long period_ms = MIN(REMINDER_MS, link->timeout_ms / 3 + 1);
    for (;;) {
        int rc = check_patience(link, err);
        if (rc < 0) link->quiet = link->idle = 0;
        TRY(rc);
        if (link->unreminded * 1000 >= (double)period_ms) {
            link->unreminded = 0;
            TRY(link_send(link, reminder_op, json_copy(reminder), err));
        }
        zmq_pollitem_t item = {link->socket, .events = ZMQ_POLLIN};
        double start = clock_seconds();
        int ready = zmq_poll(&item, 1, period_ms + 1);
        /* Time that we spent stopped is not the daemon's silence. */
        double waited = MIN(clock_seconds() - start, (double)period_ms / 1000);
        link->silent += waited;
        link->quiet += waited;
        link->idle += waited;
        link->unreminded += waited;
        if (ready < 0) return interrupted(err);
        if (!ready) continue;
        reply->header = NULL;
        zmq_msg_init(&reply->payload);
        int matters = read_reply(link, reply, err);
        if (matters > 0) return 0;
        reply_free(reply);
        TRY(matters);
    }
}

int link_ask(struct link *link, const char *op, json_t *fields, json_t **answer,
             struct error *err) {
    if (!fields) return error_set(err, -EINVAL, "names must be UTF-8 text");
    struct reply reply;
    int rc = -EAGAIN;
    for (unsigned tries = 0; rc == -EAGAIN || rc == -ECONNRESET; tries++) {
        link->token++; /* a reminder may have caused a second answer to the last request */
        rc = tries ? link_pause(tries, err) : 0;
        if (!rc && tries && replicas_count(&link->replicas) > 1) rc = link_dial(link, err);
        if (!rc) rc = link_send(link, op, json_copy(fields), err);
        if (!rc) rc = link_receive(link, op, fields, &reply, err);
    }
    json_decref(fields);
    TRY(rc);
    *answer = json_incref(reply.header);
    reply_free(&reply);
    return 0;
}

int link_ask_aside(const struct link *link, const char *endpoint, const char *op, json_t *fields,
                   struct error *err) {
    struct link aside = {
        .handshake = {link->handshake.server_key, .identity = link->handshake.identity},
        .timeout_ms = MIN(link->timeout_ms, FAILOVER_SECONDS * 1000)};
    json_t *answer = NULL;
    int rc = replicas_init(&aside.replicas, endpoint, err);
    if (!rc) rc = link_dial(&aside, err);
    if (!rc) rc = link_ask(&aside, op, json_copy(fields), &answer, err);
    json_decref(answer);
    link_free(&aside);
    return rc;
}

int link_pause(unsigned tries, struct error *err) {
    return poll(NULL, 0, (int)MIN(5 + 5UL * tries, 100)) < 0 ? interrupted(err) : 0;
}

int link_result(int rc, const struct error *err, struct feeder_error *error) {
    if (rc < 0 && error) {
        error->code = rc;
        snprintf(error->message, sizeof error->message, "%s", err->message);
    }
    return rc;
}

int link_dump(const json_t *value, char **json, struct error *err) {
    return (*json = json_dumps(value, JSON_ENSURE_ASCII)) ? 0 : error_memory(err);
}
