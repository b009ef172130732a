#include "kinds/pairs/holdout.h"

#include "base/fraction.h"
#include "base/sort.h"

struct cutting {
    struct item *items;
    const struct pairs_settings *settings;
    const bool *cut;
    struct array room;
};

/* Test takes the lowest hashes and valid the highest, so neither one's size affects the other. */
static int cut_category(struct cutting *cutting, const uint32_t *places, size_t count,
                        struct error *err) {
    struct item *items = cutting->items;
    struct keyed *records = sort_room(&cutting->room, count, err);
    if (!records) return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        records[i] = (struct keyed){items[places[i]].hash, places[i]};
    sort_keyed(records, count);
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++) {
        if (!cutting->cut[split]) continue;
        size_t taken = fraction_floor(cutting->settings->fractions[split], count);
        if (taken < 2) continue; /* one item alone could not be paired */
        const struct keyed *first = split == SPLIT_TEST ? records : records + count - taken;
        for (size_t i = 0; i < taken; i++) items[first[i].value].split = split;
    }
    return 0;
}

int holdout_cut_items(struct corpus *corpus, const struct index_job *job, uint32_t category_count,
                      uint32_t *scratch, const bool cut[SPLIT_COUNT], struct error *err) {
    struct cutting cutting = {.items = corpus->items, .settings = job->settings, .cut = cut};
    if (!cut[SPLIT_VALID] && !cut[SPLIT_TEST]) return 0;
    uint32_t count = 0;
    for (; count < corpus->count && corpus->items[count].split == SPLIT_TRAIN; count++)
        scratch[count] = corpus->items[count].category;
    struct groups groups;
    int rc = sort_groups(&groups, scratch, 1, count, category_count, err);
    for (size_t i = 0; !rc && i < category_count; i++)
        if (groups.starts[i + 1] > groups.starts[i])
            rc = cut_category(&cutting, groups.places + groups.starts[i],
                              groups.starts[i + 1] - groups.starts[i], err);
    groups_free(&groups);
    array_free(&cutting.room);
    return rc;
}
