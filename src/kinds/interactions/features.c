#include "kinds/interactions/features.h"

#include "kinds/common/planning.h"
#include "kinds/interactions/indexing/side_table.h"

static bool has_table(const struct kind_plan *plan, enum interactions_side side) {
    return json_object_get(plan->info, side_tables[side].key) != NULL;
}

static uint32_t id_count(const struct interactions_plan *stream, enum interactions_side side) {
    return side == SIDE_USER ? stream->sets[0].rows : stream->sets[0].columns;
}

static int add_table(struct kind_plan *plan, struct interactions_plan *stream,
                     enum interactions_side side, struct error *err) {
    const struct side_table *table = &side_tables[side];
    struct field_column_names names = {
        .group = table->key, .ids = table->ids_column, .dense = table->dense_column};
    return field_columns_add(&stream->side_tables[side], plan, names, id_count(stream, side), err);
}

int features_plan(struct kind_plan *plan, struct interactions_plan *stream, struct error *err) {
    bool has_items = has_table(plan, SIDE_ITEM) && stream->shape != SHAPE_SEQUENCE;
    if (!has_table(plan, SIDE_USER) && !has_items)
        return error_set(err, -EINVAL, "features needs a dataset with %s",
                         stream->shape == SHAPE_SEQUENCE
                             ? "user_features, since a sequence has no item of its own; gather its "
                               "items' from feederd.features"
                             : "user_features or item_features");
    if (has_table(plan, SIDE_USER)) TRY(add_table(plan, stream, SIDE_USER, err));
    return has_items ? add_table(plan, stream, SIDE_ITEM, err) : 0;
}

/* The plan's column for users holds the ids, whichever side they are of. */
static void fill_ids(const struct interactions_plan *plan, const struct row_block *rows,
                     struct row_pairs *pairs) {
    (void)plan;
    for (size_t i = 0; i < rows->count; i++) pairs->users[i] = (uint32_t)rows->samples[i];
    memcpy(pairs->items, pairs->users, rows->count * sizeof *pairs->items);
}

int features_plan_table(struct kind_plan *plan, struct interactions_plan *stream,
                        struct error *err) {
    enum interactions_side side = stream->shape == SHAPE_USERS ? SIDE_USER : SIDE_ITEM;
    if (!has_table(plan, side))
        return error_set(err, -ENOENT, "this dataset has no %s; give it that key",
                         side_tables[side].key);
    if (stream->history || stream->values || stream->negatives > 0 ||
        stream->sampler != SAMPLER_UNIFORM)
        return error_set(
            err, -EINVAL,
            "shape=\"%ss\" has no events; leave out history, values, negatives and sampler",
            side_tables[side].noun);
    plan->samples = id_count(stream, side) + UINT64_C(1);
    stream->fill = fill_ids;
    stream->features = true;
    stream->columns.user =
        kind_add_column(plan, side_tables[side].noun, DTYPE_INT32, shape_vector());
    return add_table(plan, stream, side, err);
}

void features_fill(const struct interactions_plan *plan, const struct row_block *rows,
                   const struct row_pairs *pairs) {
    field_columns_fill(&plan->side_tables[SIDE_USER], rows, pairs->users);
    field_columns_fill(&plan->side_tables[SIDE_ITEM], rows, pairs->items);
}
