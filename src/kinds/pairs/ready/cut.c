#include "kinds/pairs/ready/cut.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/fraction.h"
#include "base/sort.h"
#include "kinds/pairs/ready/categories.h"

struct cutting {
    struct ready_rows *ready;
    const struct index_job *job;
    struct row_categories categories; /* of the training files' rows */
    uint64_t rows;                    /* in those files */
    struct keyed *order;              /* the categories, as values, in a random order */
    uint8_t *splits;                  /* for each category */
};

/* A category goes by the lowest hash of its texts, which does not depend on the order of the rows.
 * That is lower for a larger category, so it is the hash's last bytes that decide. */
static void order_categories(struct cutting *cutting, const struct corpus *corpus) {
    const struct row_categories *categories = &cutting->categories;
    struct keyed *order = cutting->order;
    for (uint32_t i = 0; i < categories->count; i++) order[i] = (struct keyed){UINT64_MAX, i};
    for (uint32_t text = 0; text < corpus->count; text++) {
        uint32_t category = categories->of_text[text];
        if (category == NO_CATEGORY) continue;
        order[category].key = MIN(order[category].key, corpus->items[text].hash);
    }
    for (uint32_t i = 0; i < categories->count; i++) order[i].key = __builtin_bswap64(order[i].key);
    sort_keyed(order, categories->count);
}

/* Takes each category that still fits. Test starts at the front, and valid at the back. */
static void take_categories(struct cutting *cutting, enum split split) {
    const struct pairs_settings *settings = cutting->job->settings;
    const struct row_categories *categories = &cutting->categories;
    uint64_t wanted = fraction_floor(settings->fractions[split], cutting->rows);
    uint64_t taken = 0;
    for (uint32_t i = 0; i < categories->count; i++) {
        uint64_t category =
            cutting->order[split == SPLIT_TEST ? i : categories->count - 1 - i].value;
        if (cutting->splits[category] != SPLIT_TRAIN) continue;
        if (taken + categories->sizes[category] > wanted) continue;
        cutting->splits[category] = split;
        taken += categories->sizes[category];
    }
    if (10 * taken < 9 * wanted)
        report_note(cutting->job->report, LOG_WARNING,
                    "%s_fraction asks for %" PRIu64 " rows and gets %" PRIu64 ", since rows that "
                    "share a text stay in one split; to choose the rows yourself, give %s_path",
                    split_names[split], wanted, taken, split_names[split]);
}

static enum split split_of_text(const struct cutting *cutting, uint32_t text) {
    uint32_t category = cutting->categories.of_text[text];
    return category == NO_CATEGORY ? SPLIT_TRAIN : cutting->splits[category];
}

/* Returns how many it removed. */
static uint32_t remove_held_out_negatives(const struct cutting *cutting, struct ready_row *row) {
    struct listed_text *negatives = ready_negatives(cutting->ready, row);
    uint32_t count = row->pair.negatives;
    row->pair.negatives = 0;
    for (uint32_t i = 0; i < count; i++)
        if (split_of_text(cutting, negatives[i].text) == SPLIT_TRAIN)
            negatives[row->pair.negatives++] = negatives[i];
    return count - row->pair.negatives;
}

static void move_rows(const struct cutting *cutting) {
    uint64_t removed = 0;
    for (size_t i = 0; i < cutting->rows; i++) {
        struct ready_row *row = &cutting->ready->rows[i];
        row->split = split_of_text(cutting, row->pair.left);
        if (row->split == SPLIT_TRAIN) removed += remove_held_out_negatives(cutting, row);
    }
    if (removed)
        report_note(cutting->job->report, LOG_INFO,
                    "%" PRIu64 " negatives of training rows are held-out texts; they are left out",
                    removed);
}

static int cut_rows(struct cutting *cutting, const struct corpus *corpus,
                    const bool cut[SPLIT_COUNT], struct error *err) {
    struct row_categories *categories = &cutting->categories;
    TRY(row_categories_find(categories, cutting->ready, SPLIT_TRAIN, corpus->count, err));
    for (uint32_t i = 0; i < categories->count; i++) cutting->rows += categories->sizes[i];
    cutting->order = array_zeroed(2 * (size_t)categories->count, sizeof *cutting->order);
    cutting->splits = array_zeroed(categories->count, sizeof *cutting->splits);
    if (!cutting->order || !cutting->splits) return error_memory(err);
    order_categories(cutting, corpus);
    if (cut[SPLIT_TEST]) take_categories(cutting, SPLIT_TEST);
    if (cut[SPLIT_VALID]) take_categories(cutting, SPLIT_VALID);
    move_rows(cutting);
    return 0;
}

int ready_cut(struct ready_rows *ready, const struct corpus *corpus, const struct index_job *job,
              const bool cut[SPLIT_COUNT], struct error *err) {
    if (!cut[SPLIT_VALID] && !cut[SPLIT_TEST]) return 0;
    struct cutting cutting = {.ready = ready, .job = job};
    int rc = cut_rows(&cutting, corpus, cut, err);
    row_categories_free(&cutting.categories);
    free(cutting.order);
    free(cutting.splits);
    return rc;
}
