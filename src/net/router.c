#include "net/router.h"

#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "net/auth.h"
#include "net/listen.h"

enum {
    /* ZeroMQ hangs up without a word on a larger frame. Up to this size we can name the limit. */
    FRAME_LIMIT = 16 * WIRE_REQUEST_LIMIT,
    /* Frames handled before the loop's other work gets a turn. */
    TURN_FRAMES = 256,
    BACKLOG = 4096,
};

struct router {
    void *zmq, *socket;
    listeners_t *listeners;
    struct auth auth;
    uint64_t refusals[WIRE_ERRORS];
    router_fn *handle;
    void *context;
    struct array encoded;
    struct address from; /* of the message being received */
    size_t frame;        /* that is next in it */

    /* ZMQ_FD only signals edges, and any call on the socket can swallow one. So requests are read
     * in the prepare step, after all sends and just before the loop sleeps. The poll handles merely
     * wake the loop, and the idle handle keeps it awake while requests are left. */
    uv_prepare_t prepare;
    uv_poll_t polls[2]; /* of the socket, and of auth's */
    size_t poll_count;
    uv_idle_t idle;
    size_t open_handles;
};

/* Even a send that does not wait can be interrupted, and giving up would leave half a message. */
static bool send_frame(router_t *router, const void *data, size_t size, bool more) {
    int rc;
    do rc = zmq_send(router->socket, data, size, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0));
    while (rc < 0 && errno == EINTR);
    return rc >= 0;
}

bool router_send(router_t *router, const struct address *to, const char *type, json_t *fields,
                 const struct payload *payload) {
    struct error err;
    zmq_msg_t body;
    bool ready = json_object_set_new(fields, "type", json_string(type)) == 0 &&
                 json_object_set_new(fields, "token", json_integer(to->token)) == 0 &&
                 wire_encode(fields, &router->encoded, &err) == 0;
    json_decref(fields);
    if (payload && zmq_msg_init_data(&body, payload->data, payload->size, payload->release,
                                     payload->context) < 0) {
        payload->release(payload->data, payload->context);
        return false;
    }
    /* Only the first frame can be refused: the rest of a message always fits. */
    bool sent = ready && send_frame(router, to->peer.id, to->peer.size, true) &&
                send_frame(router, router->encoded.data, router->encoded.size, payload);
    while (sent && payload && zmq_msg_send(&body, router->socket, ZMQ_DONTWAIT) < 0)
        sent = errno == EINTR;
    if (payload) zmq_msg_close(&body);
    return sent;
}

void router_send_error(router_t *router, const struct address *to, const struct error *err) {
    if (err->code != -EAGAIN) log_write(LOG_DEBUG, "refused a request: %s", err->message);
    const struct wire_error *error = wire_error_for(err->code);
    router->refusals[error - wire_errors]++;
    router_send(router, to, "error",
                json_pack("{ssss}", "code", error->name, "message", err->message), NULL);
}

uint64_t router_refusals(const router_t *router, const struct wire_error *error) {
    return router->refusals[error - wire_errors] +
           (error->code == -EACCES ? router->auth.refusals : 0);
}

int router_read_keys(router_t *router, const char *folder, struct error *err) {
    return auth_read_keys(&router->auth, folder, err);
}

int router_check_key(const router_t *router, const struct address *address, struct error *err) {
    return auth_check(&router->auth, &address->key, err);
}

static int dispatch(router_t *router, zmq_msg_t *frame, struct error *err) {
    struct span bytes = {zmq_msg_data(frame), zmq_msg_size(frame)};
    const char *key = router->auth.socket ? zmq_msg_gets(frame, "User-Id") : NULL;
    json_t *request;
    snprintf(router->from.key.text, sizeof router->from.key.text, "%s", key ? key : "");
    TRY(router_check_key(router, &router->from, err));
    if (router->frame != 1)
        return error_set(err, -EPROTO, "a request is one frame, sent from a DEALER socket");
    TRY(wire_check_request_size(bytes.size, err));
    TRY(wire_decode(bytes, &request, err));
    router->from.token = wire_int(request, "token");
    int rc =
        wire_int(request, "protocol") == WIRE_PROTOCOL
            ? router->handle(router->context, &router->from, request, err)
            : error_set(err, -EPROTO,
                        "this daemon speaks protocol %d, not %s; upgrade the older side",
                        WIRE_PROTOCOL, options_show(json_object_get(request, "protocol")).text);
    json_decref(request);
    return rc;
}

static void take_frame(router_t *router, zmq_msg_t *frame) {
    struct span bytes = {zmq_msg_data(frame), zmq_msg_size(frame)};
    struct error err;
    if (router->frame == 0) {
        router->from = (struct address){.peer.size = MIN(bytes.size, sizeof router->from.peer.id)};
        memcpy(router->from.peer.id, bytes.data, router->from.peer.size);
    } else if (!zmq_msg_more(frame) && dispatch(router, frame, &err) < 0) {
        router_send_error(router, &router->from, &err);
    }
    router->frame = zmq_msg_more(frame) ? router->frame + 1 : 0;
}

static bool readable(void *socket) {
    int events = 0;
    size_t size = sizeof events;
    return zmq_getsockopt(socket, ZMQ_EVENTS, &events, &size) < 0 ? errno == EINTR
                                                                  : events & ZMQ_POLLIN;
}

static void on_idle(uv_idle_t *idle) {
    (void)idle;
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    (void)poll, (void)status, (void)events;
}

static void on_prepare(uv_prepare_t *prepare) {
    router_t *router = prepare->data;
    size_t frames = 0;
    for (; frames < TURN_FRAMES / 2 && router->auth.socket && readable(router->auth.socket);
         frames++)
        auth_answer(&router->auth);
    bool more = frames == TURN_FRAMES / 2;
    for (; frames < TURN_FRAMES && readable(router->socket); frames++) {
        zmq_msg_t frame;
        zmq_msg_init(&frame);
        if (zmq_msg_recv(&frame, router->socket, ZMQ_DONTWAIT) >= 0) take_frame(router, &frame);
        zmq_msg_close(&frame);
    }
    if (more || frames == TURN_FRAMES)
        uv_idle_start(&router->idle, on_idle);
    else
        uv_idle_stop(&router->idle);
}

static int make_socket(router_t *router, struct error *err) {
    static const int settings[][2] = {
        {ZMQ_ROUTER_MANDATORY, 1}, /* report a full or lost peer instead of dropping its batch */
        {ZMQ_SNDHWM, WIRE_QUEUE_MESSAGES},
        {ZMQ_RCVHWM, WIRE_QUEUE_MESSAGES},
        {ZMQ_LINGER, 0},
        {ZMQ_BACKLOG, BACKLOG},
        {ZMQ_TCP_KEEPALIVE, 1},
    };
    int64_t frame_limit = FRAME_LIMIT;
    bool made =
        (router->zmq = zmq_ctx_new()) && (router->socket = zmq_socket(router->zmq, ZMQ_ROUTER)) &&
        zmq_setsockopt(router->socket, ZMQ_MAXMSGSIZE, &frame_limit, sizeof frame_limit) == 0;
    for (size_t i = 0; made && i < COUNT_OF(settings); i++)
        made = zmq_setsockopt(router->socket, settings[i][0], &settings[i][1], sizeof(int)) == 0;
    return made ? 0 : error_set(err, -EIO, "cannot make a socket: %s", zmq_strerror(errno));
}

static int watch(router_t *router, uv_loop_t *loop, void *socket, struct error *err) {
    uv_poll_t *poll = &router->polls[router->poll_count];
    int fd;
    size_t size = sizeof fd;
    if (zmq_getsockopt(socket, ZMQ_FD, &fd, &size) < 0 || uv_poll_init(loop, poll, fd) < 0)
        return error_set(err, -EIO, "cannot watch the socket");
    poll->data = router;
    router->poll_count++, router->open_handles++;
    uv_poll_start(poll, UV_READABLE, on_poll);
    return 0;
}

int router_open(router_t **out, uv_loop_t *loop, const struct config *config, router_fn *handle,
                void *context, struct error *err) {
    router_t *router = *out = calloc(1, sizeof *router);
    if (!router) return error_memory(err);
    router->handle = handle;
    router->context = context;
    uv_prepare_init(loop, &router->prepare);
    uv_idle_init(loop, &router->idle);
    router->prepare.data = router->idle.data = router;
    router->open_handles = 2;
    TRY(make_socket(router, err));
    if (config->server.secret_key_file) {
        TRY(router_read_keys(router, config->authorized_keys, err));
        TRY(auth_listen(&router->auth, router->zmq, err));
        TRY(watch(router, loop, router->auth.socket, err));
    }
    TRY(listen_open(&router->listeners, router->socket, config, err));
    TRY(watch(router, loop, router->socket, err));
    uv_prepare_start(&router->prepare, on_prepare);
    return 0;
}

static void on_closed(uv_handle_t *handle) {
    router_t *router = handle->data;
    if (!--router->open_handles) free(router);
}

void router_close(router_t **handle) {
    router_t *router = *handle;
    if (!router) return;
    *handle = NULL;
    uv_close((uv_handle_t *)&router->prepare, on_closed);
    uv_close((uv_handle_t *)&router->idle, on_closed);
    for (size_t i = 0; i < router->poll_count; i++)
        uv_close((uv_handle_t *)&router->polls[i], on_closed);
    if (router->socket) zmq_close(router->socket);
    /* With no handler for ZAP, ZeroMQ admits any key. So that closes only once nothing is read. */
    if (router->zmq) zmq_ctx_shutdown(router->zmq);
    auth_free(&router->auth);
    while (router->zmq && zmq_ctx_term(router->zmq) < 0 && errno == EINTR) continue;
    listen_close(&router->listeners);
    array_free(&router->encoded);
}
