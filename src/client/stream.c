/* stream: keeps a trainer's place, and gets it the batch for that place whatever the daemon does.
 */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/number.h"
#include "client/batch.h"

/* The room of a stream that has just been closed can take a moment to come free. */
enum { FIRST_CREDIT = 2, BUSY_PATIENCE_MS = 500, REPORT_MS = 50 };

struct feeder_stream {
    struct link link;
    json_t *dataset;
    json_t *infer_fingerprint; /* that every replica must have, or NULL */
    json_t *opened;            /* the daemon's last such reply */
    int64_t epoch, position;   /* of the next batch to hand out */
    delivery_t *delivery;
    int64_t received, credit; /* bundles, since the last open */
    double waited, reported;  /* seconds, for those bundles */
};

/* An option, else an environment variable, else nothing. */
static int default_from_environment(json_t *options, const char *name, const char *variable,
                                    struct error *err) {
    const char *value = getenv(variable);
    if (json_object_get(options, name) || !value || !*value) return 0;
    return json_object_set_new(options, name, json_string(value)) < 0
               ? error_set(err, -EINVAL, "%s is not a number", variable)
               : 0;
}

static int resolve_ranks(json_t *options, struct error *err) {
    static const struct option_spec table[] = {{"shard", 0, .type = OPTION_BOOL}, {0}};
    const char *split = wire_text(options, "split");
    bool shard = false;
    struct option_reading reading = {"option", options, .partial = true};
    int rc = options_read(&reading, &(struct option_group){table, &shard}, 1, err);
    json_decref(reading.resolved);
    TRY(rc);
    if (json_object_del(options, "shard") < 0)
        shard = !*split || strcmp(split, "train") == 0 || json_object_get(options, "rank") ||
                json_object_get(options, "world_size");
    if (!shard) {
        json_object_del(options, "rank");
        json_object_del(options, "world_size");
        return 0;
    }
    if (strcmp(wire_text(options, "world_size"), "1") == 0) return 0;
    TRY(default_from_environment(options, "rank", "RANK", err));
    TRY(default_from_environment(options, "world_size", "WORLD_SIZE", err));
    const char *world_size = wire_text(options, "world_size");
    if (*world_size && strcmp(world_size, "1") != 0 && !json_object_get(options, "rank"))
        return error_set(
            err, -EINVAL,
            "world_size is %s but there is no rank; set the option rank or the variable RANK",
            world_size);
    return 0;
}

static json_t *credit_fields(const feeder_stream_t *stream) {
    return json_pack("{sIsf}", "credit", (json_int_t)stream->credit, "waited", stream->waited);
}

static int await(feeder_stream_t *stream, const char *type, struct reply *reply,
                 struct error *err) {
    json_t *reminder = credit_fields(stream);
    int rc = link_receive(&stream->link, "credit", reminder, reply, err);
    json_decref(reminder);
    TRY(rc);
    if (strcmp(wire_text(reply->header, "type"), type) == 0) return 0;
    reply_free(reply);
    return error_set(err, -EPROTO, "the daemon sent something other than '%s'", type);
}

static int try_open(feeder_stream_t *stream, json_t *state, struct error *err) {
    struct link *link = &stream->link;
    stream->received = 0;
    stream->waited = stream->reported = 0;
    link->bundle_size = 0;
    stream->credit = FIRST_CREDIT;
    TRY(link_dial(link, err));
    TRY(link_send(link, "open",
                  json_pack("{sOsO*sO*sOsO*si}", "dataset", stream->dataset, "fingerprint",
                            link->fingerprint, "infer_fingerprint", stream->infer_fingerprint,
                            "options", link->options, "state", state, "credit", FIRST_CREDIT),
                  err));
    struct reply reply;
    TRY(await(stream, "opened", &reply, err));
    json_decref(stream->opened);
    stream->opened = json_incref(reply.header);
    reply_free(&reply);
    link->bundle_size = (size_t)wire_int(stream->opened, "bundle_size");
    state = json_object_get(stream->opened, "state");
    stream->epoch = wire_int(state, "epoch");
    stream->position = wire_int(state, "position");
    if (!link->fingerprint) link->fingerprint = json_incref(json_object_get(state, "fingerprint"));
    return 0;
}

static void hang_up(feeder_stream_t *stream) {
    struct error ignored;
    if (link_connected(&stream->link)) link_send(&stream->link, "close", json_object(), &ignored);
    link_hang_up(&stream->link);
    delivery_release(&stream->delivery);
}

/* Takes over state, which is NULL only at the first open. A stream that is under way waits for
 * room as long as it would for the daemon. */
static int open_at(feeder_stream_t *stream, json_t *state, struct error *err) {
    if (stream->opened && !state) return error_memory(err);
    hang_up(stream);
    double patience = (double)(stream->opened ? stream->link.timeout_ms : BUSY_PATIENCE_MS) / 1000,
           since = clock_seconds();
    int rc = try_open(stream, state, err);
    for (unsigned tries = 0;
         rc == -EAGAIN || rc == -ECONNRESET ||
         ((rc == -EBUSY || rc == -EEXIST) && clock_seconds() - since < patience);
         tries++) {
        if (rc == -EAGAIN) since = clock_seconds();
        if (!(rc = link_pause(tries, err))) rc = try_open(stream, state, err);
    }
    if (rc < 0) link_hang_up(&stream->link);
    json_decref(state);
    return rc;
}

static json_t *state_at(const feeder_stream_t *stream, int64_t epoch, int64_t position) {
    json_t *state = json_copy(json_object_get(stream->opened, "state"));
    if (json_object_update_new(state, json_pack("{sIsI}", "epoch", (json_int_t)epoch, "position",
                                                (json_int_t)position)) == 0)
        return state;
    json_decref(state);
    return NULL;
}

/* -ECONNRESET if the daemon has forgotten the stream, or a bundle has gone missing. */
static int receive(feeder_stream_t *stream, struct error *err) {
    int64_t window = wire_int(stream->opened, "window");
    if ((stream->credit - stream->received <= (window + 1) / 2 ||
         (stream->waited - stream->reported) * 1000 > REPORT_MS) &&
        stream->credit < stream->received + window) {
        stream->reported = stream->waited;
        stream->credit = stream->received + window;
        TRY(link_send(&stream->link, "credit", credit_fields(stream), err));
    }
    struct reply reply;
    double start = clock_seconds();
    TRY(await(stream, "data", &reply, err));
    stream->waited += clock_seconds() - start;
    stream->received++;
    bool in_place = wire_int(reply.header, "epoch") == stream->epoch &&
                    wire_int(reply.header, "position") == stream->position;
    int rc = in_place ? delivery_new(&stream->delivery, json_object_get(stream->opened, "columns"),
                                     &reply, err)
                      : error_set(err, -ECONNRESET, "a bundle went missing");
    reply_free(&reply);
    return rc;
}

static int fetch(feeder_stream_t *stream, struct error *err) {
    delivery_release(&stream->delivery);
    for (;;) {
        if (!link_connected(&stream->link))
            TRY(open_at(stream, state_at(stream, stream->epoch, stream->position), err));
        int rc = receive(stream, err);
        if (rc < 0 && rc != -EINTR) hang_up(stream);
        if (rc != -ECONNRESET) return rc;
    }
}

int feeder_next(feeder_stream_t *stream, feeder_batch_t **batch, struct feeder_error *error) {
    while (!(*batch = delivery_next(stream->delivery))) {
        struct error err;
        TRY(link_result(fetch(stream, &err), &err, error));
    }
    struct feeder_attribute rows;
    feeder_batch_attribute(*batch, "global_valid", &rows);
    stream->position += rows.number;
    if (delivery_ended_epoch(stream->delivery)) stream->epoch++, stream->position = 0;
    return 0;
}

/* Every rank takes the fingerprints of the first replica that answers, and then goes to its own. */
static int choose_replica(feeder_stream_t *stream, struct error *err) {
    struct link *link = &stream->link;
    json_t *answer;
    int64_t rank = 0;
    if (replicas_count(&link->replicas) == 1) return 0;
    bool infers = strcmp(wire_text(link->options, "split"), "infer") == 0;
    if (infers || !link->fingerprint) {
        TRY(link_dial(link, err));
        TRY(link_ask(
            link, "info",
            json_pack("{sOsO*}", "dataset", stream->dataset, "fingerprint", link->fingerprint),
            &answer, err));
        json_t *info = json_object_get(answer, "info");
        if (!link->fingerprint)
            link->fingerprint = json_incref(json_object_get(info, "fingerprint"));
        if (infers)
            stream->infer_fingerprint = json_incref(json_object_get(info, "infer_fingerprint"));
        json_decref(answer);
    }
    number_parse_int(span_of(wire_text(link->options, "rank")), &rank);
    return replicas_spread(&link->replicas, (size_t)MAX(rank, 0), err);
}

/* Each rank asks once it is open itself, so of two that disagree at least one finds out. */
static int check_job_elsewhere(const feeder_stream_t *stream, struct error *err) {
    const struct link *link = &stream->link;
    if (!json_object_get(link->options, "job")) return 0;
    json_t *fields = json_pack("{sOsOsO}", "dataset", stream->dataset, "fingerprint",
                               link->fingerprint, "options", link->options);
    int rc = 0;
    for (size_t i = 0; rc != -EEXIST && rc != -EINTR && i < replicas_count(&link->replicas); i++)
        if (i != link->replicas.at)
            rc =
                link_ask_aside(link, json_string_value(json_array_get(link->replicas.endpoints, i)),
                               "check", fields, err);
    json_decref(fields);
    return rc == -EEXIST || rc == -EINTR ? rc : 0;
}

int feeder_open(feeder_stream_t **out, const char *dataset, const char *const *options,
                struct feeder_error *error) {
    struct error err;
    feeder_stream_t *stream = calloc(1, sizeof *stream);
    int rc = stream ? link_init(&stream->link, options, &err) : error_memory(&err);
    if (!rc && !(stream->dataset = json_string(dataset)))
        rc = error_set(&err, -EINVAL, "the dataset's name must be UTF-8 text");
    if (!rc) rc = resolve_ranks(stream->link.options, &err);
    if (!rc) rc = choose_replica(stream, &err);
    if (!rc) rc = open_at(stream, NULL, &err);
    if (!rc) rc = check_job_elsewhere(stream, &err);
    if (rc < 0) feeder_close(&stream);
    *out = stream;
    return link_result(rc, &err, error);
}

void feeder_close(feeder_stream_t **handle) {
    feeder_stream_t *stream = *handle;
    if (!stream) return;
    hang_up(stream);
    link_free(&stream->link);
    json_decref(stream->dataset);
    json_decref(stream->infer_fingerprint);
    json_decref(stream->opened);
    free(stream);
    *handle = NULL;
}

uint64_t feeder_steps(const feeder_stream_t *stream) {
    return (uint64_t)wire_int(stream->opened, "steps");
}

uint64_t feeder_num_samples(const feeder_stream_t *stream) {
    return (uint64_t)wire_int(stream->opened, "samples");
}

uint64_t feeder_epoch(const feeder_stream_t *stream) {
    return (uint64_t)stream->epoch;
}

int64_t feeder_info_number(const feeder_stream_t *stream, const char *name) {
    const json_t *value = json_object_get(json_object_get(stream->opened, "info"), name);
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

int feeder_set_epoch(feeder_stream_t *stream, uint64_t epoch, struct feeder_error *error) {
    struct error err;
    if (epoch == feeder_epoch(stream)) return 0;
    return link_result(open_at(stream, state_at(stream, (int64_t)epoch, 0), &err), &err, error);
}

int feeder_state(const feeder_stream_t *stream, char **json, struct feeder_error *error) {
    struct error err;
    json_t *state = state_at(stream, stream->epoch, stream->position);
    int rc = link_dump(state, json, &err);
    json_decref(state);
    return link_result(rc, &err, error);
}

int feeder_load_state(feeder_stream_t *stream, const char *json, struct feeder_error *error) {
    struct error err;
    json_error_t fault;
    json_t *state = json_loads(json, 0, &fault);
    int rc = state ? open_at(stream, state, &err)
                   : error_set(&err, -EINVAL, "the state is not JSON: %s", fault.text);
    return link_result(rc, &err, error);
}
