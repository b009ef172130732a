/* clock: monotonic time, for measuring intervals. Safe on any thread. */
#pragma once
#include <stdint.h>
#include <time.h>

/* Seconds since an arbitrary moment. Setting the system's date does not affect the result. */
static inline double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The seconds for which the calling thread has had a CPU. This takes a system call. */
static inline double clock_thread_seconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* A signal that is handled ends the sleep early. */
static inline void clock_sleep_ms(int64_t ms) {
    struct timespec duration = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000};
    nanosleep(&duration, NULL);
}
