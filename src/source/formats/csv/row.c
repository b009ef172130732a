#include "source/formats/csv/row.h"

#include <stdlib.h>

/* Whether a column is one that RecBole's header declares as lists, and the caller takes as rows. */
static bool is_list_column(const struct csv_row *row, size_t column) {
    const struct selection *selection = &row->layout->selection;
    size_t field = selection->column_fields[column];
    return row->request->columns[column].lists == LISTS_AS_ROWS && field != COLUMN_ABSENT &&
           names_declares_list(names_at(selection->names, field));
}

static bool holds_numbers(const struct source_request *request, size_t index) {
    const struct source_column *column = &request->columns[index];
    if (column->labels || column->time_format || column->separator) return false;
    if (column_takes_whole_values(column)) return false;
    if (column->id_noun) return request->rules->numeric_ids;
    if (column->type == COLUMN_CODE) return column->encodes_numbers;
    return !column_holds_text(column);
}

static int list_number_fields(struct csv_row *row, struct error *err) {
    const struct selection *selection = &row->layout->selection;
    size_t column_count = row->request->column_count;
    /* This takes in the features too, since their fields follow those of the columns. */
    for (size_t i = 0; i < column_count + selection->feature_count; i++) {
        size_t field = selection->column_fields[i];
        bool is_numeric = i < column_count ? holds_numbers(row->request, i)
                                           : !selection_is_placeholder(selection, i - column_count);
        if (field != COLUMN_ABSENT && is_numeric)
            TRY(array_append(&row->number_fields, &field, sizeof field, err));
    }
    return 0;
}

int csv_row_init(struct csv_row *row, const struct reader *reader, const struct chunk *chunk,
                 struct error *err) {
    const struct csv_layout *layout = reader->state;
    *row = (struct csv_row){.request = reader->request,
                            .layout = layout,
                            .record.capacity = layout->field_count + 1,
                            .chunk_is_ascii = lines_are_ascii(&chunk->bytes)};
    row->record.fields = array_zeroed(row->record.capacity, sizeof *row->record.fields);
    if (!row->record.fields) return error_memory(err);
    if (layout->dialect.decimal_comma || source_thousands_separator(row->request->settings))
        TRY(list_number_fields(row, err));
    row->is_plain = !row->number_fields.size && !layout->selection.partition_cells &&
                    !layout->selection.feature_columns && !row->request->keeps_lines &&
                    !json_array_size(row->request->settings->missing);
    for (size_t i = 0; i < row->request->column_count; i++)
        if (is_list_column(row, i)) row->is_plain = false;
    if (row->is_plain) return 0;
    return array_resize(&row->cells, layout->field_count * sizeof(struct cell), err);
}

void csv_row_free(struct csv_row *row) {
    free(row->record.fields);
    array_free(&row->number_fields);
    array_free(&row->cells);
    array_free(&row->list_items);
}

static int remove_separators(struct csv_field *field, char separator, struct error *err) {
    field->size = (uint32_t)decimal_marks_ungroup(field->text, field->size, separator);
    struct span text = {field->text, field->size};
    struct decimal decimal;
    if (!memchr(text.data, separator, text.size) || !decimal_scan(text, true, &decimal)) return 0;
    return error_set(
        err, -EINVAL,
        "'%s' has another decimal mark than the key 'decimal' gives; correct one of them",
        excerpt(text).text);
}

/* Removes the separators of thousands if the settings name them, and otherwise watches for them. */
static int handle_decimal_marks(struct csv_row *row, struct source_block *block,
                                struct error *err) {
    char separator = source_thousands_separator(row->request->settings);
    const size_t *numbers = row->number_fields.data;
    for (size_t i = 0; i < row->number_fields.size / sizeof *numbers; i++) {
        struct csv_field *field = &row->record.fields[numbers[i]];
        struct span text = {field->text, field->size};
        if (value_list_find_text(&block->rules->missing, text) != VALUE_ABSENT) continue;
        if (separator)
            TRY(remove_separators(field, separator, err));
        else
            decimal_marks_observe(&block->decimal_marks, text, block->lines);
    }
    return 0;
}

static int split_lists(struct csv_row *row, struct error *err) {
    struct cell *cells = row->cells.data;
    struct array *items = &row->list_items;
    /* A list has at most one item for each byte. With that much room, the items never move. */
    size_t most_items = 0;
    for (size_t i = 0; i < row->request->column_count; i++)
        if (is_list_column(row, i))
            most_items += cells[row->layout->selection.column_fields[i]].text.size;
    items->size = 0;
    TRY(array_reserve(items, most_items * sizeof *cells, err));

    for (size_t i = 0; i < row->request->column_count; i++) {
        if (!is_list_column(row, i)) continue;
        struct cell *cell = &cells[row->layout->selection.column_fields[i]];
        if (cell->type == CELL_LIST) continue; /* two columns have this field */
        size_t first = items->size / sizeof *cell;
        TRY(cell_split(cell, " ", items, err));
        struct cell_list list = {(struct cell *)items->data + first,
                                 items->size / sizeof *cell - first};
        *cell = (struct cell){.type = CELL_LIST, .list = list};
    }
    return 0;
}

int csv_row_add_slowly(struct csv_row *row, struct source_block *block, struct error *err) {
    TRY(handle_decimal_marks(row, block, err));
    struct cell *cells = row->cells.data;
    struct csv_cells source = csv_row_cells(row);
    for (size_t field = 0; field < row->layout->field_count; field++)
        cells[field] = csv_cell_at(&source, field);
    TRY(split_lists(row, err));
    return add_row(&row->layout->selection, row->request, cells, block, err);
}
