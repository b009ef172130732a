/* Reads one epoch of an interactions dataset, and prints its counts and the state after it.
 * cc count.c $(pkg-config --cflags --libs feeder) -o count && ./count DATASET */
#include <feeder.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static int count_epoch(feeder_stream_t *stream, struct feeder_error *error) {
    long samples = 0, positives = 0;
    for (uint64_t epoch = feeder_epoch(stream); feeder_epoch(stream) == epoch;) {
        feeder_batch_t *batch;
        if (feeder_next(stream, &batch, error) < 0) return -1;
        const struct feeder_column *valid = feeder_batch_column(batch, "valid");
        const float *labels = (const float *)feeder_batch_column(batch, "label")->data;
        for (size_t row = 0; row < valid->shape[0]; row++) {
            samples += ((const uint8_t *)valid->data)[row];
            positives += labels[row] == 1;
        }
        feeder_batch_release(&batch);
    }
    char *state;
    if (feeder_state(stream, &state, error) < 0) return -1;
    printf("%ld samples, %ld positive\n%s\n", samples, positives, state);
    free(state);
    return 0;
}

int main(int argc, char **argv) {
    const char *options[] = {"batch_size=256", "seed=1", "negatives=4", NULL};
    struct feeder_error error;
    feeder_stream_t *stream;
    int rc = feeder_open(&stream, argc > 1 ? argv[1] : "movielens", options, &error);
    if (rc == 0) rc = count_epoch(stream, &error);
    if (rc < 0) fprintf(stderr, "%s\n", error.message);
    feeder_close(&stream);
    return rc < 0;
}
