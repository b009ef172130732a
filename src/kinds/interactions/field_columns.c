#include "kinds/interactions/field_columns.h"

#include <assert.h>

#include "kinds/common/planning.h"

/* 0 unless the field is a list. */
static size_t max_length_of(const json_t *field) {
    return (size_t)json_integer_value(json_object_get(field, "max_length"));
}

struct field_layout field_layout_of(const json_t *description) {
    const json_t *fields = json_object_get(description, "fields");
    struct field_layout layout = {
        .dense = json_array_size(json_object_get(description, "dense")),
        .pad_id = (uint32_t)json_integer_value(json_object_get(description, "num_ids")) - 1,
    };
    layout.words = json_array_size(fields) + layout.dense;
    for (size_t f = 0; f < json_array_size(fields); f++) {
        size_t max_length = max_length_of(json_array_get(fields, f));
        layout.lists += max_length > 0;
        layout.words += max_length;
    }
    layout.ids = json_array_size(fields) - layout.lists;
    return layout;
}

int field_columns_add(struct field_columns *columns, struct kind_plan *plan,
                      struct field_column_names names, uint64_t count, struct error *err) {
    const json_t *description = json_object_get(plan->info, names.group);
    struct field_layout layout = field_layout_of(description);
    assert(layout.lists <= ENCODER_LIST_LIMIT);
    if (plan->column_count + 2 + 2 * layout.lists > COLUMN_LIMIT)
        return error_set(err, -E2BIG, "a batch has at most %d columns; give %s fewer lists",
                         COLUMN_LIMIT, names.group);
    columns->layout = layout;
    TRY(STORE_GET(plan->store, names.group, "rows", &columns->rows, (count + 1) * layout.words,
                  err));
    columns->ids_column = kind_add_padded_column(plan, names.ids, DTYPE_INT32,
                                                 shape_matrix(layout.ids), layout.pad_id);
    columns->dense_column =
        kind_add_column(plan, names.dense, DTYPE_FLOAT32, shape_matrix(layout.dense));

    for (size_t i = 0; i < layout.lists; i++) {
        const json_t *field =
            json_array_get(json_object_get(description, "fields"), layout.ids + i);
        const json_t *batch_columns = json_object_get(field, "batch_columns");
        const char *ids_name = json_string_value(json_array_get(batch_columns, 0));
        const char *length_name = json_string_value(json_array_get(batch_columns, 1));
        columns->lists[i].max_length = max_length_of(field);
        columns->lists[i].ids_column =
            kind_add_column(plan, ids_name, DTYPE_INT32, shape_matrix(max_length_of(field)));
        columns->lists[i].length_column =
            kind_add_column(plan, length_name, DTYPE_INT32, shape_vector());
    }
    return 0;
}

/* Copies the words [first, first + width) of each id's row to a column. */
static void copy_words(const struct field_columns *columns, const struct row_block *rows,
                       const uint32_t *ids, size_t column, size_t first, size_t width) {
    uint32_t *out = rows->columns[column];
    for (size_t i = 0; out && i < rows->count; i++)
        memcpy(out + i * width, columns->rows + ids[i] * columns->layout.words + first,
               width * sizeof *out);
}

void field_columns_fill(const struct field_columns *columns, const struct row_block *rows,
                        const uint32_t *ids) {
    if (!columns->rows) return;
    const struct field_layout *layout = &columns->layout;
    for (size_t i = 0; i < rows->count; i++)
        __builtin_prefetch(columns->rows + ids[i] * layout->words);
    copy_words(columns, rows, ids, columns->ids_column, 0, layout->ids);
    copy_words(columns, rows, ids, columns->dense_column, layout->ids, layout->dense);

    size_t first_length = layout->ids + layout->dense;
    size_t first = first_length + layout->lists;
    for (size_t i = 0; i < layout->lists; i++) {
        copy_words(columns, rows, ids, columns->lists[i].length_column, first_length + i, 1);
        copy_words(columns, rows, ids, columns->lists[i].ids_column, first,
                   columns->lists[i].max_length);
        first += columns->lists[i].max_length;
    }
}
