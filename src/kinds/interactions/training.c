/* training: what the samples of a training stream are, and the rows that they give.
 *
 * Pointwise, sample s is of pair s / (negatives + 1): the pair itself where that divides evenly,
 * else one of its negatives. Saturated users are left out of that count, and their pairs follow at
 * the end. Pairwise, sample s is pair s. */
#include <string.h>

#include "base/portable_math.h"
#include "kinds/interactions/interactions.h"
#include "sample/negatives.h"

/* The place in pairs of a sample's pair, given its place among the pairs of unsaturated users. */
static uint64_t place_among_saturated(const struct interactions_plan *own, uint64_t sample,
                                      uint64_t open_place) {
    uint64_t item_count = own->drawable;
    if (sample >= own->open_samples) {
        uint64_t past = sample - own->open_samples;
        return own->saturated[past / item_count].first_pair + past % item_count;
    }
    size_t low = 0, high = own->saturated_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (own->saturated[middle].open_before <= open_place)
            low = middle + 1;
        else
            high = middle;
    }
    return open_place + low * item_count;
}

/* Sets each row's place in pairs, and lists the rows: negatives from the front, and positives from
 * the back. Returns the number of negatives. */
static size_t sort_rows(const struct interactions_plan *own, const struct row_block *rows,
                        uint64_t *places, uint32_t *listed) {
    const uint64_t *samples = rows->samples;
    const struct run_index *owners = own->owners;
    uint64_t group = (uint64_t)own->negatives + 1, reciprocal = UINT64_MAX / group,
             open_samples = own->open_samples;
    size_t count = rows->count, negatives = 0;
    bool any_saturated = own->saturated_count;
    for (size_t i = 0; i < count; i++) {
        uint64_t sample = samples[i];
        /* sample / group, which is exact while sample * group fits in 64 bits. */
        uint64_t place = (uint64_t)((__uint128_t)(sample + 1) * reciprocal >> 64);
        bool negative = place * group != sample;
        if (any_saturated) {
            negative &= sample < open_samples;
            place = place_among_saturated(own, sample, place);
        }
        listed[negatives] = listed[count - 1 - (i - negatives)] = (uint32_t)i;
        negatives += negative;
        __builtin_prefetch(owners + (places[i] = place) / RUN_INDEX_PLACES);
    }
    return negatives;
}

/* A negative needs only its pair's user, so only positives read the pairs themselves. */
void interactions_fill_pointwise(const struct interactions_plan *own, const struct row_block *rows,
                                 uint64_t *places) {
    uint32_t *users = rows->columns[USER], *items = rows->columns[ITEM];
    float *labels = rows->columns[LABEL];
    const struct pair *pairs = own->pairs;
    uint64_t negative_samples[SAMPLE_BLOCK];
    uint32_t listed[SAMPLE_BLOCK], negative_users[SAMPLE_BLOCK], drawn[SAMPLE_BLOCK];
    size_t count = rows->count, negatives = sort_rows(own, rows, places, listed);
    for (size_t i = negatives; i < count; i++) __builtin_prefetch(&pairs[places[listed[i]]]);
    kernels->find_runs(own->owners, places, count, users);
    for (size_t i = 0; own->trained && i < count; i++) users[i] = own->trained[users[i]];
    for (size_t i = 0; i < negatives; i++) {
        negative_users[i] = users[listed[i]];
        negative_samples[i] = rows->samples[listed[i]];
    }
    if (negatives)
        negatives_draw(own->sets, own->weights, rows->draw_key, negative_users, negative_samples,
                       negatives, drawn);
    for (size_t i = 0; i < negatives; i++) items[listed[i]] = drawn[i];
    memset(labels, 0, count * sizeof *labels);
    for (size_t i = negatives; i < count; i++) {
        items[listed[i]] = pairs[places[listed[i]]].column;
        labels[listed[i]] = 1;
    }
}

void interactions_fill_pairs(const struct interactions_plan *own, const struct row_block *rows,
                             uint64_t *places) {
    uint32_t *users = rows->columns[USER], *items = rows->columns[ITEM];
    const struct pair *pairs = own->pairs;
    size_t count = rows->count;
    for (size_t i = 0; i < count; i++) __builtin_prefetch(&pairs[places[i] = rows->samples[i]]);
    for (size_t i = 0; i < count; i++) {
        users[i] = pairs[places[i]].row;
        items[i] = pairs[places[i]].column;
    }
}

static bool is_saturated(const struct interactions_plan *own, uint32_t user) {
    return own->saturated_count && pairset_row_size(own->sets, user) == own->drawable;
}

/* For rows [first, end), none of a saturated user. Draw j of pair p is number p * negatives + j. */
static void draw_rows(const struct interactions_plan *own, const struct row_block *rows,
                      size_t first, size_t end) {
    const uint32_t *users = rows->columns[USER];
    size_t each = (size_t)own->negatives, left = (end - first) * each;
    uint32_t *negatives = (uint32_t *)rows->columns[NEGATIVE] + first * each;
    for (size_t row = first, j = 0, count; left; left -= count, negatives += count) {
        uint32_t owners[SAMPLE_BLOCK];
        uint64_t numbers[SAMPLE_BLOCK];
        count = MIN(left, SAMPLE_BLOCK);
        for (size_t i = 0; i < count; i++) {
            owners[i] = users[row];
            numbers[i] = rows->samples[row] * each + j;
            if (++j == each) j = 0, row++;
        }
        negatives_draw(own->sets, own->weights, rows->draw_key, owners, numbers, count, negatives);
    }
}

static void fill_logq(const struct interactions_plan *own, const struct row_block *rows) {
    const struct weights *weights = own->weights;
    const uint32_t *users = rows->columns[USER], *items = rows->columns[ITEM],
                   *negatives = rows->columns[NEGATIVE];
    float *negative_logq = rows->columns[NEGATIVE_LOGQ], *item_logq = rows->columns[ITEM_LOGQ],
          *item_logp = rows->columns[ITEM_LOGP];
    size_t each = (size_t)own->negatives;
    double log_pairs = portable_log((double)own->sets->offsets[own->sets->rows]);
    for (size_t i = 0; i < rows->count; i++, negatives += each, negative_logq += each) {
        uint64_t total = weights ? weights->lacked[users[i]]
                                 : own->sets->columns - pairset_row_size(own->sets, users[i]);
        double log_total = total ? portable_log((double)total) : 0;
        const double *logs = weights && total ? weights->logs : NULL;
        for (size_t j = 0; j < each; j++)
            negative_logq[j] = (float)((logs ? logs[negatives[j]] : 0) - log_total);
        item_logq[i] = (float)((logs ? logs[items[i]] : 0) - log_total);
        item_logp[i] = (float)(portable_log(own->counts[items[i]]) - log_pairs);
    }
}

void interactions_fill_pairwise(const struct interactions_plan *own, const struct row_block *rows,
                                uint64_t *places) {
    const uint32_t *users = rows->columns[USER];
    uint32_t *negatives = rows->columns[NEGATIVE];
    bool *mask = rows->columns[NEGATIVE_MASK];
    size_t each = (size_t)own->negatives, first = 0;
    interactions_fill_pairs(own, rows, places);
    memset(mask, true, rows->count * each);
    for (size_t i = 0; i < rows->count; i++) {
        if (!is_saturated(own, users[i])) continue;
        draw_rows(own, rows, first, i);
        memset(negatives + i * each, 0, each * sizeof *negatives);
        memset(mask + i * each, false, each);
        first = i + 1;
    }
    draw_rows(own, rows, first, rows->count);
    if (own->logq) fill_logq(own, rows);
}
