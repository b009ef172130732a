/* Appends the offset and the size of each posix_fadvise to the file that ADVICE_LOG names. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int posix_fadvise(int fd, off_t offset, off_t size,
                                                         int advice) {
    const char *path = getenv("ADVICE_LOG");
    int log =
        path && advice == POSIX_FADV_WILLNEED ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (log >= 0) {
        dprintf(log, "%lld %lld\n", (long long)offset, (long long)size);
        close(log);
    }
    return (int)syscall(SYS_fadvise64, fd, offset, size, advice);
}
