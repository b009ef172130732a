#include "client/timers.h"

#include <assert.h>
#include <math.h>
#include <sys/param.h>

enum {
    REMINDER_MS = 250,
    /* Thousands of waiting streams would take a busy daemon's time with their reminders. This is
     * below the second after which it sends a sign of life unasked, which would put them off. */
    BUSY_REMINDER_MS = 750,
    /* The rate of a slow network. A bundle gives no sign of life until all of it has arrived. */
    SLOW_BYTES_PER_SECOND = 2000000,
};

double timers_reminder_seconds(const struct timers *timers) {
    /* Even a short timeout spans three waits. The extra millisecond keeps rounding from adding a
     * fourth. */
    return MIN(REMINDER_MS / 1000.0, timers->timeout_seconds / 3 + 0.001);
}

void timers_add_wait(struct timers *timers, double seconds) {
    /* A wait overruns when this process is stopped, which is not the daemon's fault. */
    seconds = MIN(seconds, timers_reminder_seconds(timers));
    timers->unanswered_seconds += seconds;
    timers->silent_seconds += seconds;
    timers->stalled_seconds += seconds;
    timers->unreminded_seconds += seconds;
}

void timers_note_alive(struct timers *timers) {
    timers->is_daemon_busy = true;
}

void timers_note_answer(struct timers *timers) {
    if (timers->stalled_seconds < timers_reminder_seconds(timers)) timers->is_daemon_busy = false;
    timers->stalled_seconds = 0;
}

bool timers_take_reminder(struct timers *timers, size_t replica_count) {
    double turn_seconds = timers->timeout_seconds / (double)replica_count;
    double busy_seconds = MIN(BUSY_REMINDER_MS / 1000.0, turn_seconds / 3);
    if (timers->unreminded_seconds < timers_reminder_seconds(timers)) return false;
    if (timers->is_daemon_busy && timers->unreminded_seconds < busy_seconds) return false;
    timers->unreminded_seconds = 0;
    return true;
}

bool timers_take_failover(struct timers *timers, size_t replica_count) {
    assert(replica_count > 0);
    if (replica_count == 1) return false;

    /* The limits double with each round of the replicas that brought no bundle, so that a bundle
     * arrives in the end however slow the network is. */
    size_t rounds = timers->slow_failovers / replica_count;
    double scale = ldexp(1, (int)rounds);
    double transfer_seconds = (double)timers->bundle_size / SLOW_BYTES_PER_SECOND;
    double turn_seconds = timers->timeout_seconds / (double)replica_count;
    double silence_limit = MIN(FAILOVER_SECONDS + transfer_seconds, turn_seconds);

    bool silent = timers->silent_seconds >= scale * silence_limit;
    bool stalled = timers->stalled_seconds >= scale * timers->timeout_seconds;
    if (stalled || (silent && timers->bundle_size > 0)) timers->slow_failovers++;
    return silent || stalled;
}
