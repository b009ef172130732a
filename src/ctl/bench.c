/* bench: measures how fast one stream reaches a C consumer that does nothing with it. */
#include <string.h>

#include "base/clock.h"
#include "base/options.h"
#include "ctl/command.h"

struct tally {
    double batches, samples, bytes, seconds;
};

static void count(struct tally *tally, const feeder_batch_t *batch) {
    const struct feeder_column *column = feeder_batch_column(batch, "valid");
    const char *padding = memchr(column->data, 0, column->size); /* padding rows come last */
    tally->batches++;
    tally->samples +=
        (double)(padding ? (size_t)(padding - (const char *)column->data) : column->size);
    for (size_t i = 0; (column = feeder_batch_column_at(batch, i)); i++)
        tally->bytes += (double)column->size;
}

static int measure(feeder_stream_t *stream, double seconds, struct tally *tally,
                   struct feeder_error *failure) {
    double start = clock_seconds();
    while (tally->seconds < seconds) {
        feeder_batch_t *batch;
        TRY(feeder_next(stream, &batch, failure));
        count(tally, batch);
        feeder_batch_release(&batch);
        tally->seconds = clock_seconds() - start;
    }
    return 0;
}

int command_bench(const struct invocation *call, struct error *err) {
    static const struct option_spec table[] = {
        {"seconds", 0, OPTION_DURATION, "3", .min = 1, .max = INT64_MAX}, {0}};
    int64_t duration_ms = 0;
    struct option_reading reading = {.noun = "option", .given = call->own};
    int rc = options_read(&reading, &(struct option_group){table, &duration_ms}, 1, err);
    json_decref(reading.resolved);
    TRY(rc);
    struct feeder_error failure;
    struct tally t = {0};
    feeder_stream_t *stream;
    rc = feeder_open(&stream, call->dataset, call->options, &failure);
    if (!rc) rc = measure(stream, (double)duration_ms / 1000, &t, &failure);
    feeder_close(&stream);
    if (rc < 0) return command_failed(&failure, err);
    if (call->json)
        return command_print_json(json_pack("{sfsfsfsf}", "seconds", t.seconds,
                                            "samples_per_second", t.samples / t.seconds,
                                            "batches_per_second", t.batches / t.seconds,
                                            "bytes_per_second", t.bytes / t.seconds),
                                  err);
    printf("%.2f M samples/s, %.0f batches/s, %.0f MB/s, over %.1f s\n",
           t.samples / t.seconds / 1e6, t.batches / t.seconds, t.bytes / t.seconds / 1e6,
           t.seconds);
    return 0;
}
