/* bench: measures how fast one stream reaches a C consumer that does nothing with the batches. */
#include <string.h>

#include "base/clock.h"
#include "ctl/command.h"

struct totals {
    double batches, samples, bytes, seconds;
    const char *transport;
};

/* Padding rows come last, so the real rows end at the first false in the column "valid". */
static size_t count_real_rows(const feeder_batch_t *batch) {
    const struct feeder_column *valid = feeder_batch_column(batch, "valid");
    const char *flags = valid->data;
    const char *first_padding = memchr(flags, 0, valid->size);
    return first_padding ? (size_t)(first_padding - flags) : valid->size;
}

static void add_batch(struct totals *totals, const feeder_batch_t *batch) {
    totals->batches++;
    totals->samples += (double)count_real_rows(batch);
    const struct feeder_column *column;
    for (size_t i = 0; (column = feeder_batch_column_at(batch, i)); i++)
        totals->bytes += (double)column->size;
}

static int measure(feeder_stream_t *stream, double seconds, struct totals *totals,
                   struct error *err) {
    double start = clock_seconds();
    while (totals->seconds < seconds) {
        struct feeder_error failure;
        feeder_batch_t *batch;
        if (feeder_next(stream, &batch, &failure) < 0) return command_failed(&failure, err);
        add_batch(totals, batch);
        feeder_batch_release(&batch);
        totals->seconds = clock_seconds() - start;
    }
    totals->transport = feeder_transport(stream);
    return 0;
}

static int print_rates(const struct totals *totals, bool as_json, struct error *err) {
    double samples_per_second = totals->samples / totals->seconds;
    double batches_per_second = totals->batches / totals->seconds;
    double bytes_per_second = totals->bytes / totals->seconds;
    if (as_json) {
        json_t *rates =
            json_pack("{sf sf sf sf ss}", "seconds", totals->seconds, "samples_per_second",
                      samples_per_second, "batches_per_second", batches_per_second,
                      "bytes_per_second", bytes_per_second, "transport", totals->transport);
        return command_print_json(rates, err);
    }
    printf("%.2f M samples/s, %.0f batches/s, %.0f MB/s, over %.1f s, by %s\n",
           samples_per_second / 1e6, batches_per_second, bytes_per_second / 1e6, totals->seconds,
           totals->transport);
    return 0;
}

int command_bench(const struct invocation *call, struct error *err) {
    static const struct option_spec seconds_option = {
        .name = "seconds", .type = OPTION_DURATION, .initial = "3", .min = 1, .max = INT64_MAX};
    int64_t duration_ms = 0;
    TRY(command_read_option(call, seconds_option, &duration_ms, err));

    struct feeder_error failure;
    feeder_stream_t *stream;
    if (feeder_open(&stream, call->dataset, call->options, &failure) < 0)
        return command_failed(&failure, err);
    struct totals totals = {0};
    int rc = measure(stream, (double)duration_ms / 1000, &totals, err);
    feeder_close(&stream);
    if (rc < 0) return rc;
    return print_rates(&totals, call->json, err);
}
