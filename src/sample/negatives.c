#include "sample/negatives.h"

#include <string.h>
#include <sys/param.h>

#include "sample/draw.h"
#include "sample/kernels.h"
#include "sample/permutation.h"

/* After this many misses a sample is drawn by rank among the absent columns, which costs a binary
 * search and cannot miss. Both ways are uniform, so their mixture is. */
enum { ATTEMPTS = 8 };

void negatives_draw(const struct pairset *set, uint64_t key, const uint32_t *rows,
                    const uint64_t *samples, size_t count, uint32_t *columns) {
    uint32_t places[SAMPLE_BLOCK], retry_rows[SAMPLE_BLOCK], drawn[SAMPLE_BLOCK];
    uint64_t retry_samples[SAMPLE_BLOCK];
    bool found[SAMPLE_BLOCK];
    size_t missed = 0;
    kernels->draw(draw_key(key, 0), samples, count, set->columns, columns);
    pairset_probe(set, rows, columns, count, found);
    for (uint32_t i = 0; i < count; i++) {
        places[missed] = i;
        missed += found[i];
    }
    for (uint64_t attempt = 1; attempt < ATTEMPTS && missed; attempt++) {
        size_t retried = missed;
        for (size_t i = 0; i < retried; i++) {
            retry_rows[i] = rows[places[i]];
            retry_samples[i] = samples[places[i]];
        }
        kernels->draw(draw_key(key, attempt), retry_samples, retried, set->columns, drawn);
        pairset_probe(set, retry_rows, drawn, retried, found);
        missed = 0;
        for (size_t i = 0; i < retried; i++) {
            columns[places[i]] = drawn[i];
            places[missed] = places[i];
            missed += found[i];
        }
    }
    for (size_t i = 0; i < missed; i++) {
        uint32_t at = places[i], absent = set->columns - pairset_row_size(set, rows[at]);
        columns[at] =
            pairset_absent(set, rows[at], draw_below(draw_key(key, ATTEMPTS), samples[at], absent));
    }
}

size_t negatives_distinct(const struct pairset *sets, size_t set_count, uint64_t key, uint32_t row,
                          size_t wanted, uint32_t *columns) {
    /* Walk a shuffle of the columns that the first set leaves, and pass over those of the others.
     */
    struct permutation shuffle;
    permutation_init(&shuffle, key, sets->columns - pairset_row_size(sets, row));
    size_t kept = 0;
    for (uint64_t position = 0; kept < wanted && position < shuffle.size;) {
        uint64_t ranks[SAMPLE_BLOCK], count = shuffle.size - position;
        if (count > wanted - kept) count = wanted - kept;
        if (count > SAMPLE_BLOCK) count = SAMPLE_BLOCK;
        permutation_range(&shuffle, position, count, ranks);
        position += count;
        for (size_t i = 0; i < count; i++) {
            uint32_t column = pairset_absent(sets, row, (uint32_t)ranks[i]);
            bool held = false;
            for (size_t s = 1; s < set_count; s++) held |= pairset_has(&sets[s], row, column);
            if (!held) columns[kept++] = column;
        }
    }
    return kept;
}

static uint64_t counter_of(uint64_t sample, uint64_t draw) {
    return sample << 32 | draw;
}

void negatives_any(uint64_t key, uint32_t bound, const uint64_t *samples, size_t count, size_t each,
                   uint32_t *columns) {
    uint64_t counters[SAMPLE_BLOCK];
    size_t waiting = 0;
    key = draw_key(key, 0);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0, step; j < each; j += step) {
            uint64_t first = counter_of(samples[i], j);
            step = MIN(each - j, SAMPLE_BLOCK - waiting);
            for (size_t k = 0; k < step; k++) counters[waiting + k] = first + k;
            if ((waiting += step) < SAMPLE_BLOCK) continue;
            kernels->draw(key, counters, waiting, bound, columns);
            columns += waiting;
            waiting = 0;
        }
    }
    if (waiting) kernels->draw(key, counters, waiting, bound, columns);
}

bool negatives_mend(const struct pairset *set, uint32_t row, uint64_t key, uint64_t sample,
                    size_t each, uint32_t *columns) {
    uint32_t absent = set->columns - pairset_row_size(set, row);
    for (size_t first = 0; absent && first < each; first += SAMPLE_BLOCK) {
        bool found[SAMPLE_BLOCK], *end = found + MIN(each - first, SAMPLE_BLOCK);
        pairset_probe_row(set, row, columns + first, (size_t)(end - found), found);
        for (bool *hit = found; (hit = memchr(hit, true, (size_t)(end - hit))); hit++) {
            size_t j = first + (size_t)(hit - found);
            uint32_t rank = draw_below(draw_key(key, 1), counter_of(sample, j), absent);
            columns[j] = pairset_absent(set, row, rank);
        }
    }
    return absent;
}
