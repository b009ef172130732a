#include "store/seal.h"

#include <sys/stat.h>
#include <time.h>

#include "base/hash.h"

enum { BILLION = 1000000000 };

static long sealing_nanoseconds(const struct stat *status, time_t seconds) {
    uint64_t facts[] = {(uint64_t)seconds, status->st_ino, (uint64_t)status->st_size};
    return (long)(hash64(facts, sizeof facts) % BILLION);
}

bool seal_is_intact(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 &&
           status.st_mtim.tv_nsec == sealing_nanoseconds(&status, status.st_mtim.tv_sec);
}

void seal_set(int fd, double seconds_ago, bool sealed) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t used_ns = (int64_t)now.tv_sec * BILLION + now.tv_nsec - (int64_t)(seconds_ago * 1e9);
    struct timespec accessed = {.tv_nsec = UTIME_OMIT};
    struct timespec modified = {.tv_sec = used_ns / BILLION, .tv_nsec = used_ns % BILLION};
    struct stat status;
    if (sealed && fstat(fd, &status) == 0)
        modified.tv_nsec = sealing_nanoseconds(&status, modified.tv_sec);
    bool is_set = futimens(fd, (struct timespec[]){accessed, modified}) == 0;
    /* Only its owner may give a file a chosen time, but whoever may write it can give it "now". */
    if (!is_set && seconds_ago == 0) futimens(fd, NULL);
}

void seal_keeping_touch(int fd, double seconds_ago) {
    seal_set(fd, seconds_ago, seal_is_intact(fd));
}
