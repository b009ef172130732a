#include "sample/weights.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/portable_math.h"
#include "sample/draw.h"
#include "sample/kernels.h"

#define TOTAL_WEIGHT 0x1p62
#define COIN_SIDES (UINT32_C(1) << 31)

static void weigh_columns(struct weights *weights, const uint32_t *counts, double alpha) {
    double *powers = weights->logs, sum = 0;
    for (size_t i = 0; i < weights->columns; i++)
        sum += powers[i] = counts[i] ? portable_exp(alpha * portable_log(counts[i])) : alpha == 0;
    double scale = TOTAL_WEIGHT / sum;
    for (size_t i = 0; i < weights->columns; i++) {
        uint64_t weight = powers[i] > 0 ? MAX((uint64_t)(powers[i] * scale), 1) : 0;
        weights->below[i + 1] = weights->below[i] + weight;
        if (!weight) continue;
        weights->drawable++;
        weights->least = MIN(weights->least, weight);
        weights->logs[i] = portable_log((double)weight);
    }
}

/* In the alias table (Walker, 1977), each column has a cell that holds the total weight. */
static __uint128_t cell_weight(const struct weights *weights, uint32_t column) {
    return (__uint128_t)weights_of(weights, column) * weights->columns;
}

static uint32_t next_heavy(const struct weights *weights, uint32_t column) {
    while (column < weights->columns &&
           cell_weight(weights, column) < weights->below[weights->columns])
        column++;
    return column;
}

/* One sweep: the heavy column in hand tops up the cells of light ones, until it is light itself and
 * the next heavy one tops up its own. */
static void pair_columns(struct weights *weights) {
    uint64_t total = weights->below[weights->columns];
    for (uint32_t i = 0; i < weights->columns; i++)
        weights->aliases[i] = (struct weights_alias){COIN_SIDES, i};
    uint32_t heavy = next_heavy(weights, 0);
    __uint128_t spare = cell_weight(weights, heavy);
    for (uint32_t i = 0; i < weights->columns; i++) {
        __uint128_t own = cell_weight(weights, i);
        for (uint32_t light = i; own < total;) {
            weights->aliases[light] =
                (struct weights_alias){(uint32_t)((own * COIN_SIDES + total / 2) / total), heavy};
            own = spare -= total - own;
            if (own >= total) break;
            light = heavy;
            heavy = next_heavy(weights, heavy + 1);
            spare = cell_weight(weights, heavy);
        }
    }
}

static void weigh_rows(struct weights *weights, const struct pairset *set) {
    for (uint32_t row = 0; row < set->rows; row++) {
        uint64_t held = 0;
        for (uint64_t at = set->offsets[row]; at < set->offsets[row + 1]; at++) {
            if (at % WEIGHTS_STRIDE == 0) weights->marks[at / WEIGHTS_STRIDE] = held;
            held += weights_of(weights, set->members[at]);
        }
        weights->lacked[row] = weights->below[set->columns] - held;
    }
}

struct weights *weights_new(const struct pairset *set, const uint32_t *counts, double alpha) {
    size_t columns = set->columns, marks = set->offsets[set->rows] / WEIGHTS_STRIDE + 1;
    struct weights *weights =
        calloc(1, sizeof *weights + (3 * columns + 1 + set->rows + marks) * sizeof(uint64_t));
    if (!weights) return NULL;
    *weights = (struct weights){set->columns, .least = UINT64_MAX, (uint64_t *)(weights + 1)};
    weights->lacked = weights->below + columns + 1;
    weights->marks = weights->lacked + set->rows;
    weights->logs = (double *)(weights->marks + marks);
    weights->aliases = (struct weights_alias *)(weights->logs + columns);
    weigh_columns(weights, counts, alpha);
    pair_columns(weights);
    weigh_rows(weights, set);
    return weights;
}

void weights_draw(const struct weights *weights, uint64_t key, const uint64_t *samples,
                  size_t count, uint32_t *columns) {
    const struct weights_alias *aliases = weights->aliases;
    uint32_t coins[SAMPLE_BLOCK];
    kernels->draw(draw_key(key, 0), samples, count, weights->columns, columns);
    for (size_t i = 0; i < count; i++) __builtin_prefetch(aliases + columns[i]);
    kernels->draw(draw_key(key, 1), samples, count, COIN_SIDES, coins);
    for (size_t i = 0; i < count; i++) {
        struct weights_alias alias = aliases[columns[i]];
        columns[i] ^= (columns[i] ^ alias.other) & -(uint32_t)(coins[i] >= alias.threshold);
    }
}

uint32_t weights_absent(const struct weights *weights, const struct pairset *set, uint32_t row,
                        uint64_t point) {
    /* Find the weight of the members that come before the point: by marks, and then one by one. */
    const uint64_t *below = weights->below;
    uint64_t at = set->offsets[row], end = set->offsets[row + 1], held = 0;
    for (uint64_t low = at / WEIGHTS_STRIDE + 1, high = (end + WEIGHTS_STRIDE - 1) / WEIGHTS_STRIDE;
         low < high;) {
        uint64_t middle = (low + high) / 2;
        if (below[set->members[middle * WEIGHTS_STRIDE]] - weights->marks[middle] > point) {
            high = middle;
            continue;
        }
        low = middle + 1;
        at = middle * WEIGHTS_STRIDE;
        held = weights->marks[middle];
    }
    for (; at < end && below[set->members[at]] - held <= point; at++)
        held += weights_of(weights, set->members[at]);

    uint32_t column = at > set->offsets[row] ? set->members[at - 1] + 1 : 0;
    for (uint32_t size = (at < end ? set->members[at] : weights->columns) - column; size > 1;
         size -= size / 2)
        column += below[column + size / 2] <= point + held ? size / 2 : 0;
    return column;
}
