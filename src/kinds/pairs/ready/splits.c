#include "kinds/pairs/ready/splits.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/sort.h"
#include "kinds/common/indexing.h"
#include "kinds/common/lookup.h"
#include "kinds/pairs/ready/categories.h"

#define NO_ITEM UINT32_MAX

/* Bits for what a text is in the rows of a split. */
enum { AS_LEFT = 1, AS_RIGHT = 2, AS_NEGATIVE = 4 };

struct text_use {
    uint32_t item; /* its number within the split in hand, or NO_ITEM */
    uint8_t roles; /* in that split */
    uint8_t roles_in_train;
};

struct writing {
    struct ready_rows *ready;
    struct corpus *corpus;
    const struct index_job *job;
    struct array texts; /* struct item: what the corpus's items were */
    uint32_t text_count;
    struct text_use *uses; /* for each text */
    struct groups by_split;
    uint32_t category_count; /* in the splits so far */
    struct array name;       /* scratch */

    /* The split in hand. */
    enum split split;
    const uint32_t *places; /* of its rows */
    uint32_t row_count;
    uint32_t first_item;
    struct row_categories categories;
    struct array item_texts; /* uint32_t: the text of each of its items */

    /* For the info. The first three have a value for each split. */
    json_t *items, *fewest_negatives, *largest_category;
    uint64_t overlap;           /* held-out rows with a left or right that a training row has */
    uint64_t without_negatives; /* rows of triplets */
};

static struct ready_row *row_at(const struct writing *writing, size_t index) {
    return &writing->ready->rows[writing->places[index]];
}

/* An item is named after the first place where it occurs, such as "12:left" or "12:negative:3". */
static int name_item(struct writing *writing, const struct ready_row *row, uint8_t role,
                     uint32_t position, uint32_t *name, struct error *err) {
    char place[32] = ":left";
    if (role != AS_LEFT)
        snprintf(place, sizeof place, ":%s:%" PRIu32, role == AS_RIGHT ? "right" : "negative",
                 position);
    struct span row_name = strtab_get(&writing->ready->names, row->name);
    writing->name.size = 0;
    TRY(array_append(&writing->name, row_name.data, row_name.size, err));
    TRY(array_append(&writing->name, place, strlen(place), err));
    struct span whole = {writing->name.data, writing->name.size};
    return strtab_intern_one(&writing->corpus->names, whole, name, err);
}

/* Notes a use of a text, and makes it an item of the split if it is the first. */
static int use_text(struct writing *writing, const struct ready_row *row, uint8_t role,
                    struct listed_text listed, struct error *err) {
    struct text_use *use = &writing->uses[listed.text];
    use->roles |= role;
    if (writing->split == SPLIT_TRAIN) use->roles_in_train |= role;
    if (use->item != NO_ITEM) return 0;

    use->item = writing->corpus->count - writing->first_item;
    struct item item = ((const struct item *)writing->texts.data)[listed.text];
    item.split = writing->split;
    item.repeats_text = writing->split != SPLIT_TRAIN && use->roles_in_train;
    item.category = writing->categories.of_text[listed.text];
    if (item.category != NO_CATEGORY) item.category += writing->category_count;
    TRY(name_item(writing, row, role, listed.position, &item.name, err));
    TRY(array_append(&writing->item_texts, &listed.text, sizeof listed.text, err));
    return corpus_add_item(writing->corpus, item, err);
}

static int make_items(struct writing *writing, struct error *err) {
    writing->first_item = writing->corpus->count;
    writing->item_texts.size = 0;
    for (uint32_t text = 0; text < writing->text_count; text++) {
        writing->uses[text].item = NO_ITEM;
        writing->uses[text].roles = 0;
    }
    for (size_t i = 0; i < writing->row_count; i++) {
        const struct ready_row *row = row_at(writing, i);
        const struct listed_text *rights = ready_rights(writing->ready, row);
        const struct listed_text *negatives = ready_negatives(writing->ready, row);
        TRY(use_text(writing, row, AS_LEFT, (struct listed_text){.text = row->pair.left}, err));
        for (size_t j = 0; j < row->pair.rights; j++)
            TRY(use_text(writing, row, AS_RIGHT, rights[j], err));
        for (size_t j = 0; j < row->pair.negatives; j++)
            TRY(use_text(writing, row, AS_NEGATIVE, negatives[j], err));
    }
    return 0;
}

static uint32_t count_items(const struct writing *writing) {
    return writing->corpus->count - writing->first_item;
}

static uint32_t text_of_item(const struct writing *writing, size_t item) {
    return ((const uint32_t *)writing->item_texts.data)[item];
}

static int write_rows(const struct writing *writing, struct error *err) {
    store_writer_t *writer = writing->job->writer;
    const char *split = split_names[writing->split];
    enum store_role role = writing->split == SPLIT_INFER ? STORE_INFER : STORE_CANONICAL;
    uint64_t first = 0;
    for (size_t i = 0; i < writing->row_count; i++) {
        struct pairs_row pair = row_at(writing, i)->pair;
        pair.first = first;
        pair.left = writing->uses[pair.left].item;
        TRY(store_writer_append(writer, &pair, sizeof pair, err));
        first += (uint64_t)pair.rights + pair.negatives;
    }
    TRY(store_writer_end(writer, split, "rows", role, err));

    for (size_t i = 0; i < writing->row_count; i++) {
        const struct ready_row *row = row_at(writing, i);
        const struct listed_text *listed = ready_rights(writing->ready, row);
        for (size_t j = 0; j < (size_t)row->pair.rights + row->pair.negatives; j++) {
            uint32_t item = writing->uses[listed[j].text].item;
            TRY(store_writer_append(writer, &item, sizeof item, err));
        }
    }
    TRY(store_writer_end(writer, split, "lists", role, err));

    for (size_t item = 0; item < count_items(writing); item++) {
        bool is_left = writing->uses[text_of_item(writing, item)].roles & AS_LEFT;
        TRY(store_writer_append(writer, &is_left, sizeof is_left, err));
    }
    return store_writer_end(writer, split, "is_left", STORE_DERIVED, err);
}

/* groups has one for each category, and then one of the items that are no member. */
static int write_groups(const struct writing *writing, const struct groups *groups,
                        struct error *err) {
    store_writer_t *writer = writing->job->writer;
    const char *split = split_names[writing->split];
    uint32_t count = writing->categories.count;
    for (size_t i = 0; i < count; i++) {
        struct pairs_group group = {groups->starts[i], groups->starts[i + 1] - groups->starts[i]};
        TRY(store_writer_append(writer, &group, sizeof group, err));
    }
    TRY(store_writer_end(writer, split, "groups", STORE_DERIVED, err));
    return store_writer_add(writer, split, "members", STORE_DERIVED, groups->places,
                            groups->starts[count] * sizeof *groups->places, err);
}

/* The members are the items that are the right of some row. */
static int write_members(const struct writing *writing, struct error *err) {
    const struct row_categories *categories = &writing->categories;
    uint32_t *keys = array_zeroed(count_items(writing), sizeof *keys);
    if (!keys) return error_memory(err);
    for (size_t item = 0; item < count_items(writing); item++) {
        uint32_t text = text_of_item(writing, item);
        bool is_member = writing->uses[text].roles & AS_RIGHT;
        keys[item] = is_member ? categories->of_text[text] : categories->count;
    }
    struct groups groups;
    int rc = sort_groups(&groups, keys, 1, count_items(writing), categories->count + 1, err);
    if (!rc) rc = write_groups(writing, &groups, err);
    groups_free(&groups);
    free(keys);
    return rc;
}

static bool shares_text_with_train(const struct writing *writing, const struct ready_row *row) {
    uint8_t roles = writing->uses[row->pair.left].roles_in_train;
    const struct listed_text *rights = ready_rights(writing->ready, row);
    for (size_t i = 0; i < row->pair.rights; i++)
        roles |= writing->uses[rights[i].text].roles_in_train;
    return roles & (AS_LEFT | AS_RIGHT);
}

static int set_for_split(const struct writing *writing, json_t *by_split, uint64_t value,
                         struct error *err) {
    json_t *number = json_integer((json_int_t)value);
    if (json_object_set_new(by_split, split_names[writing->split], number) < 0)
        return error_memory(err);
    return 0;
}

static int describe_labelled_split(struct writing *writing, struct error *err) {
    uint32_t fewest = UINT32_MAX;
    for (size_t i = 0; i < writing->row_count; i++) {
        const struct ready_row *row = row_at(writing, i);
        fewest = MIN(fewest, row->pair.negatives);
        writing->without_negatives += row->pair.negatives == 0;
        if (writing->split != SPLIT_TRAIN) writing->overlap += shares_text_with_train(writing, row);
    }
    uint32_t largest = 0;
    for (size_t i = 0; i < writing->categories.count; i++)
        largest = MAX(largest, writing->categories.sizes[i]);
    const struct pairs_settings *settings = writing->job->settings;
    if (!settings->label && 2 * (uint64_t)largest > writing->row_count && largest > 1)
        report_note(writing->job->report, LOG_WARNING,
                    "shared texts join %" PRIu32 " of the %" PRIu32 " rows of the %s split in one "
                    "category, so a mask by category hides many negatives; look for a text that "
                    "is in many rows",
                    largest, writing->row_count, split_names[writing->split]);
    TRY(set_for_split(writing, writing->fewest_negatives, fewest, err));
    return set_for_split(writing, writing->largest_category, largest, err);
}

static int write_split(struct writing *writing, enum split split, struct error *err) {
    const uint32_t *starts = writing->by_split.starts;
    writing->split = split;
    writing->places = writing->by_split.places + starts[split];
    writing->row_count = starts[split + 1] - starts[split];
    TRY(kind_add_split(writing->job, split, writing->row_count, err));
    if (!writing->row_count) return 0;

    row_categories_free(&writing->categories);
    TRY(row_categories_find(&writing->categories, writing->ready, split, writing->text_count, err));
    TRY(make_items(writing, err));
    TRY(set_for_split(writing, writing->items, count_items(writing), err));
    TRY(write_rows(writing, err));
    if (split == SPLIT_INFER) return 0;
    writing->category_count += writing->categories.count;
    TRY(write_members(writing, err));
    return describe_labelled_split(writing, err);
}

/* Sorts the rows by split, and writes their names in that order. numbers is scratch. */
static int order_rows(struct writing *writing, uint32_t *numbers, struct error *err) {
    const struct ready_rows *ready = writing->ready;
    for (size_t i = 0; i < ready->count; i++) numbers[i] = ready->rows[i].split;
    TRY(sort_groups(&writing->by_split, numbers, 1, ready->count, SPLIT_COUNT, err));
    for (size_t i = 0; i < ready->count; i++)
        numbers[i] = ready->rows[writing->by_split.places[i]].name;
    size_t labelled = writing->by_split.starts[SPLIT_INFER];
    struct lookup_entries names = {.strings = &ready->names,
                                   .count = labelled,
                                   .order = numbers,
                                   .infer_count = ready->count - labelled};
    return lookup_write(writing->job, "row", names, err);
}

static int describe(const struct writing *writing, struct error *err) {
    const struct index_job *job = writing->job;
    const struct pairs_settings *settings = job->settings;
    if (writing->overlap)
        report_note(job->report, LOG_WARNING,
                    "%" PRIu64 " rows of valid or test share a left or right text with a training "
                    "row; they stay, and may flatter the scores",
                    writing->overlap);
    if (settings->negative && writing->without_negatives)
        report_note(job->report, LOG_WARNING,
                    "%" PRIu64 " rows have no negative, or only held-out texts; they get the right "
                    "texts of other rows as negatives",
                    writing->without_negatives);
    json_t *fields = json_pack(
        "{sO sO sO sI sI}", "items", writing->items, "fewest_negatives", writing->fewest_negatives,
        "largest_category", writing->largest_category, "num_categories",
        (json_int_t)writing->category_count, "overlap", (json_int_t)writing->overlap);
    return kind_add_info(job, fields, err);
}

static int write_all(struct writing *writing, const bool cut[SPLIT_COUNT], struct error *err) {
    const struct index_job *job = writing->job;
    const struct pairs_settings *settings = job->settings;
    struct ready_form form = {.has_labels = settings->label != NULL,
                              .has_negatives = settings->negative != NULL};
    TRY(store_writer_add(job->writer, "ready", "form", STORE_CANONICAL, &form, sizeof form, err));

    uint32_t *numbers = array_zeroed(writing->ready->count, sizeof *numbers);
    int rc = numbers ? order_rows(writing, numbers, err) : error_memory(err);
    free(numbers);
    TRY(rc);
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (cut[split] || job->files[split].count) TRY(write_split(writing, split, err));
    return describe(writing, err);
}

int ready_write_splits(struct ready_rows *ready, struct corpus *corpus, const struct index_job *job,
                       const bool cut[SPLIT_COUNT], struct error *err) {
    struct writing writing = {.ready = ready,
                              .corpus = corpus,
                              .job = job,
                              .texts = corpus->item_room,
                              .text_count = corpus->count,
                              .uses = array_zeroed(corpus->count, sizeof *writing.uses),
                              .items = json_object(),
                              .fewest_negatives = json_object(),
                              .largest_category = json_object()};
    corpus->item_room = (struct array){0};
    corpus->items = NULL;
    corpus->count = 0;
    int rc = writing.uses ? write_all(&writing, cut, err) : error_memory(err);
    array_free(&writing.texts);
    free(writing.uses);
    groups_free(&writing.by_split);
    array_free(&writing.name);
    row_categories_free(&writing.categories);
    array_free(&writing.item_texts);
    json_decref(writing.items);
    json_decref(writing.fewest_negatives);
    json_decref(writing.largest_category);
    return rc;
}
