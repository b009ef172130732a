#include "client/ring_mapping.h"

#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/results.h"
#include "wire/endpoint.h"
#include "wire/message.h"
#include "wire/shared_memory.h"

/* Returns the descriptor that comes with the next byte, or -1. errno is then 0 if none came. */
static int receive_descriptor(int socket) {
    int fd = -1;
    union {
        char bytes[CMSG_SPACE(sizeof fd)];
        struct cmsghdr aligned;
    } control;
    char byte;
    struct iovec data = {.iov_base = &byte, .iov_len = 1};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = CMSG_LEN(sizeof fd)};
    if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) < 0) return -1;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    errno = 0;
    return fd;
}

/* Returns the descriptor, or -1 as receive_descriptor does. */
static int trade_secret(int socket, const struct sockaddr_un *address, const char *secret,
                        double timeout_seconds) {
    long microseconds = (long)(timeout_seconds * 1e6);
    struct timeval timeout = {.tv_sec = microseconds / 1000000, .tv_usec = microseconds % 1000000};
    if (setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
        setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) < 0 ||
        connect(socket, (const struct sockaddr *)address, sizeof *address) < 0 ||
        send(socket, secret, strlen(secret), MSG_NOSIGNAL) < 0)
        return -1;
    return receive_descriptor(socket);
}

/* Returns the memory's descriptor, or a negative errno. */
static int fetch(const char *endpoint, const char *secret, double timeout_seconds,
                 struct error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s" HANDOVER_SUFFIX, endpoint_path(endpoint));
    struct sockaddr_un address;
    TRY(endpoint_unix_address(&address, path, err));
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0) return error_system(err, "cannot make a socket");
    int fd = trade_secret(connection, &address, secret, timeout_seconds);
    if (fd < 0 && errno == EINTR)
        fd = results_wait_failed(err);
    else if (fd < 0 && errno)
        fd = error_system(err, "cannot fetch it from %s", address.sun_path);
    else if (fd < 0)
        fd = error_set(err, -EIO, "%s did not hand it over", address.sun_path);
    close(connection);
    return fd;
}

/* Reading past the end of a mapped file would kill the process, so the file must not be able to
 * shrink. */
static int map(struct ring_mapping *mapping, int fd, size_t size, struct error *err) {
    struct stat status;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) < 0 ||
        (size_t)status.st_size != size || size < sizeof(struct shared_header))
        return error_set(err, -EIO, "the daemon handed over other memory than it described");
    void *base = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED) return error_system(err, "cannot map it");
    madvise(base, size, MADV_DONTFORK);
    *mapping = (struct ring_mapping){.base = base, .size = size, .pid = getpid()};
    return 0;
}

int ring_mapping_open(struct ring_mapping *mapping, const char *endpoint, const json_t *opened,
                      double timeout_seconds, struct error *err) {
    assert(!mapping->base && endpoint_path(endpoint));
    const json_t *memory = json_object_get(opened, "shared_memory");
    int fd = fetch(endpoint, wire_text(memory, "secret"), timeout_seconds, err);
    if (fd < 0) return fd;
    int rc = map(mapping, fd, (size_t)wire_int(memory, "size"), err);
    close(fd);
    return rc;
}

void ring_mapping_close(struct ring_mapping *mapping) {
    if (mapping->base && mapping->pid == getpid()) munmap(mapping->base, mapping->size);
    *mapping = (struct ring_mapping){0};
}

int ring_mapping_find(const struct ring_mapping *mapping, const json_t *header, struct span *bytes,
                      struct error *err) {
    size_t offset = (size_t)wire_int(header, "offset");
    size_t size = (size_t)wire_int(header, "size");
    if (offset > mapping->size || size > mapping->size - offset)
        return error_set(err, -EPROTO, "the daemon named no valid place in the shared memory");
    *bytes = (struct span){mapping->base + offset, size};
    return 0;
}

bool ring_mapping_still_has(const struct ring_mapping *mapping, const json_t *header) {
    const struct shared_header *shared = (const struct shared_header *)mapping->base;
#ifndef __SANITIZE_THREAD__ /* which refuses fences, and cannot see the daemon's writes anyway */
    atomic_thread_fence(memory_order_acquire); /* the caller's reads come first */
#endif
    return atomic_load(&shared->generation) == (uint64_t)wire_int(header, "generation");
}
