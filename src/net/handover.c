#include "net/handover.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"

enum {
    /* A trainer sends its secret as soon as it has connected, so few connections ever wait. Past
     * this many, the oldest makes way. */
    CONNECTION_LIMIT = 16,
    TURN_CONNECTIONS = 64, /* accepted in one turn of the loop, before its other work runs */
    EXPIRY_SECONDS = 10,
};

/* A listening socket, or a connection whose secret has not all arrived. */
struct watched_socket {
    uv_poll_t poll;
    int fd;
    handover_t *handover;
    struct watched_socket *next;

    /* Of a connection. */
    double accepted_at;
    size_t received;
    char secret[HANDOVER_SECRET_LENGTH];
};

struct handover {
    uv_loop_t *loop;
    struct watched_socket *listeners;
    struct watched_socket *connections; /* the oldest first */
    size_t connection_count;
    struct offer *offers;
    size_t offer_count;
};

handover_t *handover_new(uv_loop_t *loop) {
    handover_t *handover = calloc(1, sizeof *handover);
    if (handover) handover->loop = loop;
    return handover;
}

/* Adds a socket to the end of a list. If that fails, it closes fd and returns NULL. */
static struct watched_socket *watch(handover_t *handover, struct watched_socket **list, int fd,
                                    uv_poll_cb on_readable) {
    struct watched_socket *socket = calloc(1, sizeof *socket);
    if (!socket || uv_poll_init(handover->loop, &socket->poll, fd) < 0) {
        free(socket);
        close(fd);
        return NULL;
    }
    socket->poll.data = socket;
    socket->fd = fd;
    socket->handover = handover;
    while (*list) list = &(*list)->next;
    *list = socket;
    uv_poll_start(&socket->poll, UV_READABLE, on_readable);
    return socket;
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

static void close_socket(struct watched_socket **list, struct watched_socket *socket) {
    while (*list != socket) list = &(*list)->next;
    *list = socket->next;
    uv_close((uv_handle_t *)&socket->poll, on_closed);
    close(socket->fd);
}

static void close_connection(struct watched_socket *connection) {
    handover_t *handover = connection->handover;
    assert(handover->connection_count > 0);
    handover->connection_count--;
    close_socket(&handover->connections, connection);
}

/* Takes the same time wherever the two differ, so that a secret cannot be guessed bit by bit. */
static bool same_secret(const char *a, const char *b) {
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < HANDOVER_SECRET_LENGTH; i++) difference |= a[i] ^ b[i];
    return difference == 0;
}

/* A descriptor must travel with at least one byte. A new connection always has room for that. */
static void send_descriptor(int socket, int fd) {
    union {
        char bytes[CMSG_SPACE(sizeof fd)];
        struct cmsghdr aligned;
    } control = {0};
    char byte = 0;
    struct iovec data = {.iov_base = &byte, .iov_len = 1};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof control.bytes};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* A secret that no offer has gets no answer. */
static void answer(const struct watched_socket *connection) {
    for (struct offer *offer = connection->handover->offers; offer; offer = offer->next) {
        if (!same_secret(offer->secret, connection->secret)) continue;
        send_descriptor(connection->fd, offer->fd);
        handover_withdraw(offer);
        return;
    }
}

/* The connection is closed unless more of its secret is yet to come. */
static void read_secret(struct watched_socket *connection) {
    ssize_t size = recv(connection->fd, connection->secret + connection->received,
                        HANDOVER_SECRET_LENGTH - connection->received, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (size > 0) {
        connection->received += (size_t)size;
        if (connection->received < HANDOVER_SECRET_LENGTH) return;
        answer(connection);
    }
    close_connection(connection);
}

static void on_connection_readable(uv_poll_t *poll, int status, int events) {
    (void)events;
    if (status < 0)
        close_connection(poll->data);
    else
        read_secret(poll->data);
}

static void on_listener_readable(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    const struct watched_socket *listener = poll->data;
    handover_t *handover = listener->handover;
    for (size_t i = 0; i < TURN_CONNECTIONS; i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) return;
        struct watched_socket *connection =
            watch(handover, &handover->connections, fd, on_connection_readable);
        if (!connection) return;
        handover->connection_count++;
        connection->accepted_at = clock_seconds();
        read_secret(connection);
        if (handover->connection_count > CONNECTION_LIMIT) close_connection(handover->connections);
    }
}

int handover_listen(handover_t *handover, int fd, struct error *err) {
    return watch(handover, &handover->listeners, fd, on_listener_readable) ? 0 : error_memory(err);
}

static int draw_secret(const handover_t *handover, struct offer *offer, struct error *err) {
    if (!handover->listeners)
        return error_set(err, -ENOENT,
                         "the daemon has no socket to hand it over with; see its log");
    struct digest bits;
    if (getrandom(bits.bytes, sizeof bits.bytes, GRND_NONBLOCK) != sizeof bits.bytes)
        return error_system(err, "the daemon cannot draw a secret");
    _Static_assert(sizeof(struct digest_text) == sizeof offer->secret, "a secret is 128 bits");
    memcpy(offer->secret, digest_hex(bits).text, sizeof offer->secret);
    return 0;
}

int handover_offer(handover_t *handover, struct offer *offer, int fd, struct error *err) {
    assert(!offer->handover);
    int rc = draw_secret(handover, offer, err);
    if (rc < 0) {
        close(fd);
        return rc;
    }
    offer->handover = handover;
    offer->fd = fd;
    offer->expires_at = clock_seconds() + EXPIRY_SECONDS;
    offer->next = handover->offers;
    handover->offers = offer;
    handover->offer_count++;
    return 0;
}

void handover_keep_offer(struct offer *offer) {
    offer->expires_at = INFINITY;
}

void handover_withdraw(struct offer *offer) {
    handover_t *handover = offer->handover;
    if (!handover) return;
    struct offer **link = &handover->offers;
    while (*link != offer) link = &(*link)->next;
    *link = offer->next;
    handover->offer_count--;
    close(offer->fd);
    offer->handover = NULL;
}

size_t handover_waiting(const handover_t *handover) {
    return handover->offer_count;
}

void handover_tick(handover_t *handover) {
    double now = clock_seconds();
    double too_old = now - EXPIRY_SECONDS;
    while (handover->connections && handover->connections->accepted_at < too_old)
        close_connection(handover->connections);
    struct offer *offer = handover->offers;
    while (offer) {
        struct offer *next = offer->next;
        if (offer->expires_at < now) handover_withdraw(offer);
        offer = next;
    }
}

void handover_close(handover_t **handle) {
    handover_t *handover = *handle;
    if (!handover) return;
    assert(!handover->offers);
    while (handover->connections) close_connection(handover->connections);
    while (handover->listeners) close_socket(&handover->listeners, handover->listeners);
    free(handover);
    *handle = NULL;
}
