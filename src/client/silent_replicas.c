#include "client/silent_replicas.h"

#include <jansson.h>

#include "base/clock.h"
#include "client/process_lock.h"

enum { AVOID_SECONDS = 60 };

/* From each endpoint to the clock_seconds until which it counts as silent. The process's lock
 * guards it. If memory runs out, a replica is merely tried in its usual turn. */
static json_t *avoided_until;

void silent_replicas_add(const char *endpoint) {
    process_lock();
    if (!avoided_until) avoided_until = json_object();
    json_object_set_new_nocheck(avoided_until, endpoint,
                                json_real(clock_seconds() + AVOID_SECONDS));
    process_unlock();
}

void silent_replicas_remove(const char *endpoint) {
    process_lock();
    json_object_del(avoided_until, endpoint);
    process_unlock();
}

bool silent_replicas_has(const char *endpoint) {
    process_lock();
    double until = json_real_value(json_object_get(avoided_until, endpoint));
    process_unlock();
    return clock_seconds() < until;
}
