/* batches: what the samples of an interactions stream are, and the rows that they give.
 *
 * In training, sample s is of pair s / (negatives + 1): the pair itself where that divides evenly,
 * else one of its negatives. Saturated users are left out of that count, and their pairs follow at
 * the end. In evaluation, sample s is held-out pair s. */
#include <string.h>

#include "kinds/interactions/interactions.h"
#include "kinds/stored.h"
#include "sample/draw.h"
#include "sample/negatives.h"

enum { USER, ITEM, LABEL, ITEMS = ITEM, ITEMS_MASK, SEEN = ITEMS_MASK };

static int plan_training(struct kind_plan *plan, struct interactions_plan *own, struct error *err) {
    size_t size;
    own->saturated = store_array(plan->store, "train", "saturated", &size);
    own->saturated_count = size / sizeof *own->saturated;
    uint64_t saturated_pairs = own->saturated_count * own->sets[0].columns,
             group = (uint64_t)own->negatives + 1;
    own->open_samples = (plan->samples - saturated_pairs) * group;
    if (own->open_samples >= UINT64_MAX / group)
        return error_set(err, -E2BIG,
                         "the epoch is too long with this many negatives; lower negatives");
    plan->samples = own->open_samples + saturated_pairs;
    kind_add_column(plan, (struct kind_column){"item", .dtype = DTYPE_INT32});
    kind_add_column(plan, (struct kind_column){"label", .dtype = DTYPE_FLOAT32});
    return 0;
}

int interactions_plan(struct kind_plan *plan, struct error *err) {
    struct interactions_plan *own = plan->own;
    uint32_t item_count = (uint32_t)json_integer_value(json_object_get(plan->info, "num_items"));
    size_t size;
    own->split = plan->split;
    own->pairs = store_array(plan->store, split_names[plan->split], "pairs", &size);
    plan->samples = size / sizeof *own->pairs;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        if (split == plan->split) own->earlier_sets = own->set_count;
        own->set_count +=
            stored_pairset(plan->store, split_names[split], item_count, &own->sets[own->set_count]);
    }
    kind_add_column(plan, (struct kind_column){"user", .dtype = DTYPE_INT32});
    if (plan->split == SPLIT_TRAIN) return plan_training(plan, own, err);
    if (own->negatives == NEGATIVES_ALL) {
        kind_add_column(plan, (struct kind_column){"item", .dtype = DTYPE_INT32});
        kind_add_ragged(plan, &interactions_kind, "seen", DTYPE_INT32);
    } else {
        uint64_t width = (uint64_t)own->negatives + 1;
        kind_add_column(plan, kind_matrix("items", DTYPE_INT32, width));
        kind_add_column(plan, kind_matrix("items_mask", DTYPE_BOOL, width));
    }
    return 0;
}

/* The place in pairs of a sample's pair, given its place among the pairs of unsaturated users. */
static uint64_t place_among_saturated(const struct interactions_plan *own, uint64_t sample,
                                      uint64_t open_place) {
    uint64_t item_count = own->sets[0].columns;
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

static void fill_training(const struct interactions_plan *own, const struct kind_rows *rows) {
    uint32_t *users = rows->columns[USER], *items = rows->columns[ITEM];
    float *labels = rows->columns[LABEL];
    const struct pair *pairs = own->pairs;
    uint64_t places[SAMPLE_BLOCK], negative_samples[SAMPLE_BLOCK];
    uint32_t negative_rows[SAMPLE_BLOCK], negative_users[SAMPLE_BLOCK], drawn[SAMPLE_BLOCK];
    uint64_t group = (uint64_t)own->negatives + 1, reciprocal = UINT64_MAX / group,
             open_samples = own->open_samples;
    size_t count = rows->count, negatives = 0;
    bool any_saturated = own->saturated_count;

    for (size_t i = 0; i < count; i++) {
        uint64_t sample = rows->samples[i];
        /* sample / group, which is exact while sample * group fits in 64 bits. */
        uint64_t place = (uint64_t)((__uint128_t)(sample + 1) * reciprocal >> 64);
        negative_rows[negatives] = (uint32_t)i;
        negative_samples[negatives] = sample;
        negatives += (place * group != sample) & (sample < open_samples);
        places[i] = any_saturated ? place_among_saturated(own, sample, place) : place;
        __builtin_prefetch(&pairs[places[i]]);
    }
    for (size_t i = 0; i < count; i++) {
        users[i] = pairs[places[i]].row;
        items[i] = pairs[places[i]].column;
        labels[i] = 1;
    }
    for (size_t i = 0; i < negatives; i++) negative_users[i] = users[negative_rows[i]];
    if (negatives)
        negatives_draw(&own->sets[0], rows->key, negative_users, negative_samples, negatives,
                       drawn);
    for (size_t i = 0; i < negatives; i++) {
        items[negative_rows[i]] = drawn[i];
        labels[negative_rows[i]] = 0;
    }
}

static void fill_candidates(const struct interactions_plan *own, const struct kind_rows *rows) {
    uint32_t *users = rows->columns[USER], *items = rows->columns[ITEMS];
    bool *mask = rows->columns[ITEMS_MASK];
    size_t wanted = (size_t)own->negatives;
    for (size_t i = 0; i < rows->count; i++, items += wanted + 1, mask += wanted + 1) {
        struct pair pair = own->pairs[rows->samples[i]];
        uint64_t key = draw_word(rows->key, rows->samples[i]);
        size_t drawn = negatives_distinct(own->sets, own->set_count, key, pair.row, wanted, items);
        memset(items + drawn, 0, (wanted - drawn) * sizeof *items);
        memset(mask, true, wanted + 1);
        memset(mask + drawn, false, wanted - drawn);
        users[i] = pair.row;
        items[wanted] = pair.column;
    }
}

void interactions_size(const void *plan, const struct kind_rows *rows, int64_t *sizes) {
    const struct interactions_plan *own = plan;
    for (size_t i = 0; i < rows->count; i++) {
        sizes[i] = 0;
        for (size_t s = 0; s < own->earlier_sets; s++)
            sizes[i] += pairset_row_size(&own->sets[s], own->pairs[rows->samples[i]].row);
    }
}

static void fill_seen(const struct interactions_plan *own, const struct kind_rows *rows) {
    uint32_t *users = rows->columns[USER], *items = rows->columns[ITEM],
             *seen = rows->columns[SEEN];
    for (size_t i = 0; i < rows->count; i++) {
        struct pair pair = own->pairs[rows->samples[i]];
        users[i] = pair.row;
        items[i] = pair.column;
        for (const struct pairset *set = own->sets; set < own->sets + own->earlier_sets; set++) {
            size_t size = pairset_row_size(set, pair.row);
            memcpy(seen, set->members + set->offsets[pair.row], size * sizeof *seen);
            seen += size;
        }
    }
}

void interactions_fill(const void *plan, const struct kind_rows *rows) {
    const struct interactions_plan *own = plan;
    if (own->split == SPLIT_TRAIN)
        fill_training(own, rows);
    else if (own->negatives == NEGATIVES_ALL)
        fill_seen(own, rows);
    else
        fill_candidates(own, rows);
}
