#include "sample/negatives.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "sample/draw.h"
#include "sample/kernels.h"
#include "sample/permutation.h"

/* negatives_draw uses rejection sampling: it draws among all columns, and again if the row has that
 * column. After this many rejections it draws directly among the absent columns, which costs a
 * binary search. Both methods have the same distribution, so their mixture has too. */
enum { ATTEMPTS = 8 };

static void draw_among_all(const struct pairset *set, const struct weights *weights, uint64_t key,
                           const uint64_t *samples, size_t count, uint32_t *columns) {
    if (weights)
        weights_draw(weights, key, samples, count, columns);
    else
        kernels->draw(key, samples, count, set->columns, columns);
}

static uint32_t absent_count(const struct pairset *set, uint32_t row) {
    return set->columns - pairset_row_size(set, row);
}

static uint32_t draw_among_absent(const struct pairset *set, const struct weights *weights,
                                  uint64_t key, uint32_t row, uint64_t sample) {
    if (weights) {
        uint64_t point = draw_below_wide(key, sample, weights->lacked[row]);
        return weights_absent(weights, set, row, point);
    }
    uint32_t rank = draw_below(key, sample, absent_count(set, row));
    return pairset_absent(set, row, rank);
}

void negatives_draw(const struct pairset *set, const struct weights *weights, uint64_t key,
                    const uint32_t *rows, const uint64_t *samples, size_t count,
                    uint32_t *columns) {
    assert(count <= SAMPLE_BLOCK);
    assert(!weights || weights->columns == set->columns);
    bool found[SAMPLE_BLOCK];
    draw_among_all(set, weights, draw_key(key, 0), samples, count, columns);
    pairset_probe(set, rows, columns, count, found);

    /* The indexes of the samples that need another draw. Rejections are unpredictable, so the list
     * is built without a branch: always write, and advance only to keep the entry. */
    uint32_t rejected[SAMPLE_BLOCK];
    size_t rejected_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        rejected[rejected_count] = i;
        rejected_count += found[i];
    }

    for (uint64_t attempt = 1; attempt < ATTEMPTS && rejected_count; attempt++) {
        uint32_t retry_rows[SAMPLE_BLOCK], retry_columns[SAMPLE_BLOCK];
        uint64_t retry_samples[SAMPLE_BLOCK];
        size_t retries = rejected_count;
        for (size_t i = 0; i < retries; i++) {
            retry_rows[i] = rows[rejected[i]];
            retry_samples[i] = samples[rejected[i]];
        }
        draw_among_all(set, weights, draw_key(key, attempt), retry_samples, retries, retry_columns);
        pairset_probe(set, retry_rows, retry_columns, retries, found);
        rejected_count = 0;
        for (size_t i = 0; i < retries; i++) {
            columns[rejected[i]] = retry_columns[i];
            rejected[rejected_count] = rejected[i];
            rejected_count += found[i];
        }
    }

    for (size_t r = 0; r < rejected_count; r++) {
        uint32_t i = rejected[r];
        columns[i] = draw_among_absent(set, weights, draw_key(key, ATTEMPTS), rows[i], samples[i]);
    }
}

/* Walks a shuffle of the columns absent from the first set, and skips any that another set has. */
size_t negatives_distinct(const struct pairset *sets, size_t set_count,
                          const struct weights *allowed, uint64_t key, uint32_t row, size_t wanted,
                          uint32_t *columns) {
    assert(set_count >= 1);
    struct permutation shuffle;
    permutation_init(&shuffle, key, absent_count(&sets[0], row));
    size_t kept = 0;
    uint64_t position = 0;
    while (kept < wanted && position < shuffle.size) {
        uint64_t ranks[SAMPLE_BLOCK];
        size_t count = MIN(shuffle.size - position, wanted - kept);
        count = MIN(count, SAMPLE_BLOCK);
        permutation_range(&shuffle, position, count, ranks);
        position += count;
        for (size_t i = 0; i < count; i++) {
            uint32_t column = pairset_absent(&sets[0], row, (uint32_t)ranks[i]);
            if (allowed && weights_of(allowed, column) == 0) continue;
            bool in_other_set = false;
            for (size_t s = 1; s < set_count; s++)
                in_other_set |= pairset_has(&sets[s], row, column);
            if (in_other_set) continue;
            if (columns) columns[kept] = column;
            kept++;
        }
    }
    return kept;
}

/* An ascending list of columns that are absent from the first set, but must not be drawn either. */
struct excluded {
    const uint32_t *next, *end;
};

/* weights_absent, as if the row also had the excluded columns. Each excluded column at or below the
 * candidate moves the point up by its weight, which may pass further excluded columns, and so on
 * until none is passed. On return, each list's next is its first column above the result. */
static uint32_t find_not_excluded(const struct pairset *set, const struct weights *weights,
                                  uint32_t row, struct excluded *lists, size_t list_count,
                                  uint64_t point) {
    for (;;) {
        uint32_t column = weights_absent(weights, set, row, point);
        uint64_t passed_weight = 0;
        for (struct excluded *list = lists; list < lists + list_count; list++)
            for (; list->next < list->end && *list->next <= column; list->next++)
                passed_weight += weights_of(weights, *list->next);
        if (!passed_weight) return column;
        point += passed_weight;
    }
}

size_t negatives_distinct_weighted(const struct pairset *sets, size_t set_count,
                                   const struct weights *weights, uint64_t key, uint32_t row,
                                   size_t wanted, uint32_t *columns) {
    assert(set_count >= 1 && set_count <= NEGATIVES_SET_LIMIT);
    assert(weights->columns == sets[0].columns);

    /* List 0 is the columns drawn so far, and each later list is the row in that set. */
    struct excluded lists[NEGATIVES_SET_LIMIT];
    uint64_t remaining_weight = weights->lacked[row];
    for (size_t s = 1; s < set_count; s++) {
        lists[s].next = sets[s].members + sets[s].offsets[row];
        lists[s].end = sets[s].members + sets[s].offsets[row + 1];
        for (const uint32_t *column = lists[s].next; column < lists[s].end; column++) {
            assert(remaining_weight >= weights_of(weights, *column));
            remaining_weight -= weights_of(weights, *column);
        }
    }

    size_t kept = 0;
    for (; kept < wanted && remaining_weight; kept++) {
        lists[0] = (struct excluded){.next = columns, .end = columns + kept};
        struct excluded cursors[NEGATIVES_SET_LIMIT];
        memcpy(cursors, lists, set_count * sizeof *cursors);
        uint64_t point = draw_below_wide(key, kept, remaining_weight);
        uint32_t column = find_not_excluded(&sets[0], weights, row, cursors, set_count, point);

        size_t insert_at = (size_t)(cursors[0].next - columns);
        memmove(columns + insert_at + 1, columns + insert_at, (kept - insert_at) * sizeof *columns);
        columns[insert_at] = column;
        remaining_weight -= weights_of(weights, column);
    }
    return kept;
}

/* Gives each draw of each sample its own number, so that one draw key serves them all. */
static uint64_t counter_of(uint64_t sample, uint64_t draw) {
    return sample << 32 | draw;
}

/* The counters are gathered into whole blocks, across samples, so that the kernel has full vectors
 * however small per_sample is. */
void negatives_any(uint64_t key, uint32_t bound, const uint64_t *samples, size_t count,
                   size_t per_sample, uint32_t *columns) {
    assert(per_sample <= UINT32_MAX);
    uint64_t first_draw_key = draw_key(key, 0);
    uint64_t counters[SAMPLE_BLOCK];
    size_t pending = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t draw = 0; draw < per_sample;) {
            uint64_t first = counter_of(samples[i], draw);
            size_t added = MIN(per_sample - draw, SAMPLE_BLOCK - pending);
            for (size_t k = 0; k < added; k++) counters[pending + k] = first + k;
            draw += added;
            pending += added;
            if (pending == SAMPLE_BLOCK) {
                kernels->draw(first_draw_key, counters, pending, bound, columns);
                columns += pending;
                pending = 0;
            }
        }
    }
    if (pending) kernels->draw(first_draw_key, counters, pending, bound, columns);
}

void negatives_any_part(const struct negatives_part *part, uint32_t bound) {
    assert(part->count <= SAMPLE_BLOCK);
    uint64_t counters[SAMPLE_BLOCK];
    uint64_t first = counter_of(part->sample, part->first);
    size_t count = part->count;
    for (size_t i = 0; i < count; i++) counters[i] = first + i;
    if (count) kernels->draw(draw_key(part->key, 0), counters, count, bound, part->columns);
}

bool negatives_mend(const struct negatives_part *part, const struct pairset *set, uint32_t row) {
    assert(part->count <= SAMPLE_BLOCK);
    uint32_t absent = absent_count(set, row);
    if (!absent) return false;
    bool found[SAMPLE_BLOCK];
    pairset_probe_row(set, row, part->columns, part->count, found);

    /* Hits are rare, and memchr skips the rest many at a time. */
    const bool *hit = memchr(found, true, part->count);
    while (hit) {
        size_t i = (size_t)(hit - found);
        uint64_t counter = counter_of(part->sample, part->first + i);
        uint32_t rank = draw_below(draw_key(part->key, 1), counter, absent);
        part->columns[i] = pairset_absent(set, row, rank);
        hit = memchr(hit + 1, true, part->count - i - 1);
    }
    return true;
}
