#include "net/refusals.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"

/* A client that waits for room asks again many times a second. */
enum { QUIET_SECONDS = 10 };

/* These come from a limit, a permission or another client. The rest are the client's own affair. */
static bool concerns_operator(int code) {
    return code == -EBUSY || code == -E2BIG || code == -EACCES || code == -ENOENT ||
           code == -EEXIST;
}

static bool take_turn_to_log(struct refusals *refusals, const struct client_name *client,
                             size_t row) {
    size_t bucket = (hash64(client->text, strlen(client->text)) + row) % REFUSAL_BUCKETS;
    double now = clock_seconds();
    if (now < refusals->quiet_until[bucket]) return false;
    refusals->quiet_until[bucket] = now + QUIET_SECONDS;
    return true;
}

void refusals_record(struct refusals *refusals, const struct client_name *client,
                     const struct error *err) {
    size_t row = (size_t)(wire_error_for(err->code) - wire_errors);
    refusals->counts[row]++;
    if (err->code == -EAGAIN) return;
    bool is_news = concerns_operator(err->code) && take_turn_to_log(refusals, client, row);
    log_write(is_news ? LOG_INFO : LOG_DEBUG, "refused %s: %s", client->text, err->message);
}
