#include "kinds/interactions/verifying/fields.h"

#include <stdlib.h>

#include "kinds/encoder/verify_field.h"
#include "kinds/interactions/indexing/side_table.h"

/* An item of the canonical array "<group>.fields". */
struct field_shape {
    uint32_t group; /* an enum field_group */
    uint32_t size, max_length;
};

/* The fields of the events, or those of one side table. */
struct field_set {
    const char *group; /* in the info and in the index */
    const char *lookup_prefix, *column_prefix;
    struct index_array shapes;
    struct field_layout layout;
};

static struct field_shape shape_at(const struct field_set *set, size_t f) {
    return ((const struct field_shape *)set->shapes.items)[f];
}

/* A hashed field has one more id than its size. */
static uint32_t id_count_of(struct field_shape shape) {
    return shape.size + (shape.group == GROUP_WIDE);
}

/* Counts the fields of each group, which must come in order. */
static int verify_shapes(const struct verify_job *job, struct field_set *set, size_t *counts,
                         struct error *err) {
    TRY(verify_array(job, set->group, "fields", sizeof(struct field_shape), ANY_COUNT, &set->shapes,
                     err));
    TRY(verify_member(set->group, "fields", "the number of fields", (int64_t)set->shapes.count, 0,
                      ENCODER_FIELD_LIMIT, err));
    for (size_t f = 0; f < set->shapes.count; f++) {
        uint32_t group = shape_at(set, f).group;
        if (group >= GROUP_COUNT || (f && group < shape_at(set, f - 1).group))
            return array_fault(&set->shapes, f, err, "is of no group, or out of order");
        counts[group]++;
    }
    return verify_member(set->group, "fields", "the number of lists", (int64_t)counts[GROUP_LIST],
                         0, ENCODER_LIST_LIMIT, err);
}

static int verify_description(const struct verify_job *job, struct field_set *set,
                              struct error *err) {
    size_t counts[GROUP_COUNT] = {0};
    TRY(verify_shapes(job, set, counts, err));
    struct info_value description = info_member(job->info, set->group);
    struct info_value fields = info_member(description, "fields");
    TRY(verify_texts(info_member(description, "dense"), counts[GROUP_DENSE], err));
    TRY(verify_list(fields, set->shapes.count - counts[GROUP_DENSE], err));
    struct span list_names;
    TRY(verify_list_names(job, set->group, &list_names, err));

    size_t described = 0;
    uint64_t ids = 0;
    for (size_t f = 0; f < set->shapes.count; f++) {
        struct field_shape shape = shape_at(set, f);
        if (shape.group == GROUP_DENSE) continue;
        struct info_value field = info_item(fields, described++);
        struct field_facts facts = {.group = (enum field_group)shape.group,
                                    .size = id_count_of(shape),
                                    .max_length = shape.max_length,
                                    .lookup_prefix = set->lookup_prefix,
                                    .column_prefix = set->column_prefix};
        TRY(verify_field(job, field, facts, &list_names, err));
        if (shape.group == GROUP_LIST) continue;
        TRY(verify_equal(info_member(field, "offset"), ids, err));
        ids += facts.size;
    }
    uint64_t given;
    TRY(verify_number(info_member(description, "num_ids"), 1, INT32_MAX, &given, err));
    TRY(verify_equal(info_member(description, "num_ids"), ids + 1, err));
    set->layout = field_layout_of(description.json);
    return 0;
}

/* NULL if out of memory. */
static struct word_range *list_ranges(const struct field_set *set) {
    struct word_range *ranges = array_zeroed(set->layout.words, sizeof *ranges);
    uint32_t first_id = 0;
    size_t next = set->shapes.count; /* the first word of the next list's ids */
    for (size_t f = 0; ranges && f < set->shapes.count; f++) {
        struct field_shape shape = shape_at(set, f);
        if (shape.group == GROUP_DENSE) {
            ranges[f] = ANY_WORD;
        } else if (shape.group == GROUP_LIST) {
            ranges[f].most = shape.max_length;
            for (size_t i = 0; i < shape.max_length; i++) ranges[next++].most = shape.size - 1;
        } else {
            ranges[f] = (struct word_range){first_id, first_id + id_count_of(shape) - 1};
            first_id += id_count_of(shape);
        }
    }
    return ranges;
}

/* A row for padding follows the count others, if has_padding. */
static int verify_field_rows(const struct verify_job *job, const struct field_set *set,
                             const char *group, const char *part, uint64_t count, bool has_padding,
                             struct error *err) {
    const struct field_layout *layout = &set->layout;
    struct index_array rows;
    TRY(verify_array(job, group, part, layout->words * sizeof(uint32_t), count + has_padding, &rows,
                     err));
    /* The file holds at least one such row, which bounds this memory. */
    struct word_range *ranges = list_ranges(set);
    if (!ranges) return error_memory(err);
    int rc = verify_rows(job, &rows, ranges, count, err);
    for (size_t f = 0; f < layout->ids; f++)
        ranges[f] = (struct word_range){layout->pad_id, layout->pad_id};
    if (!rc) rc = verify_words(&rows, ranges, count, rows.count, err);
    free(ranges);
    return rc;
}

static int verify_values(const struct verify_job *job, const struct checked_splits *all,
                         struct error *err) {
    struct field_set set = {.group = "values", .lookup_prefix = "event.", .column_prefix = ""};
    if (!info_member(job->info, set.group).json)
        return verify_no_array(job, set.group, "fields", err);
    TRY(verify_description(job, &set, err));
    bool has_times = store_has(job->store, "train", "times");
    for (size_t s = 0; s < all->count; s++) {
        const struct index_array *pairs = &all->splits[s].pairs;
        TRY(verify_field_rows(job, &set, pairs->group, "values", pairs->count, false, err));
        struct index_array times;
        TRY(has_times ? verify_array(job, pairs->group, "times", sizeof(double), pairs->count,
                                     &times, err)
                      : verify_no_array(job, pairs->group, "times", err));
    }
    return 0;
}

static int verify_side_table(const struct verify_job *job, const struct side_table *table,
                             uint32_t id_count, struct error *err) {
    if (!info_member(job->info, table->key).json)
        return verify_no_array(job, table->key, "fields", err);
    char lookup_prefix[16];
    snprintf(lookup_prefix, sizeof lookup_prefix, "%s.", table->noun);
    struct field_set set = {
        .group = table->key, .lookup_prefix = lookup_prefix, .column_prefix = table->prefix};
    TRY(verify_description(job, &set, err));
    return verify_field_rows(job, &set, table->key, "rows", id_count, true, err);
}

int verify_interaction_fields(const struct verify_job *job, const struct checked_splits *all,
                              struct error *err) {
    TRY(verify_values(job, all, err));
    TRY(verify_side_table(job, &side_tables[SIDE_USER], all->user_count, err));
    return verify_side_table(job, &side_tables[SIDE_ITEM], all->item_count, err);
}
