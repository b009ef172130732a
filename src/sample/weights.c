#include "sample/weights.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/portable_math.h"
#include "sample/draw.h"
#include "sample/kernels.h"

#define TOTAL_WEIGHT 0x1p62               /* before rounding */
#define THRESHOLD_ONE (UINT32_C(1) << 31) /* the threshold of a cell that never gives its alias */

static double power_of(uint32_t count, double alpha) {
    if (count == 0) return alpha == 0 ? 1 : 0;
    return portable_exp(alpha * portable_log(count));
}

/* Sets cumulative, logs, drawable and least. */
static void weigh_columns(struct weights *weights, const uint32_t *counts, double alpha) {
    double *powers = weights->logs; /* each power waits here until its logarithm replaces it */
    double sum = 0;
    for (size_t i = 0; i < weights->columns; i++) {
        powers[i] = power_of(counts[i], alpha);
        sum += powers[i];
    }
    double scale = TOTAL_WEIGHT / sum;
    weights->least = UINT64_MAX;
    for (size_t i = 0; i < weights->columns; i++) {
        uint64_t weight = 0;
        if (powers[i] > 0) weight = MAX((uint64_t)(powers[i] * scale), 1);
        weights->cumulative[i + 1] = weights->cumulative[i] + weight;
        if (!weight) continue;
        weights->drawable++;
        weights->least = MIN(weights->least, weight);
        weights->logs[i] = portable_log((double)weight);
    }
}

static uint64_t total_weight(const struct weights *weights) {
    return weights->cumulative[weights->columns];
}

/* A weight times the number of columns. In these units each cell of the alias table holds exactly
 * total_weight, so building the table needs no rounding. */
static __uint128_t scaled_weight(const struct weights *weights, uint32_t column) {
    return (__uint128_t)weights_of(weights, column) * weights->columns;
}

/* The first heavy column from this one on. A column is heavy if it fills at least one cell, and
 * otherwise light. */
static uint32_t next_heavy(const struct weights *weights, uint32_t column) {
    while (column < weights->columns && scaled_weight(weights, column) < total_weight(weights))
        column++;
    return column;
}

/* A cell that holds this much of its own column's scaled weight, and is topped up by other. */
static struct weights_alias split_cell(__uint128_t weight, uint64_t cell_size, uint32_t other) {
    uint32_t threshold = (uint32_t)((weight * THRESHOLD_ONE + cell_size / 2) / cell_size);
    return (struct weights_alias){.threshold = threshold, .other = other};
}

/* One sweep, with no work lists. A heavy column, the donor, tops up the cells of light columns.
 * Once the donor has too little left to fill its own cell, the next heavy column tops that up and
 * takes over. The weights fill all cells exactly, so there is always such a column. */
static void build_alias_table(struct weights *weights) {
    uint64_t cell_size = total_weight(weights);
    for (uint32_t i = 0; i < weights->columns; i++)
        weights->aliases[i] = (struct weights_alias){.threshold = THRESHOLD_ONE, .other = i};

    uint32_t donor = next_heavy(weights, 0);
    __uint128_t donor_left = scaled_weight(weights, donor);
    for (uint32_t column = 0; column < weights->columns; column++) {
        __uint128_t weight = scaled_weight(weights, column);
        if (weight >= cell_size) continue;
        weights->aliases[column] = split_cell(weight, cell_size, donor);
        donor_left -= cell_size - weight;
        while (donor_left < cell_size) {
            uint32_t next_donor = next_heavy(weights, donor + 1);
            weights->aliases[donor] = split_cell(donor_left, cell_size, next_donor);
            donor_left = scaled_weight(weights, next_donor) - (cell_size - donor_left);
            donor = next_donor;
        }
    }
    assert(donor < weights->columns);
}

/* Sets checkpoints and lacked. */
static void weigh_rows(struct weights *weights, const struct pairset *set) {
    for (uint32_t row = 0; row < set->rows; row++) {
        uint64_t member_weight = 0;
        for (uint64_t at = set->offsets[row]; at < set->offsets[row + 1]; at++) {
            if (at % WEIGHTS_STRIDE == 0) weights->checkpoints[at / WEIGHTS_STRIDE] = member_weight;
            member_weight += weights_of(weights, set->members[at]);
        }
        weights->lacked[row] = total_weight(weights) - member_weight;
    }
}

/* The arrays follow the struct. Their elements all have eight bytes, so each array is aligned. */
static struct weights *allocate(const struct pairset *set) {
    static_assert(sizeof(struct weights_alias) == sizeof(uint64_t), "an alias is one word");
    size_t columns = set->columns;
    size_t checkpoints = set->offsets[set->rows] / WEIGHTS_STRIDE + 1;
    size_t words = (columns + 1) + set->rows + checkpoints + columns + columns;
    struct weights *weights = calloc(1, sizeof *weights + words * sizeof(uint64_t));
    if (!weights) return NULL;
    weights->columns = set->columns;
    weights->cumulative = (uint64_t *)(weights + 1);
    weights->lacked = weights->cumulative + columns + 1;
    weights->checkpoints = weights->lacked + set->rows;
    weights->logs = (double *)(weights->checkpoints + checkpoints);
    weights->aliases = (struct weights_alias *)(weights->logs + columns);
    return weights;
}

struct weights *weights_new(const struct pairset *set, const uint32_t *counts, double alpha) {
    struct weights *weights = allocate(set);
    if (!weights) return NULL;
    weigh_columns(weights, counts, alpha);
    build_alias_table(weights);
    weigh_rows(weights, set);
    return weights;
}

void weights_draw(const struct weights *weights, uint64_t key, const uint64_t *samples,
                  size_t count, uint32_t *columns) {
    assert(count <= SAMPLE_BLOCK);
    const struct weights_alias *aliases = weights->aliases;
    kernels->draw(draw_key(key, 0), samples, count, weights->columns, columns);
    for (size_t i = 0; i < count; i++) __builtin_prefetch(aliases + columns[i]);

    /* The second draw hides the wait for the cells. */
    uint32_t coins[SAMPLE_BLOCK];
    kernels->draw(draw_key(key, 1), samples, count, THRESHOLD_ONE, coins);
    for (size_t i = 0; i < count; i++) {
        /* The choice is random, so a branch would be mispredicted. A mask of all ones makes the XOR
         * swap the column for its alias. */
        struct weights_alias alias = aliases[columns[i]];
        uint32_t use_alias = -(uint32_t)(coins[i] >= alias.threshold);
        columns[i] ^= (columns[i] ^ alias.other) & use_alias;
    }
}

/* The absent weight below a member is cumulative[member] less the weight of the row's earlier
 * members. The result lies in the gap before the first member where that is above the point. */
uint32_t weights_absent(const struct weights *weights, const struct pairset *set, uint32_t row,
                        uint64_t point) {
    const uint64_t *cumulative = weights->cumulative;
    uint64_t at = set->offsets[row];
    uint64_t end = set->offsets[row + 1];
    uint64_t member_weight = 0; /* of the row's members before at */

    /* Get near that member by a binary search of the row's checkpoints, then step up to it. */
    uint64_t low = at / WEIGHTS_STRIDE + 1;
    uint64_t high = (end + WEIGHTS_STRIDE - 1) / WEIGHTS_STRIDE;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        uint32_t member = set->members[middle * WEIGHTS_STRIDE];
        if (cumulative[member] - weights->checkpoints[middle] > point) {
            high = middle;
        } else {
            low = middle + 1;
            at = middle * WEIGHTS_STRIDE;
            member_weight = weights->checkpoints[middle];
        }
    }
    for (; at < end && cumulative[set->members[at]] - member_weight <= point; at++)
        member_weight += weights_of(weights, set->members[at]);

    /* All columns in the gap are absent, so a binary search of cumulative finds the result. */
    uint32_t column = at > set->offsets[row] ? set->members[at - 1] + 1 : 0;
    uint32_t gap_end = at < end ? set->members[at] : weights->columns;
    for (uint32_t remaining = gap_end - column; remaining > 1; remaining -= remaining / 2) {
        uint32_t half = remaining / 2;
        column += cumulative[column + half] <= point + member_weight ? half : 0;
    }
    return column;
}
