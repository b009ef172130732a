#include "kinds/common/overlap.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/temporary.h"

enum { GROUP = 1024 }; /* hashes that are read from the scratch file at a time */

struct entry {
    uint64_t hash;      /* with its lowest bit set, so that 0 can mean a free entry */
    uint64_t uncounted; /* the held-out rows with this hash that train has not matched yet */
};

/* An open-addressed table of the held-out hashes. */
struct table {
    struct entry *entries;
    size_t size;
};

int overlap_add(struct overlap *overlap, const struct index_job *job, enum split split,
                const uint64_t *hashes, size_t count, struct error *err) {
    if (split != SPLIT_TRAIN)
        return array_append(&overlap->held_out, hashes, count * sizeof *hashes, err);
    if (!overlap->train) overlap->train = temporary_scratch(job->scratch_folder);
    if (!overlap->train || fwrite(hashes, sizeof *hashes, count, overlap->train) != count)
        return temporary_scratch_failed(err);
    return 0;
}

/* Where the search for a hash starts. */
static size_t home_of(const struct table *table, uint64_t hash) {
    return (size_t)((__uint128_t)hash * table->size >> 64);
}

/* The entry that has the hash, or the free one where it would go. */
static struct entry *entry_of(const struct table *table, uint64_t hash) {
    size_t at = home_of(table, hash);
    while (table->entries[at].hash && table->entries[at].hash != (hash | 1))
        at = at + 1 < table->size ? at + 1 : 0;
    return &table->entries[at];
}

static uint64_t count_matches(const struct table *table, FILE *train) {
    uint64_t matches = 0;
    for (;;) {
        uint64_t hashes[GROUP];
        size_t count = fread(hashes, sizeof *hashes, GROUP, train);
        if (count == 0) return matches;
        for (size_t i = 0; i < count; i++)
            __builtin_prefetch(&table->entries[home_of(table, hashes[i])]);
        for (size_t i = 0; i < count; i++) {
            struct entry *entry = entry_of(table, hashes[i]);
            matches += entry->uncounted;
            entry->uncounted = 0;
        }
    }
}

int overlap_count(struct overlap *overlap, uint64_t *count, struct error *err) {
    const uint64_t *held_out = overlap->held_out.data;
    size_t rows = overlap->held_out.size / sizeof *held_out;
    *count = 0;
    if (!rows || !overlap->train) return 0;
    if (fseek(overlap->train, 0, SEEK_SET) < 0) return temporary_scratch_failed(err);

    struct table table = {.size = rows + rows / 2 + 1};
    table.entries = array_zeroed(table.size, sizeof *table.entries);
    if (!table.entries) return error_memory(err);
    for (size_t i = 0; i < rows; i++) {
        struct entry *entry = entry_of(&table, held_out[i]);
        entry->hash = held_out[i] | 1;
        entry->uncounted++;
    }
    *count = count_matches(&table, overlap->train);
    free(table.entries);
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
