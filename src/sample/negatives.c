#include "sample/negatives.h"

#include <string.h>
#include <sys/param.h>

#include "sample/draw.h"
#include "sample/kernels.h"
#include "sample/permutation.h"

/* After this many misses a sample is drawn by rank among the absent columns, which costs a binary
 * search and cannot miss. Both ways have the same distribution, so their mixture has. */
enum { ATTEMPTS = 8 };

static void propose(const struct pairset *set, const struct weights *weights, uint64_t key,
                    const uint64_t *samples, size_t count, uint32_t *columns) {
    if (weights)
        weights_draw(weights, key, samples, count, columns);
    else
        kernels->draw(key, samples, count, set->columns, columns);
}

static uint32_t draw_absent(const struct pairset *set, const struct weights *weights, uint64_t key,
                            uint32_t row, uint64_t sample) {
    if (weights)
        return weights_absent(weights, set, row,
                              draw_below_wide(key, sample, weights->lacked[row]));
    return pairset_absent(set, row,
                          draw_below(key, sample, set->columns - pairset_row_size(set, row)));
}

void negatives_draw(const struct pairset *set, const struct weights *weights, uint64_t key,
                    const uint32_t *rows, const uint64_t *samples, size_t count,
                    uint32_t *columns) {
    uint32_t places[SAMPLE_BLOCK], retry_rows[SAMPLE_BLOCK], drawn[SAMPLE_BLOCK];
    uint64_t retry_samples[SAMPLE_BLOCK];
    bool found[SAMPLE_BLOCK];
    size_t missed = 0;
    propose(set, weights, draw_key(key, 0), samples, count, columns);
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
        propose(set, weights, draw_key(key, attempt), retry_samples, retried, drawn);
        pairset_probe(set, retry_rows, drawn, retried, found);
        missed = 0;
        for (size_t i = 0; i < retried; i++) {
            columns[places[i]] = drawn[i];
            places[missed] = places[i];
            missed += found[i];
        }
    }
    for (const uint32_t *at = places; at < places + missed; at++)
        columns[*at] = draw_absent(set, weights, draw_key(key, ATTEMPTS), rows[*at], samples[*at]);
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

/* Ascending columns that the first set leaves, but that may not be drawn either. */
struct barred {
    const uint32_t *at, *end;
};

/* weights_absent, with the barred columns taken out too. It uses up the lists. */
static uint32_t find_unbarred(const struct pairset *set, const struct weights *weights,
                              uint32_t row, struct barred *lists, size_t list_count,
                              uint64_t point) {
    for (;;) {
        uint32_t column = weights_absent(weights, set, row, point);
        uint64_t passed = 0;
        for (struct barred *list = lists; list < lists + list_count; list++)
            while (list->at < list->end && *list->at <= column)
                passed += weights_of(weights, *list->at++);
        if (!passed) return column;
        point += passed;
    }
}

size_t negatives_distinct_weighted(const struct pairset *sets, size_t set_count,
                                   const struct weights *weights, uint64_t key, uint32_t row,
                                   size_t wanted, uint32_t *columns) {
    struct barred held[NEGATIVES_SETS], lists[NEGATIVES_SETS];
    uint64_t left = weights->lacked[row];
    for (size_t s = 1; s < set_count; s++) {
        held[s] = (struct barred){sets[s].members + sets[s].offsets[row],
                                  sets[s].members + sets[s].offsets[row + 1]};
        for (const uint32_t *at = held[s].at; at < held[s].end; at++)
            left -= weights_of(weights, *at);
    }
    size_t kept = 0;
    for (; kept < wanted && left; kept++) {
        held[0] = (struct barred){columns, columns + kept};
        memcpy(lists, held, set_count * sizeof *lists);
        uint32_t column =
            find_unbarred(sets, weights, row, lists, set_count, draw_below_wide(key, kept, left));
        size_t place = (size_t)(lists->at - columns);
        memmove(columns + place + 1, columns + place, (kept - place) * sizeof *columns);
        columns[place] = column;
        left -= weights_of(weights, column);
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
