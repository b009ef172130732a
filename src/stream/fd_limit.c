#include "stream/fd_limit.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* An eighth of the limit is kept spare, within these bounds. */
enum { LEAST_SPARE = 39, MOST_SPARE = 256 };

void fd_limit_raise(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int fd_limit_check(struct fd_use use, struct error *err) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0) return 0;
    size_t spare = MIN(MAX(limit.rlim_cur / 8, LEAST_SPARE), MOST_SPARE);
    if (use.streams + use.unfetched + use.indexes + spare < limit.rlim_cur) return 0;
    return error_set(err, -EBUSY,
                     "the daemon has %zu streams and %zu indexes open, all that its limit of %zu "
                     "file descriptors allows; raise that (ulimit -n, or LimitNOFILE), close a "
                     "stream, or lower keep_versions",
                     use.streams, use.indexes, (size_t)limit.rlim_cur);
}

/* This replaces the C library's accept4, because ZeroMQ's ipc listener aborts the program on
 * EMFILE. It survives ENFILE, so that is reported instead. The pause keeps it from spinning while
 * the connection waits in the backlog. */
__attribute__((visibility("default"))) int accept4(int listener, __SOCKADDR_ARG address,
                                                   socklen_t *restrict size, int flags) {
    int fd = (int)syscall(SYS_accept4, listener, address, size, flags);
    if (fd >= 0 || errno != EMFILE) return fd;
    nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    errno = ENFILE;
    return -1;
}
