#include "client/transport.h"

#include <string.h>

#include "base/options.h"
#include "wire/endpoint.h"

enum { TRANSPORT_AUTO, TRANSPORT_SHM, TRANSPORT_SOCKET };

/* One failed fetch may be a daemon that has just restarted. This many in a row are not. */
enum { FETCH_ATTEMPTS = 2 };

static const struct option_spec option_table[] = {
    {.name = "transport",
     .offset = offsetof(struct transport, choice),
     .type = OPTION_CHOICE,
     .initial = "auto",
     OPTION_WORDS("auto", "shm", "socket")},
    {0},
};

static int refuse(const char *endpoint, const char *cause, struct error *err) {
    return error_set(err, -EIO,
                     "%s cannot give shared memory: %s; use transport=\"auto\" or \"socket\"",
                     endpoint, cause);
}

int transport_init(struct transport *transport, json_t *options, const struct link *link,
                   struct error *err) {
    struct option_group group = {.table = option_table, .target = transport};
    struct option_reading reading = {.noun = "option", .given = options, .partial = true};
    int rc = options_read(&reading, &group, 1, err);
    json_decref(reading.resolved);
    json_object_del(options, "transport");
    TRY(rc);
    if (transport->choice != TRANSPORT_SHM) return 0;
    for (size_t i = 0; i < replicas_count(&link->replicas); i++) {
        const char *endpoint = replicas_after_current(&link->replicas, i);
        if (!endpoint_path(endpoint)) return refuse(endpoint, "it is not an ipc:// endpoint", err);
    }
    return 0;
}

const char *transport_request(const struct transport *transport, const struct link *link) {
    bool wanted =
        transport->choice != TRANSPORT_SOCKET && transport->failed_fetches < FETCH_ATTEMPTS;
    return wanted && endpoint_path(replicas_current(&link->replicas)) ? "shm" : NULL;
}

int transport_start(struct transport *transport, const struct link *link, const json_t *opened,
                    struct error *err) {
    const char *endpoint = replicas_current(&link->replicas);
    bool required = transport->choice == TRANSPORT_SHM;
    if (!json_object_get(opened, "shared_memory")) {
        transport->failed_fetches = 0; /* the next open tries again */
        const char *cause = wire_text(opened, "no_shared_memory");
        return required ? refuse(endpoint, *cause ? cause : "the daemon is too old", err) : 0;
    }
    if (!transport_request(transport, link))
        return error_set(err, -EPROTO, "the daemon offered shared memory unasked");

    double timeout_seconds = MIN(link->timers.timeout_seconds, FAILOVER_SECONDS);
    int rc = ring_mapping_open(&transport->mapping, endpoint, opened, timeout_seconds, err);
    if (rc == 0) transport->failed_fetches = 0;
    if (rc == 0 || rc == -EINTR) return rc;

    transport->failed_fetches++;
    if (!required || transport->failed_fetches < FETCH_ATTEMPTS)
        return error_set(err, -ECONNRESET, "opening again");
    transport->failed_fetches = 0; /* the caller may try again */
    struct error cause = *err;
    return refuse(endpoint, cause.message, err);
}
