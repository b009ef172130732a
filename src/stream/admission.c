#include "stream/admission.h"

#include "stream/fd_limit.h"
#include "stream/flow.h"

/* How long a stream may be quiet before it is probed, when room is short. */
static const double URGENT_PROBE_SECONDS = 0.1;

static void probe(struct stream *stream, void *context) {
    (void)context;
    flow_probe(stream, URGENT_PROBE_SECONDS);
}

void admission_find_dead_streams(struct streams *streams) {
    streams_each(streams, probe, NULL);
}

static int check_counts(const struct streams *streams, const struct client_name *client,
                        struct error *err) {
    const struct server_settings *settings = streams->settings;
    const struct quota *quota = quota_find(&streams->quotas, client);
    bool is_limited = quota && settings->client_streams != OPTION_UNSET;
    if (is_limited && quota->open_streams >= (size_t)settings->client_streams)
        return error_set(err, -EBUSY,
                         "%s has client_streams (%zu) streams open; raise that, or close a stream",
                         client->text, quota->open_streams);
    if (streams->count >= (size_t)settings->max_streams)
        return error_set(
            err, -EBUSY,
            "the daemon has max_streams (%zu) streams open; raise that, or close a stream",
            streams->count);
    struct fd_use use = {.streams = streams->count,
                         .unfetched = handover_waiting(router_handover(streams->router)),
                         .indexes = streams->versions->count};
    return fd_limit_check(use, err);
}

int admission_check(struct streams *streams, const struct client_name *client, struct error *err) {
    if (check_counts(streams, client, err) == 0) return 0;
    admission_find_dead_streams(streams);
    return check_counts(streams, client, err);
}
