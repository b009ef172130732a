#include "kinds/common/overlap.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/temporary.h"

enum { GROUP = 1024 };

/* In an open-addressed table. A slot without a hash is free. */
struct tally {
    uint64_t hash, uncounted;
};

int overlap_add(struct overlap *overlap, const struct index_job *job, enum split split,
                const uint64_t *hashes, size_t count, struct error *err) {
    if (split != SPLIT_TRAIN)
        return array_append(&overlap->held_out, hashes, count * sizeof *hashes, err);
    if (!overlap->train) overlap->train = temporary_scratch(job->scratch_folder);
    return overlap->train && fwrite(hashes, sizeof *hashes, count, overlap->train) == count
               ? 0
               : temporary_scratch_failed(err);
}

static size_t home_of(uint64_t hash, size_t slots) {
    return (size_t)((__uint128_t)hash * slots >> 64);
}

static struct tally *slot_of(struct tally *table, size_t slots, uint64_t hash) {
    size_t at = home_of(hash, slots);
    while (table[at].hash && table[at].hash != (hash | 1)) at = at + 1 < slots ? at + 1 : 0;
    return &table[at];
}

int overlap_count(struct overlap *overlap, uint64_t *count, struct error *err) {
    const uint64_t *held_out = overlap->held_out.data;
    size_t rows = overlap->held_out.size / sizeof *held_out, slots = rows + rows / 2 + 1;
    *count = 0;
    if (!rows || !overlap->train) return 0;
    if (fseek(overlap->train, 0, SEEK_SET) < 0) return temporary_scratch_failed(err);
    struct tally *table = array_zeroed(slots, sizeof *table);
    if (!table) return error_memory(err);
    for (size_t i = 0; i < rows; i++) {
        struct tally *slot = slot_of(table, slots, held_out[i]);
        *slot = (struct tally){held_out[i] | 1, slot->uncounted + 1};
    }
    uint64_t hashes[GROUP];
    for (size_t got; (got = fread(hashes, sizeof *hashes, GROUP, overlap->train));) {
        for (size_t i = 0; i < got; i++) __builtin_prefetch(&table[home_of(hashes[i], slots)]);
        for (size_t i = 0; i < got; i++) {
            struct tally *slot = slot_of(table, slots, hashes[i]);
            *count += slot->uncounted;
            slot->uncounted = 0;
        }
    }
    free(table);
    return ferror(overlap->train) ? temporary_scratch_failed(err) : 0;
}

void overlap_free(struct overlap *overlap) {
    if (overlap->train) fclose(overlap->train);
    array_free(&overlap->held_out);
}

void overlap_warn(const struct index_job *job, uint64_t count) {
    if (count)
        report_note(job->report, LOG_WARNING,
                    "%" PRIu64 " rows of valid_path or test_path are also in train, so scores on "
                    "them will look too good",
                    count);
}
