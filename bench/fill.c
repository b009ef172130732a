/* fill INDEX fill|ring|gather THREADS SECONDS [option=value ...]
 *
 * Prints the rows a second that are made from an index, with no consumer after them. "fill" makes
 * the batches of a stream with those options, as the daemon's workers do, but each thread
 * writes them all to one place, which stays in its core's cache. "ring" writes them one after
 * another to as much memory as a stream's ring has.
 *
 * "gather" is the yardstick for pointwise interactions with 4 negatives. It only reads a pair for
 * each row, and the pair set for four rows in five, at places that cost next to nothing to choose,
 * and writes the same columns. */
#include <assert.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "batch/bundle.h"
#include "batch/room.h"
#include "kinds/interactions/interactions.h"
#include "sample/draw.h"

enum { FIRST_OPTION = 5 }; /* in argv */
enum { RING_BYTES = 8 << 20 };
enum { NEGATIVES = 4, PROBES = SAMPLE_BLOCK * NEGATIVES / (NEGATIVES + 1) };

struct trial {
    struct plan plan;
    void (*make)(struct bundle *bundle, const struct plan *plan);
    size_t bytes_per_thread; /* that the batches are spread over, or 0 for one batch */
    double end;
    atomic_ulong rows;
};

/* A quadratic sequence, which takes two additions and leaves the processor no stride to follow. */
struct walk {
    uint64_t at, step;
};

static inline uint64_t next_below(struct walk *walk, uint64_t bound) {
    walk->step += DRAW_STEP;
    walk->at += walk->step;
    return (walk->at >> 32) * bound >> 32;
}

static void gather(struct bundle *bundle, const struct plan *plan) {
    const struct interactions_plan *stream = plan->parts[0].kind_plan.context;
    const struct pair *pairs = stream->pairs;
    const uint32_t *table = stream->sets->table;
    uint64_t pair_count = stream->sets->offsets[stream->sets->rows];
    uint64_t words = pairset_table_size(stream->sets) / sizeof *table;
    struct walk walk = {0, draw_word(bundle->start.epoch, bundle->start.position)};
    size_t batch_size = plan->layout.rows;
    assert(batch_size % SAMPLE_BLOCK == 0);
    uint32_t *users = (uint32_t *)bundle->data;
    uint32_t *items = users + batch_size;
    uint32_t *labels = items + batch_size;
    for (size_t row = 0; row < batch_size; row += SAMPLE_BLOCK) {
        uint64_t indexes[SAMPLE_BLOCK];
        for (size_t i = 0; i < SAMPLE_BLOCK; i++)
            __builtin_prefetch(pairs + (indexes[i] = next_below(&walk, pair_count)));
        for (size_t i = 0; i < SAMPLE_BLOCK; i++) {
            users[row + i] = pairs[indexes[i]].row;
            items[row + i] = pairs[indexes[i]].column;
        }
        for (size_t i = 0; i < PROBES; i++)
            __builtin_prefetch(table + (indexes[i] = next_below(&walk, words)));
        for (size_t i = 0; i < PROBES; i++) labels[row + i] = table[indexes[i]];
    }
}

static int work(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    (void)worker;
    (void)end;
    struct trial *trial = context;
    size_t data_size =
        room_with_margin(&trial->plan, room_measure(&trial->plan, (struct cursor){0}));
    size_t places = MAX(trial->bytes_per_thread / data_size, 1);
    size_t scratch_size = bundle_scratch_size(&trial->plan, 1);
    char *memory = aligned_alloc(64, scratch_size + places * data_size);
    if (!memory) return error_memory(err);
    struct bundle bundle = {.count = 1, .capacity = data_size, .scratch = memory};
    uint64_t batch_size = trial->plan.layout.rows;
    uint64_t whole_steps = trial->plan.samples / batch_size;
    uint64_t first_epoch = begin << 32; /* each thread has epochs of its own */
    for (uint64_t step = 0; clock_seconds() < trial->end; step++) {
        bundle.start = (struct cursor){.epoch = first_epoch + step / whole_steps,
                                       .position = step % whole_steps * batch_size};
        bundle.data = memory + scratch_size + step % places * data_size;
        trial->make(&bundle, &trial->plan);
        assert(bundle.overflow == 0);
        trial->rows += batch_size;
    }
    free(memory);
    return 0;
}

static int measure(struct trial *trial, const char *path, json_t *options, size_t threads,
                   double seconds, struct error *err) {
    struct version *version;
    TRY(version_open(&version, "data", path, err));
    TRY(plan_init(&trial->plan, version, options, err));
    TRY(plan_prepare(&trial->plan, err));
    trial->end = clock_seconds() + seconds / 4; /* to bring the pages in */
    TRY(parallel_for(threads, threads, 1, work, trial, err));
    double start = clock_seconds();
    trial->end = start + seconds;
    trial->rows = 0;
    TRY(parallel_for(threads, threads, 1, work, trial, err));
    printf("%.0f\n", (double)trial->rows / (clock_seconds() - start));
    return 0;
}

int main(int argc, char **argv) {
    if (argc < FIRST_OPTION) return 2;
    json_t *options = json_object();
    for (int i = FIRST_OPTION; i < argc; i++) {
        char *value = argv[i];
        const char *name = strsep(&value, "=");
        json_object_set_new(options, name, json_string(value));
    }
    static struct trial trial;
    trial.make = strcmp(argv[2], "gather") == 0 ? gather : bundle_fill;
    kernels_choose();

    size_t threads = strtoul(argv[3], NULL, 10);
    if (strcmp(argv[2], "ring") == 0) trial.bytes_per_thread = RING_BYTES / threads;
    struct error err;
    if (measure(&trial, argv[1], options, threads, strtod(argv[4], NULL), &err) == 0) return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
