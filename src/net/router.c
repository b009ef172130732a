#include "net/router.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "net/auth.h"
#include "net/held_requests.h"
#include "net/listen.h"
#include "net/refusals.h"

enum {
    /* ZeroMQ disconnects a client that sends a larger frame, without telling it why. A request
     * between WIRE_REQUEST_LIMIT and this size gets an error that names the limit. */
    FRAME_LIMIT = 4 * WIRE_REQUEST_LIMIT,
    /* The frames handled in one turn of the loop, before its other work runs. A ZAP request counts
     * as one, and those may use half of a turn. */
    TURN_FRAMES = 256,
    TURN_ZAP_REQUESTS = TURN_FRAMES / 2,
    LOOKUP_WAIT_MS = 500, /* after which a request goes ahead with the names that are known */
    BACKLOG = 4096,       /* connections that wait to be accepted */
};

/* The frames of a request, in order. ZeroMQ adds the first. */
enum { FRAME_ROUTING_ID, FRAME_BODY };

struct router {
    void *zmq; /* the ZeroMQ context */
    void *socket;
    listeners_t *listeners;
    handover_t *handover;
    struct auth auth;
    users_t *users;
    struct held_requests held;
    struct refusals refusals;
    struct router_calls calls;
    struct array encoded; /* the reply being sent */
    struct address from;  /* of the message being received */
    size_t next_frame;    /* the index in that message of the frame to come */

    /* A ZeroMQ socket's descriptor signals only changes, and any call on the socket can consume
     * such a signal. So requests are read in libuv's prepare step, which comes after all sends and
     * just before the loop sleeps. The poll handles only wake the loop, and the idle handle keeps
     * it from sleeping while requests are left. */
    uv_prepare_t prepare;
    uv_poll_t polls[2]; /* for our socket, and for that of auth if there are keys */
    size_t poll_count;
    uv_idle_t idle;
    size_t open_handles; /* the router is freed when libuv has closed them all */
};

/* Even a send that does not wait can be interrupted, and giving up would leave half a message. */
static bool send_frame(router_t *router, const void *data, size_t size, bool more) {
    int flags = ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0);
    while (zmq_send(router->socket, data, size, flags) < 0)
        if (errno != EINTR) return false;
    return true;
}

static bool send_last_frame(router_t *router, zmq_msg_t *frame) {
    while (zmq_msg_send(frame, router->socket, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR) return false;
    return true;
}

/* Fills router->encoded, and releases fields. */
static bool encode_reply(router_t *router, const struct address *to, const char *type,
                         json_t *fields) {
    struct error err;
    bool encoded = json_object_set_new(fields, "type", json_string(type)) == 0 &&
                   json_object_set_new(fields, "token", json_integer(to->token)) == 0 &&
                   wire_encode(fields, &router->encoded, &err) == 0;
    json_decref(fields);
    return encoded;
}

/* ZeroMQ can refuse only the first frame of a message, so a reply is never sent in part. */
static bool send_encoded(router_t *router, const struct address *to, bool payload_follows) {
    return send_frame(router, to->peer.id, to->peer.size, true) &&
           send_frame(router, router->encoded.data, router->encoded.size, payload_follows);
}

bool router_send(router_t *router, const struct address *to, const char *type, json_t *fields,
                 const struct payload *payload) {
    bool encoded = encode_reply(router, to, type, fields);
    if (!payload) return encoded && send_encoded(router, to, false);

    zmq_msg_t frame;
    int rc =
        zmq_msg_init_data(&frame, payload->data, payload->size, payload->release, payload->context);
    if (rc < 0) {
        payload->release(payload->data, payload->context);
        return false;
    }
    bool sent = encoded && send_encoded(router, to, true) && send_last_frame(router, &frame);
    zmq_msg_close(&frame); /* releases the payload, unless it was sent */
    return sent;
}

bool router_send_alive(router_t *router, const struct address *to) {
    return router_send(router, to, "alive", json_object(), NULL) || errno == EAGAIN;
}

void router_send_error(router_t *router, const struct address *to, const struct error *err) {
    refusals_record(&router->refusals, &to->client, err);
    const struct wire_error *error = wire_error_for(err->code);
    router_send(router, to, "error",
                json_pack("{ssss}", "code", error->name, "message", err->message), NULL);
}

uint64_t router_refusals(const router_t *router, const struct wire_error *error) {
    uint64_t count = router->refusals.counts[error - wire_errors];
    if (error->code == -EACCES) count += router->auth.refusals;
    return count;
}

handover_t *router_handover(const router_t *router) {
    return router->handover;
}

int router_read_keys(router_t *router, const char *folder, struct error *err) {
    return auth_read_keys(&router->auth, folder, err);
}

struct key_counts router_key_counts(const router_t *router) {
    return (struct key_counts){.authorized = json_object_size(router->auth.allowed),
                               .rejected = router->auth.rejected_files};
}

int router_check_key(const router_t *router, const struct address *address, struct error *err) {
    return auth_check(&router->auth, &address->key, err);
}

const json_t *router_client_names(const router_t *router, const struct address *address) {
    if (address->is_local) return users_names(router->users, address->credentials).list;
    return auth_names(&router->auth, &address->key);
}

bool router_is_looking_up(const router_t *router, const struct address *address) {
    return address->is_local && users_names(router->users, address->credentials).is_being_looked_up;
}

void router_expire_names(router_t *router) {
    users_expire(router->users);
}

/* A credit needs no name, and must not be delayed. */
static bool should_await_names(const router_t *router, const struct address *from,
                               const json_t *request) {
    if (!from->is_local || strcmp(wire_text(request, "op"), "credit") == 0) return false;
    struct user_names names = users_names(router->users, from->credentials);
    return names.is_being_looked_up && names.lookup_seconds * 1000 < LOOKUP_WAIT_MS;
}

/* Passes a request to the handler, once its client's name is known or overdue. */
static int dispatch(router_t *router, struct address *from, json_t *request, struct error *err) {
    if (should_await_names(router, from, request))
        return held_requests_add(&router->held, from, request, err);
    const char *name = json_string_value(json_array_get(router_client_names(router, from), 0));
    if (name) snprintf(from->client.text, sizeof from->client.text, "%s", name);
    return router->calls.handle(router->calls.context, from, request, err);
}

static void dispatch_held(void *router, struct address *from, json_t *request) {
    struct error err;
    if (dispatch(router, from, request, &err) < 0) router_send_error(router, from, &err);
}

static void on_names_changed(void *context) {
    router_t *router = context;
    router->calls.names_changed(router->calls.context);
    held_requests_release(&router->held, dispatch_held, router);
}

void router_tick(router_t *router) {
    handover_tick(router->handover);
    held_requests_release(&router->held, dispatch_held, router);
}

static int check_protocol(const json_t *request, struct error *err) {
    if (wire_int(request, "protocol") == WIRE_PROTOCOL) return 0;
    return error_set(err, -EPROTO, "this daemon speaks protocol %d, not %s; upgrade the older side",
                     WIRE_PROTOCOL, options_show(json_object_get(request, "protocol")).text);
}

/* Checks and decodes the last frame of a message, and passes it to the handler. */
static int handle_request(router_t *router, zmq_msg_t *frame, struct error *err) {
    struct address *from = &router->from;
    address_read_sender(from, frame, router->auth.socket != NULL);
    TRY(router_check_key(router, from, err));
    if (router->next_frame != FRAME_BODY)
        return error_set(err, -EPROTO, "a request is one frame, sent from a DEALER socket");

    struct span bytes = {zmq_msg_data(frame), zmq_msg_size(frame)};
    json_t *request;
    TRY(wire_check_request_size(bytes.size, err));
    TRY(wire_decode(bytes, &request, err));
    from->token = wire_int(request, "token");
    int rc = check_protocol(request, err);
    if (!rc) rc = dispatch(router, from, request, err);
    json_decref(request);
    return rc;
}

static void handle_frame(router_t *router, zmq_msg_t *frame) {
    bool last = !zmq_msg_more(frame);
    if (router->next_frame == FRAME_ROUTING_ID) {
        size_t size = MIN(zmq_msg_size(frame), sizeof router->from.peer.id);
        router->from = (struct address){.peer.size = size};
        memcpy(router->from.peer.id, zmq_msg_data(frame), size);
    } else if (last) {
        struct error err;
        if (handle_request(router, frame, &err) < 0) router_send_error(router, &router->from, &err);
    }
    router->next_frame = last ? FRAME_ROUTING_ID : router->next_frame + 1;
}

static void receive_frame(router_t *router) {
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    if (zmq_msg_recv(&frame, router->socket, ZMQ_DONTWAIT) >= 0) handle_frame(router, &frame);
    zmq_msg_close(&frame);
}

/* An interrupted check counts as yes, since the loop must not sleep while a message waits. */
static bool is_readable(void *socket) {
    int events = 0;
    size_t size = sizeof events;
    if (zmq_getsockopt(socket, ZMQ_EVENTS, &events, &size) < 0) return errno == EINTR;
    return events & ZMQ_POLLIN;
}

/* These two do nothing, as their handles only make the loop reach on_prepare. */
static void on_idle(uv_idle_t *idle) {
    (void)idle;
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    (void)poll;
    (void)status;
    (void)events;
}

static void on_prepare(uv_prepare_t *prepare) {
    router_t *router = prepare->data;
    size_t zap_requests = 0;
    while (zap_requests < TURN_ZAP_REQUESTS && router->auth.socket &&
           is_readable(router->auth.socket)) {
        auth_answer(&router->auth);
        zap_requests++;
    }

    size_t frames = zap_requests;
    while (frames < TURN_FRAMES && is_readable(router->socket)) {
        receive_frame(router);
        frames++;
    }

    bool more_may_wait = zap_requests == TURN_ZAP_REQUESTS || frames == TURN_FRAMES;
    if (more_may_wait)
        uv_idle_start(&router->idle, on_idle);
    else
        uv_idle_stop(&router->idle);
}

/* Sets errno if it fails. */
static bool make_socket(router_t *router, int io_threads) {
    static const struct {
        int name;
        int value;
    } options[] = {
        {ZMQ_ROUTER_MANDATORY, 1}, /* report a full or lost peer instead of dropping its batch */
        {ZMQ_SNDHWM, WIRE_QUEUE_MESSAGES},
        {ZMQ_RCVHWM, WIRE_QUEUE_MESSAGES},
        {ZMQ_LINGER, 0},
        {ZMQ_BACKLOG, BACKLOG},
        {ZMQ_TCP_KEEPALIVE, 1},
    };
    router->zmq = zmq_ctx_new();
    /* ZeroMQ gives each new connection to whichever of its threads has the fewest. */
    if (!router->zmq || zmq_ctx_set(router->zmq, ZMQ_IO_THREADS, io_threads) < 0) return false;
    router->socket = zmq_socket(router->zmq, ZMQ_ROUTER);
    if (!router->socket) return false;

    int64_t frame_limit = FRAME_LIMIT;
    if (zmq_setsockopt(router->socket, ZMQ_MAXMSGSIZE, &frame_limit, sizeof frame_limit) < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (zmq_setsockopt(router->socket, options[i].name, &options[i].value, sizeof(int)) < 0)
            return false;
    return true;
}

/* Makes the loop wake up when something happens on a ZeroMQ socket. */
static int watch_socket(router_t *router, uv_loop_t *loop, void *socket, struct error *err) {
    assert(router->poll_count < COUNT_OF(router->polls));
    uv_poll_t *poll = &router->polls[router->poll_count];
    int fd;
    size_t size = sizeof fd;
    if (zmq_getsockopt(socket, ZMQ_FD, &fd, &size) < 0 || uv_poll_init(loop, poll, fd) < 0)
        return error_set(err, -EIO, "cannot watch the socket");
    poll->data = router;
    router->poll_count++;
    router->open_handles++;
    uv_poll_start(poll, UV_READABLE, on_poll);
    return 0;
}

int router_open(router_t **out, uv_loop_t *loop, const struct config *config,
                struct router_calls calls, struct error *err) {
    router_t *router = calloc(1, sizeof *router);
    *out = router;
    if (!router) return error_memory(err);
    router->calls = calls;

    uv_prepare_init(loop, &router->prepare);
    uv_idle_init(loop, &router->idle);
    router->prepare.data = router;
    router->idle.data = router;
    router->open_handles = 2;

    if (!make_socket(router, (int)config->server.io_threads))
        return error_set(err, -EIO, "cannot make a socket: %s", zmq_strerror(errno));
    if (config->server.secret_key_file) {
        TRY(router_read_keys(router, config->authorized_keys, err));
        TRY(auth_listen(&router->auth, router->zmq, err));
        TRY(watch_socket(router, loop, router->auth.socket, err));
    }
    router->handover = handover_new(loop);
    router->users = users_new(loop, on_names_changed, router);
    if (!router->handover || !router->users) return error_memory(err);
    TRY(listen_open(&router->listeners, router->socket, router->handover, config, err));
    TRY(watch_socket(router, loop, router->socket, err));
    uv_prepare_start(&router->prepare, on_prepare);
    return 0;
}

static void on_closed(uv_handle_t *handle) {
    router_t *router = handle->data;
    assert(router->open_handles > 0);
    router->open_handles--;
    if (!router->open_handles) free(router);
}

void router_close(router_t **handle) {
    router_t *router = *handle;
    if (!router) return;
    *handle = NULL;

    uv_close((uv_handle_t *)&router->prepare, on_closed);
    uv_close((uv_handle_t *)&router->idle, on_closed);
    for (size_t i = 0; i < router->poll_count; i++)
        uv_close((uv_handle_t *)&router->polls[i], on_closed);

    /* ZeroMQ accepts any key while there is no ZAP socket, so auth is closed only after ours. */
    if (router->socket) zmq_close(router->socket);
    if (router->zmq) zmq_ctx_shutdown(router->zmq);
    auth_free(&router->auth);
    while (router->zmq && zmq_ctx_term(router->zmq) < 0 && errno == EINTR) continue;

    users_close(&router->users);
    held_requests_release(&router->held, NULL, NULL);
    handover_close(&router->handover);
    listen_close(&router->listeners);
    array_free(&router->encoded);
}
