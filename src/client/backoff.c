#include "client/backoff.h"

#include <assert.h>
#include <poll.h>
#include <sys/param.h>

#include "client/results.h"

enum { BACKOFF_STEP_MS = 5, BACKOFF_LIMIT_MS = 100 };

int backoff_pause(size_t failed_attempts, struct error *err) {
    assert(failed_attempts > 0);
    size_t pause_ms = MIN(failed_attempts * BACKOFF_STEP_MS, BACKOFF_LIMIT_MS);
    if (poll(NULL, 0, (int)pause_ms) < 0) return results_wait_failed(err);
    return 0;
}
