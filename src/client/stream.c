/* stream: the stream functions of feeder.h. A stream keeps the trainer's place in the data, and
 * hands out the batches of one bundle after another. The user owns it, and one thread at a time may
 * use it. */
#include <assert.h>
#include <stdlib.h>

#include "client/feed.h"
#include "client/pins.h"
#include "client/results.h"

struct feeder_stream {
    struct feed feed;
    struct cursor cursor;      /* of the next batch to hand out */
    received_bundle_t *bundle; /* whose next batch, if it has one, is at the cursor; or NULL */
    pin_t *pin;
};

static json_t *info_of(const feeder_stream_t *stream) {
    return json_object_get(stream->feed.opened, "info");
}

/* Call it after the feed has been opened at another place, where a mixture may have other parts. */
static int move_to_opened(feeder_stream_t *stream, struct error *err) {
    const struct feed *feed = &stream->feed;
    received_bundle_release(&stream->bundle);
    stream->cursor = feed_opened_at(feed);
    return pins_set(&stream->pin, feed->link.replicas.name, json_string_value(feed->dataset),
                    info_of(stream), err);
}

static int init_stream(feeder_stream_t *stream, const char *dataset, const char *const *options,
                       struct error *err) {
    TRY(feed_init(&stream->feed, dataset, options, err));
    return move_to_opened(stream, err);
}

int feeder_open(feeder_stream_t **out, const char *dataset, const char *const *options,
                struct feeder_error *error) {
    struct error err;
    feeder_stream_t *stream = calloc(1, sizeof *stream);
    int rc = stream ? init_stream(stream, dataset, options, &err) : error_memory(&err);
    if (rc < 0) feeder_close(&stream);
    *out = stream;
    return results_export_error(rc, &err, error);
}

void feeder_close(feeder_stream_t **handle) {
    feeder_stream_t *stream = *handle;
    if (!stream) return;
    pins_remove(&stream->pin);
    received_bundle_release(&stream->bundle);
    feed_free(&stream->feed);
    free(stream);
    *handle = NULL;
}

/* Moves the cursor past the batch that has just been taken from the bundle. */
static void advance_cursor(feeder_stream_t *stream, const feeder_batch_t *batch) {
    if (received_bundle_ended_epoch(stream->bundle)) {
        stream->cursor.epoch++;
        stream->cursor.position = 0;
        return;
    }
    struct feeder_attribute real_rows;
    feeder_batch_attribute(batch, "global_valid", &real_rows);
    stream->cursor.position += real_rows.number;
}

int feeder_next(feeder_stream_t *stream, feeder_batch_t **batch, struct feeder_error *error) {
    *batch = received_bundle_take(stream->bundle);
    if (*batch) {
        feed_keep_alive(&stream->feed);
    } else {
        received_bundle_release(&stream->bundle);
        struct error err;
        int rc = feed_bundle_at(&stream->feed, stream->cursor, &stream->bundle, &err);
        if (rc < 0) return results_export_error(rc, &err, error);
        *batch = received_bundle_take(stream->bundle);
        assert(*batch); /* an empty bundle is refused */
    }
    advance_cursor(stream, *batch);
    return 0;
}

uint64_t feeder_steps(const feeder_stream_t *stream) {
    return (uint64_t)wire_int(stream->feed.opened, "steps");
}

uint64_t feeder_num_samples(const feeder_stream_t *stream) {
    return (uint64_t)wire_int(stream->feed.opened, "samples");
}

const char *feeder_transport(const feeder_stream_t *stream) {
    return json_object_get(stream->feed.opened, "shared_memory") ? "shm" : "socket";
}

uint64_t feeder_epoch(const feeder_stream_t *stream) {
    return (uint64_t)stream->cursor.epoch;
}

int64_t feeder_info_number(const feeder_stream_t *stream, const char *name) {
    const json_t *value = json_object_get(info_of(stream), name);
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

int feeder_stream_info(const feeder_stream_t *stream, char **json, struct feeder_error *error) {
    struct error err;
    return results_export_error(results_export_json(info_of(stream), json, &err), &err, error);
}

int feeder_set_weights(feeder_stream_t *stream, const char *weights, struct feeder_error *error) {
    struct error err;
    int rc = feed_change_weights(&stream->feed, stream->cursor, weights, &err);
    if (rc == 0) rc = move_to_opened(stream, &err);
    return results_export_error(rc, &err, error);
}

int feeder_set_epoch(feeder_stream_t *stream, uint64_t epoch, struct feeder_error *error) {
    if (epoch == feeder_epoch(stream)) return 0;
    struct error err;
    struct cursor start = {.epoch = (int64_t)epoch, .position = 0};
    int rc = feed_seek_cursor(&stream->feed, start, &err);
    if (rc == 0) rc = move_to_opened(stream, &err);
    return results_export_error(rc, &err, error);
}

int feeder_state(const feeder_stream_t *stream, char **json, struct feeder_error *error) {
    struct error err;
    json_t *state = feed_state(&stream->feed, stream->cursor);
    int rc = results_export_json(state, json, &err);
    json_decref(state);
    return results_export_error(rc, &err, error);
}

static int load_state(feeder_stream_t *stream, const char *json, struct error *err) {
    json_error_t syntax;
    json_t *state = json_loads(json, 0, &syntax);
    if (!state) return error_set(err, -EINVAL, "the state is not JSON: %s", syntax.text);
    int rc = feed_seek(&stream->feed, state, err);
    json_decref(state);
    if (rc == 0) rc = move_to_opened(stream, err);
    return rc;
}

int feeder_load_state(feeder_stream_t *stream, const char *json, struct feeder_error *error) {
    struct error err;
    int rc = load_state(stream, json, &err);
    return results_export_error(rc, &err, error);
}
