#include "client/daemon_pid.h"

#include <math.h>
#include <sys/socket.h>
#include <unistd.h>

#include "wire/endpoint.h"

static bool set_timeout(int fd, int option, double seconds) {
    if (isinf(seconds)) return true;
    struct timeval time = {.tv_sec = (time_t)seconds,
                           .tv_usec = (suseconds_t)(fmod(seconds, 1) * 1e6)};
    if (time.tv_sec == 0 && time.tv_usec == 0) time.tv_usec = 1; /* 0 would mean no limit */
    return setsockopt(fd, SOL_SOCKET, option, &time, sizeof time) == 0;
}

/* ZeroMQ greets each new connection, and the kernel attaches the sender's credentials to that.
 * SO_PEERCRED would not do: it names whoever made the socket, which may be systemd. Sets errno if
 * it fails. */
static bool read_sender(int fd, const struct sockaddr_un *address, double timeout_seconds,
                        struct ucred *sender) {
    int on = 1;
    if (setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) < 0) return false;
    if (!set_timeout(fd, SO_SNDTIMEO, timeout_seconds)) return false;
    if (!set_timeout(fd, SO_RCVTIMEO, timeout_seconds)) return false;
    if (connect(fd, (const struct sockaddr *)address, sizeof *address) < 0) return false;

    char first_byte;
    struct iovec data = {.iov_base = &first_byte, .iov_len = 1};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *sender)];
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(fd, &message, 0);
    if (size < 0) return false;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (size == 0 || !header || header->cmsg_type != SCM_CREDENTIALS) {
        errno = ECONNRESET;
        return false;
    }
    memcpy(sender, CMSG_DATA(header), sizeof *sender);
    return true;
}

static int explain_failure(const char *endpoint, struct error *err) {
    if (errno == EACCES)
        return error_set(err, -EACCES, "you may not open the socket %s; try sudo", endpoint);
    int code = errno == EINTR ? -EINTR : -ETIMEDOUT;
    return error_set(err, code, "no answer from feederd at %s: %s; is it running?", endpoint,
                     strerror(errno == EAGAIN ? ETIMEDOUT : errno));
}

int daemon_pid_find(const char *endpoint, double timeout_seconds, pid_t *pid, struct error *err) {
    const char *path = endpoint_path(endpoint);
    if (!path)
        return error_set(err, -EINVAL,
                         "the daemon's process cannot be found through %s; use its ipc socket, on "
                         "its own host",
                         endpoint);
    struct sockaddr_un address;
    TRY(endpoint_unix_address(&address, path, err));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return error_system(err, "cannot make a socket");

    struct ucred sender = {0};
    int rc = 0;
    if (!read_sender(fd, &address, timeout_seconds, &sender)) rc = explain_failure(endpoint, err);
    close(fd);
    TRY(rc);
    if (sender.pid <= 0)
        return error_set(err, -ESRCH,
                         "the daemon at %s is outside this container, so its process cannot be "
                         "seen; run this where the daemon runs",
                         endpoint);
    *pid = sender.pid;
    return 0;
}
