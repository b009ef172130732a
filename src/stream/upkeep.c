#include "stream/upkeep.h"

#include <string.h>

#include "base/clock.h"
#include "stream/flow.h"

/* How long a stream may be quiet before it is probed. */
static const double PROBE_SECONDS = 1;

static bool is_idle(struct stream *stream) {
    double now = clock_seconds();
    /* A trainer that waits for a worker is not idle. */
    bool is_busy = stream->filling > 0 || stream->paging.is_reading;
    bool awaits_fill = is_busy && stream->sent < stream->credit;
    if (stream->planning || awaits_fill) stream->heard_at = now;
    return (now - stream->heard_at) * 1000 >= (double)stream->streams->settings->idle_timeout_ms;
}

static bool has_rebuilt_index(const struct plan *plan) {
    for (size_t i = 0; i < plan->part_count; i++)
        if (dataset_has_replaced(plan->parts[i].version)) return true;
    return false;
}

static void tick(struct stream *stream, void *context) {
    (void)context;
    const struct plan *plan = &stream->plan;
    meter_tick(&stream->meter);
    for (size_t i = 0; i < plan->part_count; i++) dataset_note_use(plan->parts[i].version);
    if (stream_ends_if_damaged(stream)) return;
    if (has_rebuilt_index(plan))
        stream_ask_to_reopen(stream, "its index has been rebuilt");
    else if (is_idle(stream))
        stream_close(stream);
    else
        flow_probe(stream, PROBE_SECONDS);
}

void upkeep_tick(struct streams *streams) {
    streams_each(streams, tick, NULL);
}

static void check_access(struct stream *stream, void *context) {
    (void)context;
    const router_t *router = stream->streams->router;
    const char *client = stream->address.client.text;
    struct error err;
    if (router_check_key(router, &stream->address, &err) < 0) {
        log_write(LOG_INFO, "%s: ended a stream of the revoked key %s (%s)", stream->name.text,
                  stream->address.key.text, client);
        stream_fail(stream, &err);
        return;
    }
    const json_t *names = router_client_names(router, &stream->address);
    const struct version *version = stream_hidden_part(stream, names);
    if (version) {
        log_write(LOG_INFO, "%s: ended a stream of %s, who is no longer among its readers",
                  version->name, client);
        error_format(&err, -ENOENT, "unknown dataset '%s'; it is no longer served to %s",
                     version->name, client);
        stream_fail(stream, &err);
        return;
    }
    if (names && strcmp(json_string_value(json_array_get(names, 0)), client) != 0)
        stream_ask_to_reopen(stream, "its client has another name now");
}

/* Its client then waits until there is room for it again. */
static void check_quota(struct stream *stream, void *context) {
    (void)context;
    struct quota *quota = stream->quota;
    int64_t most_streams = stream->streams->settings->client_streams;
    bool has_too_many = most_streams != OPTION_UNSET && quota->open_streams > (size_t)most_streams;
    bool has_too_much = quota->open_bytes > quota->budget.limit;
    if (!has_too_many && !has_too_much) return;
    log_write(LOG_INFO, "%s: ended a stream of %s, who is above %s", stream->name.text,
              quota->client.text, has_too_many ? "client_streams" : "client_ring_memory");
    stream_ask_to_reopen(stream, "its client is above a limit");
}

void upkeep_review(struct streams *streams) {
    streams->budget.limit = (size_t)streams->settings->ring_memory;
    quota_apply_settings(&streams->quotas, streams->settings);
    streams_each(streams, check_access, NULL);
    streams_each(streams, check_quota, NULL);
    flow_shrink_rings(streams);
}
