#include "kinds/interactions/values.h"

#include "kinds/common/planning.h"

static int find_arrays(const struct kind_plan *plan, struct interactions_plan *stream,
                       struct error *err) {
    size_t set = 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        uint64_t rows = kind_rows_in(plan, split);
        if (rows == 0) continue;
        const char *name = split_names[split];
        TRY(STORE_GET(plan->store, name, "values", &stream->value_rows[set],
                      rows * stream->value_layout.words, err));
        if (store_has(plan->store, name, "times"))
            TRY(STORE_GET(plan->store, name, "times", &stream->times[set], rows, err));
        set++;
    }
    return 0;
}

int values_plan(struct kind_plan *plan, struct interactions_plan *stream, struct error *err) {
    const json_t *description = json_object_get(plan->info, "values");
    if (!description)
        return error_set(err, -EINVAL,
                         "values needs a dataset with the key 'dense' or 'categorical'; for the "
                         "times alone, set dense: []");
    struct field_layout layout = field_layout_of(description);
    stream->value_layout = layout;
    TRY(find_arrays(plan, stream, err));

    if (stream->shape != SHAPE_SEQUENCE) {
        struct value_columns *own = &stream->columns.values;
        if (stream->times[0])
            own->time = kind_add_column(plan, "time", DTYPE_FLOAT64, shape_vector());
        own->dense = kind_add_column(plan, "dense", DTYPE_FLOAT32, shape_matrix(layout.dense));
        own->categorical = kind_add_padded_column(plan, "categorical", DTYPE_INT32,
                                                  shape_matrix(layout.ids), layout.pad_id);
    }
    uint64_t places = (uint64_t)stream->history;
    if (places == 0) return 0;
    struct value_columns *history = &stream->columns.history_values;
    if (stream->times[0])
        history->time = kind_add_column(plan, "history_time", DTYPE_FLOAT64, shape_matrix(places));
    history->dense =
        kind_add_column(plan, "history_dense", DTYPE_FLOAT32, shape_cube(places, layout.dense));
    history->categorical = kind_add_padded_column(plan, "history_categorical", DTYPE_INT32,
                                                  shape_cube(places, layout.ids), layout.pad_id);
    return 0;
}

/* Each is NULL if the stream lacks that column. */
struct outputs {
    double *times;
    uint32_t *ids;
    float *dense;
};

static struct outputs outputs_of(const struct interactions_plan *plan, const struct row_block *rows,
                                 const struct value_columns *columns) {
    return (struct outputs){.times = plan->times[0] ? rows->columns[columns->time] : NULL,
                            .ids = rows->columns[columns->categorical],
                            .dense = rows->columns[columns->dense]};
}

void values_put(const struct interactions_plan *plan, const struct row_block *rows,
                const struct value_columns *columns, size_t slot, struct event event) {
    const struct field_layout *layout = &plan->value_layout;
    const uint32_t *row = plan->value_rows[event.set] + event.position * layout->words;
    struct outputs out = outputs_of(plan, rows, columns);
    if (out.times) out.times[slot] = plan->times[event.set][event.position];
    if (out.ids) memcpy(out.ids + slot * layout->ids, row, layout->ids * sizeof *row);
    if (out.dense)
        memcpy(out.dense + slot * layout->dense, row + layout->ids, layout->dense * sizeof *row);
}

void values_pad_history(const struct interactions_plan *plan, const struct row_block *rows,
                        size_t first, size_t count) {
    const struct field_layout *layout = &plan->value_layout;
    struct outputs out = outputs_of(plan, rows, &plan->columns.history_values);
    if (out.times) memset(out.times + first, 0, count * sizeof *out.times);
    if (out.dense)
        memset(out.dense + first * layout->dense, 0, count * layout->dense * sizeof *out.dense);
    for (size_t i = first * layout->ids; out.ids && i < (first + count) * layout->ids; i++)
        out.ids[i] = layout->pad_id;
}
