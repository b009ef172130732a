#include "client/feed.h"

#include <assert.h>
#include <string.h>

#include "base/clock.h"
#include "client/backoff.h"
#include "client/pins.h"
#include "client/ranks.h"
#include "client/silent_replicas.h"

enum {
    /* In bundles. The daemon names a better window only in its reply. */
    FIRST_CREDIT = 2,
    /* How long a first open tries again after "busy" or "conflict". A stream that has just been
     * closed can take a moment to leave the daemon. */
    BUSY_RETRY_MS = 500,
    /* After this much more waiting, credit is granted early, so that monitoring hears of it. */
    REPORT_MS = 50,
    /* For a daemon that does not say how often a live trainer should show itself. */
    KEEP_ALIVE_SECONDS = 1,
};

static bool is_shared(const struct feed *feed) {
    return feed->transport.mapping.base != NULL;
}

/* A bundle is copied as soon as it is received, so its slot can be returned at once. */
static json_t *credit_fields(const struct feed *feed) {
    return json_pack("{s:I, s:I, s:f}", "credit", (json_int_t)feed->credit, "returned",
                     (json_int_t)feed->received, "waited", feed->waited_seconds);
}

/* Repeats the credit while it waits. A daemon that has lost the stream answers that with "gone". */
static int receive(struct feed *feed, const char *type, struct reply *reply, struct error *err) {
    struct reminder reminder = {.op = "credit", .fields = credit_fields(feed)};
    if (!reminder.fields) return error_memory(err);
    int rc = link_receive(&feed->link, type, reminder, reply, err);
    json_decref(reminder.fields);
    return rc;
}

/* Tells the daemon, so that the stream's memory comes free at once. */
static void disconnect(struct feed *feed) {
    feed->was_put_off = false;
    struct error ignored;
    if (link_connected(&feed->link)) link_send(&feed->link, "close", json_object(), &ignored);
    link_disconnect(&feed->link);
    ring_mapping_close(&feed->transport.mapping);
}

static void postpone_keep_alive(struct feed *feed) {
    double seconds = json_real_value(json_object_get(feed->opened, "keep_alive"));
    feed->keep_alive_at = clock_seconds() + (seconds > 0 ? seconds : KEEP_ALIVE_SECONDS);
}

static int accept_opened(struct feed *feed, json_t *opened, struct error *err) {
    TRY(received_bundle_check_columns(json_object_get(opened, "columns"), err));
    int rc = transport_start(&feed->transport, &feed->link, opened, err);
    if (rc < 0) {
        disconnect(feed);
        return rc;
    }
    json_decref(feed->opened);
    feed->opened = json_incref(opened);
    postpone_keep_alive(feed);
    feed->link.timers.bundle_size = (size_t)wire_int(opened, "bundle_size");
    json_t *info = json_object_get(opened, "info");
    link_set_fingerprint(&feed->link, json_object_get(info, "fingerprint"));
    return 0;
}

static int open_once(struct feed *feed, json_t *state, const char *weights, struct error *err) {
    struct link *link = &feed->link;
    feed->received = 0;
    feed->credit = FIRST_CREDIT;
    feed->waited_seconds = 0;
    feed->reported_seconds = 0;
    link->timers.bundle_size = 0;

    TRY(link_connect(link, err));
    /* A "*" leaves out a field that is NULL. */
    json_t *fields =
        json_pack("{s:b, s:O, s:O, s:i, s:O*, s:O*, s:O*, s:s*, s:s*}", "may_grow", true, "dataset",
                  feed->dataset, "options", feed->options, "credit", FIRST_CREDIT, "fingerprint",
                  link->fingerprint, "infer_fingerprint", feed->infer_fingerprint, "state", state,
                  "transport", transport_request(&feed->transport, link), "weights", weights);
    TRY(link_send(link, "open", fields, err));
    struct reply reply;
    TRY(receive(feed, "opened", &reply, err));
    int rc = accept_opened(feed, reply.header, err);
    reply_free(&reply);
    return rc;
}

/* A NULL state is the first open, at the start of epoch 0. This waits without limit for a loading
 * dataset. A stream that is under way waits so for room too, and for a conflicting rank as long as
 * it would for a silent daemon, unless it brings weights. */
static int open_at(struct feed *feed, json_t *state, const char *weights, struct error *err) {
    disconnect(feed);
    bool is_under_way = state != NULL;
    bool is_patient = is_under_way && !weights;
    double patience = is_patient ? feed->link.timers.timeout_seconds : BUSY_RETRY_MS / 1000.0;
    double start = clock_seconds();
    for (size_t attempts = 1;; attempts++) {
        int rc = open_once(feed, state, weights, err);
        if (rc == 0) return 0;
        link_disconnect(&feed->link);
        if (rc == -EAGAIN || (rc == -EBUSY && is_under_way)) {
            start = clock_seconds();
        } else if (rc == -EBUSY || rc == -EEXIST) {
            if (clock_seconds() - start >= patience) return rc;
        } else if (rc != -ECONNRESET) {
            return rc;
        }
        TRY(backoff_pause(attempts, err));
    }
}

/* Takes the fingerprints from the first replica that answers. Every rank does so before it goes to
 * its own replica, so they all get the same data. */
static int agree_on_version(struct feed *feed, struct error *err) {
    bool infers = strcmp(wire_text(feed->options, "split"), "infer") == 0;
    bool may_be_mixture = strchr(json_string_value(feed->dataset), '=');
    if (feed->link.fingerprint && !infers && !may_be_mixture) return 0;

    json_t *fields = json_pack("{s:O}", "dataset", feed->dataset);
    json_t *answer;
    int rc = link_ask(&feed->link, "info", fields, &answer, err);
    json_decref(fields);
    TRY(rc);
    json_t *info = json_object_get(answer, "info");
    link_set_fingerprint(&feed->link, json_object_get(info, "fingerprint"));
    if (infers) feed->infer_fingerprint = json_incref(json_object_get(info, "infer_fingerprint"));
    json_decref(answer);
    return 0;
}

/* Asks the other replicas whether a rank of this job disagrees with us. Each rank asks once it is
 * open itself, so of two that disagree at least one finds out. A replica that cannot answer, or
 * lately did not, is passed over. */
static int check_job_on_other_replicas(const struct feed *feed, struct error *err) {
    const struct replicas *replicas = &feed->link.replicas;
    if (!json_object_get(feed->options, "job")) return 0;
    json_t *fields = json_pack("{s:O, s:O, s:O}", "dataset", feed->dataset, "options",
                               feed->options, "state", json_object_get(feed->opened, "state"));
    if (!fields) return error_memory(err);
    int rc = 0;
    for (size_t i = 1; rc == 0 && i < replicas_count(replicas); i++) {
        const char *endpoint = replicas_after_current(replicas, i);
        if (silent_replicas_has(endpoint)) continue;
        rc = link_ask_other(&feed->link, endpoint, "check", fields, err);
        if (rc != -EEXIST && rc != -EINTR) rc = 0;
    }
    json_decref(fields);
    return rc;
}

int feed_init(struct feed *feed, const char *dataset, const char *const *options,
              struct error *err) {
    struct link *link = &feed->link;
    TRY(link_init(link, options, &feed->options, err));
    feed->dataset = json_string(dataset);
    if (!feed->dataset) return error_set(err, -EINVAL, "the dataset's name must be UTF-8 text");
    TRY(transport_init(&feed->transport, feed->options, link, err));
    TRY(ranks_resolve(feed->options, &feed->rank, err));
    TRY(link_use_pinned_version(link, dataset, err));
    if (replicas_count(&link->replicas) > 1) {
        TRY(agree_on_version(feed, err));
        link_disconnect(link);
        TRY(replicas_spread(&link->replicas, feed->rank, err));
    }
    TRY(open_at(feed, NULL, NULL, err));
    return check_job_on_other_replicas(feed, err);
}

void feed_free(struct feed *feed) {
    disconnect(feed);
    link_free(&feed->link);
    json_decref(feed->dataset);
    json_decref(feed->options);
    json_decref(feed->infer_fingerprint);
    json_decref(feed->opened);
}

/* From a state, or from the header of a bundle. */
static struct cursor cursor_of(const json_t *message) {
    return (struct cursor){.epoch = wire_int(message, "epoch"),
                           .position = wire_int(message, "position")};
}

struct cursor feed_opened_at(const struct feed *feed) {
    assert(feed->opened);
    return cursor_of(json_object_get(feed->opened, "state"));
}

json_t *feed_state(const struct feed *feed, struct cursor cursor) {
    assert(feed->opened);
    json_t *state = json_copy(json_object_get(feed->opened, "state"));
    if (json_object_set_new(state, "epoch", json_integer(cursor.epoch)) < 0 ||
        json_object_set_new(state, "position", json_integer(cursor.position)) < 0) {
        json_decref(state);
        return NULL;
    }
    return state;
}

int feed_seek(struct feed *feed, json_t *state, struct error *err) {
    assert(state);
    return open_at(feed, state, NULL, err);
}

int feed_seek_cursor(struct feed *feed, struct cursor cursor, struct error *err) {
    json_t *state = feed_state(feed, cursor);
    if (!state) return error_memory(err);
    int rc = feed_seek(feed, state, err);
    json_decref(state);
    return rc;
}

/* Lists more versions in the link's fingerprint, before its own, which so still count. Releases
 * more, which may be NULL. */
static int add_versions(struct link *link, json_t *more, struct error *err) {
    if (!more) return 0;
    json_t *both =
        json_sprintf("%s,%s", json_string_value(more), json_string_value(link->fingerprint));
    json_decref(more);
    if (!both) return error_memory(err);
    link_set_fingerprint(link, both);
    json_decref(both);
    return 0;
}

static int ask_first_replica(struct feed *feed, const char *weights, json_t **answer,
                             struct error *err) {
    struct link *link = &feed->link;
    disconnect(feed);
    TRY(replicas_spread(&link->replicas, 0, err));
    json_t *fields = json_pack("{s:s}", "dataset", weights);
    int rc = link_ask(link, "info", fields, answer, err);
    json_decref(fields);
    link_disconnect(link);
    struct error ignored; /* any order of the replicas works */
    replicas_spread(&link->replicas, feed->rank, &ignored);
    return rc;
}

/* Their versions come as at a first open: from the pins, or else from the first replica. */
static int agree_on_new_parts(struct feed *feed, const char *weights, struct error *err) {
    struct link *link = &feed->link;
    json_t *pinned;
    TRY(pins_find(link->replicas.name, weights, &pinned, err));
    TRY(add_versions(link, pinned, err));
    if (replicas_count(&link->replicas) == 1) return 0;
    json_t *answer;
    TRY(ask_first_replica(feed, weights, &answer, err));
    json_t *found = json_string(wire_text(json_object_get(answer, "info"), "fingerprint"));
    json_decref(answer);
    return add_versions(link, found, err);
}

int feed_change_weights(struct feed *feed, struct cursor cursor, const char *weights,
                        struct error *err) {
    if (!json_object_get(json_object_get(feed->opened, "state"), "mixture"))
        return error_set(err, -EINVAL,
                         "only a mixture has weights; open the stream as one, such as NAME=1");
    if (!weights || !text_valid(span_of(weights)))
        return error_set(err, -EINVAL, "the weights must be UTF-8 text, such as web=0.7,code=0.3");
    json_t *state = feed_state(feed, cursor);
    if (!state) return error_memory(err);
    json_t *before = json_incref(feed->opened);
    int rc = agree_on_new_parts(feed, weights, err);
    if (!rc) rc = open_at(feed, state, weights, err);
    if (!rc) rc = check_job_on_other_replicas(feed, err);
    if (rc < 0) {
        disconnect(feed);
        json_decref(feed->opened);
        feed->opened = json_incref(before);
        link_set_fingerprint(&feed->link,
                             json_object_get(json_object_get(before, "info"), "fingerprint"));
    }
    json_decref(before);
    json_decref(state);
    return rc;
}

static int send_credit(struct feed *feed, struct error *err) {
    postpone_keep_alive(feed);
    return link_send(&feed->link, "credit", credit_fields(feed), err);
}

/* This never waits for room or for a dataset, since the trainer has batches to go on with. */
static void reopen_once(struct feed *feed) {
    struct error ignored; /* feed_bundle_at will meet a failure again, if it lasts */
    disconnect(feed);
    json_t *state = feed_state(feed, feed->next_bundle);
    int rc = state ? open_once(feed, state, NULL, &ignored) : -ENOMEM;
    json_decref(state);
    if (rc < 0) link_disconnect(&feed->link);
    feed->was_put_off = rc == -EBUSY || rc == -EAGAIN;
}

void feed_keep_alive(struct feed *feed) {
    if (clock_seconds() <= feed->keep_alive_at) return;
    postpone_keep_alive(feed);
    struct error ignored;
    bool connected = link_connected(&feed->link);
    if (connected && link_collect(&feed->link, &ignored) == 0)
        send_credit(feed, &ignored);
    else if (connected || feed->was_put_off)
        reopen_once(feed);
}

static int grant_credit(struct feed *feed, struct error *err) {
    feed->credit = feed->received + wire_int(feed->opened, "window");
    feed->reported_seconds = feed->waited_seconds;
    return send_credit(feed, err);
}

/* Credit is topped up to a full window once half of it is used, which saves requests. */
static bool credit_is_due(const struct feed *feed) {
    int64_t window = wire_int(feed->opened, "window");
    int64_t outstanding = feed->credit - feed->received;
    if (clock_seconds() > feed->keep_alive_at) return true;
    if (outstanding >= window) return false;
    bool is_low = outstanding <= (window + 1) / 2;
    return is_low || feed->waited_seconds - feed->reported_seconds > REPORT_MS / 1000.0;
}

static bool is_before(struct cursor a, struct cursor b) {
    return a.epoch < b.epoch || (a.epoch == b.epoch && a.position < b.position);
}

static int copy_bundle(const struct feed *feed, json_t *header, struct span bytes,
                       struct cursor cursor, received_bundle_t **bundle, struct error *err) {
    struct cursor found = cursor_of(header);
    if (found.epoch != cursor.epoch || found.position != cursor.position)
        return error_set(err, -ECONNRESET, "a bundle went missing");
    return received_bundle_new(bundle, json_object_get(feed->opened, "columns"), header, bytes,
                               err);
}

/* The daemon may recall its slots, and then sends their bundles again. So this leaves *bundle NULL
 * for one that was recalled, and for one that has been taken before. */
static int copy_from_slot(struct feed *feed, json_t *header, struct cursor cursor,
                          received_bundle_t **bundle, struct error *err) {
    const struct ring_mapping *mapping = &feed->transport.mapping;
    if (ring_mapping_still_has(mapping, header) && !is_before(cursor_of(header), cursor)) {
        struct span bytes;
        TRY(ring_mapping_find(mapping, header, &bytes, err));
        TRY(copy_bundle(feed, header, bytes, cursor, bundle, err));
        if (!ring_mapping_still_has(mapping, header)) received_bundle_release(bundle);
    }
    int rc = grant_credit(feed, err); /* which returns the slot */
    if (rc < 0) received_bundle_release(bundle);
    return rc;
}

/* From the header of a bundle that has been checked. */
static struct cursor cursor_after(const json_t *header) {
    struct cursor cursor = cursor_of(header);
    if (json_is_true(json_object_get(header, "ends_epoch")))
        return (struct cursor){.epoch = cursor.epoch + 1};
    const json_t *rows = json_object_get(json_object_get(header, "attributes"), "global_valid");
    for (size_t i = 0; i < json_array_size(rows); i++)
        cursor.position += json_integer_value(json_array_get(rows, i));
    return cursor;
}

/* The daemon has given the stream larger slots. */
static int change_ring(struct feed *feed, const json_t *grown, struct error *err) {
    feed->link.timers.bundle_size = (size_t)wire_int(grown, "bundle_size");
    if (!is_shared(feed)) return 0;
    ring_mapping_close(&feed->transport.mapping);
    int rc = transport_start(&feed->transport, &feed->link, grown, err);
    if (rc == -EINTR) disconnect(feed); /* since this bundle is lost */
    return rc;
}

/* Returns -ECONNRESET if the daemon has lost the stream, or if the bundle starts elsewhere. After
 * success, *bundle is still NULL if the reply was one to pass over. */
static int receive_bundle(struct feed *feed, struct cursor cursor, received_bundle_t **bundle,
                          struct error *err) {
    if (credit_is_due(feed)) TRY(grant_credit(feed, err));
    struct reply reply;
    double start = clock_seconds();
    TRY(receive(feed, "data", &reply, err));
    feed->waited_seconds += clock_seconds() - start;
    feed->received++;

    struct span payload = {zmq_msg_data(&reply.payload), zmq_msg_size(&reply.payload)};
    const json_t *grown = json_object_get(reply.header, "grown");
    int rc = grown ? change_ring(feed, grown, err) : 0;
    if (rc == 0)
        rc = is_shared(feed) ? copy_from_slot(feed, reply.header, cursor, bundle, err)
                             : copy_bundle(feed, reply.header, payload, cursor, bundle, err);
    if (*bundle) feed->next_bundle = cursor_after(reply.header);
    reply_free(&reply);
    return rc;
}

int feed_bundle_at(struct feed *feed, struct cursor cursor, received_bundle_t **bundle,
                   struct error *err) {
    assert(!*bundle);
    for (;;) {
        if (!link_connected(&feed->link)) TRY(feed_seek_cursor(feed, cursor, err));
        int rc = receive_bundle(feed, cursor, bundle, err);
        if (rc == 0 && !*bundle) continue;
        /* A signal leaves the connection in order, so the next call can carry on with it. */
        if (rc == 0 || rc == -EINTR) return rc;
        disconnect(feed);
        if (rc != -ECONNRESET) return rc;
    }
}
