#include "source/formats/arrow/fields.h"

#include <assert.h>
#include <stdlib.h>

#include "source/formats/arrow/metadata.h"
#include "source/io/decompressor.h"
#include "source/rows/add_row.h"

/* A new array with the names of the schema's fields. NULL if out of memory. */
static json_t *field_names(const struct ArrowSchema *schema) {
    json_t *names = json_array();
    for (int64_t i = 0; i < schema->n_children; i++) {
        if (json_array_append_new(names, json_string_nocheck(schema->children[i]->name)) < 0) {
            json_decref(names);
            return NULL;
        }
    }
    return names;
}

static int build_selection(const struct reader *reader, struct selection *selection,
                           const struct ArrowSchema *schema, struct error *err) {
    json_t *names = field_names(schema);
    if (!names) return error_memory(err);
    size_t found;
    int rc = selection_match(selection, reader->request, names, &found, err);
    json_decref(names);
    if (rc < 0) return rc;

    json_t *frame_index_names = arrow_frame_index_names(schema);
    rc = selection_complete(selection, reader->request, reader->file->path,
                            (size_t)schema->n_children, frame_index_names, err);
    json_decref(frame_index_names);
    return rc;
}

/* Sets how a field is read. -ENOTSUP if it cannot be. */
static int init_field(struct arrow_field *field, const struct source_column *whole_column,
                      const struct ArrowSchema *schema, struct error *err) {
    if (whole_column && whole_column->type == COLUMN_JSON && arrow_is_nested(schema)) {
        field->reading = READ_JSON;
        arrow_nested_free(&field->nested);
        return arrow_nested_init(&field->nested, schema, err);
    }
    if (!arrow_column_init(&field->column, schema))
        return error_set(err, -ENOTSUP, "its type is not supported");
    bool has_lists = field->column.list_layout != ARROW_NONE;
    field->reading = whole_column && has_lists ? READ_INT32S : READ_CELLS;
    return 0;
}

static int add_field(struct arrow_fields *fields, const struct reader *reader,
                     const struct arrow_containers *containers, const struct ArrowSchema *schema,
                     size_t number, struct error *err) {
    struct arrow_field *field = &fields->items[fields->count++];
    struct arrow_words type_name;
    containers->module->name_type(containers->file, (int)number, &type_name);
    *field = (struct arrow_field){.number = number, .type_name = excerpt(span_of(type_name.text))};
    const struct source_column *whole_column =
        selection_whole_column(&fields->selection, reader->request, number);
    int rc = init_field(field, whole_column, schema->children[number], err);
    if (rc != -ENOTSUP) return rc;
    return error_set(
        err, -EINVAL,
        "column '%s' has the type %s; use columns of numbers, booleans, strings, UUIDs "
        "or timestamps, or lists of those%s",
        excerpt(names_at(fields->selection.names, number)).text, field->type_name.text,
        reader->request->features ? ", by listing them in 'features'" : "");
}

static int start_stream(struct arrow_fields *fields, const struct arrow_containers *containers,
                        const struct source_request *request, struct ArrowArrayStream *stream,
                        struct error *err) {
    assert(fields->count > 0);
    int *numbers = array_zeroed(fields->count, sizeof *numbers);
    if (!numbers) return error_memory(err);
    for (size_t i = 0; i < fields->count; i++) numbers[i] = (int)fields->items[i].number;
    struct arrow_words cause;
    bool started = containers->module->read(containers->file, numbers, fields->count,
                                            request->threads, stream, &cause);
    free(numbers);
    if (!started) return arrow_containers_explain_damage(containers, cause.text, err);

    struct ArrowSchema schema;
    if (stream->get_schema(stream, &schema) != 0)
        return arrow_containers_explain_damage(containers, stream->get_last_error(stream), err);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < fields->count; i++) {
        /* The stream may have other units of time than the file's schema. */
        struct arrow_field *field = &fields->items[i];
        rc = init_field(field, selection_whole_column(&fields->selection, request, field->number),
                        schema.children[i], err);
    }
    schema.release(&schema);
    return rc;
}

int arrow_fields_start(struct arrow_fields *fields, const struct reader *reader,
                       const struct arrow_containers *containers, const struct ArrowSchema *schema,
                       struct ArrowArrayStream *stream, struct error *err) {
    fields->schema_size = (size_t)schema->n_children;
    TRY(build_selection(reader, &fields->selection, schema, err));
    bool *is_selected =
        selection_list_fields(&fields->selection, reader->request, fields->schema_size);
    fields->items = array_zeroed(fields->schema_size, sizeof *fields->items);
    int rc = is_selected && fields->items ? 0 : error_memory(err);
    for (size_t i = 0; !rc && i < fields->schema_size; i++)
        if (is_selected[i]) rc = add_field(fields, reader, containers, schema, i, err);
    free(is_selected);
    TRY(rc);
    return start_stream(fields, containers, reader->request, stream, err);
}

void arrow_fields_free(struct arrow_fields *fields) {
    selection_free(&fields->selection);
    for (size_t i = 0; i < fields->count; i++) arrow_nested_free(&fields->items[i].nested);
    free(fields->items);
}

/* The length of a column's first list that has items, or 0. */
static size_t first_list_length(const struct arrow_column *column, const struct ArrowArray *array) {
    if (column->list_layout == ARROW_NONE || column->fixed_list_length)
        return (size_t)column->fixed_list_length;
    for (int64_t row = 0; row < array->length; row++) {
        struct arrow_list list;
        if (arrow_column_list(column, array, row, &list) && list.count) return (size_t)list.count;
    }
    return 0;
}

int arrow_fields_measure_lists(struct arrow_fields *fields, const struct source_request *request,
                               const struct ArrowArray *batch, struct error *err) {
    struct selection *selection = &fields->selection;
    size_t *by_field = array_zeroed(fields->schema_size + selection->feature_count, sizeof(size_t));
    if (!by_field) return error_memory(err);
    size_t *by_feature = by_field + fields->schema_size;
    for (size_t i = 0; i < fields->count; i++)
        by_field[fields->items[i].number] =
            first_list_length(&fields->items[i].column, batch->children[i]);
    for (size_t i = 0; i < selection->feature_count; i++)
        if (selection->feature_fields[i] != COLUMN_ABSENT)
            by_feature[i] = by_field[selection->feature_fields[i]];
    int rc = selection_set_list_lengths(selection, request, by_feature, err);
    free(by_field);
    return rc;
}

/* The cells of one row, and the memory behind them. */
struct row {
    struct cell *cells;     /* by field of the schema */
    struct array items;     /* struct cell: those of all the row's lists */
    struct array spellings; /* struct cell_spelling: one for each field, and then for each item */
    struct array *wholes;   /* for each field that is read: the memory behind a whole value */
};

static size_t count_items(const struct arrow_fields *fields, const struct ArrowArray *batch,
                          int64_t number) {
    size_t count = 0;
    for (size_t i = 0; i < fields->count; i++) {
        const struct arrow_column *column = &fields->items[i].column;
        struct arrow_list list;
        if (fields->items[i].reading == READ_CELLS && column->list_layout != ARROW_NONE &&
            arrow_column_list(column, batch->children[i], number, &list))
            count += (size_t)list.count;
    }
    return count;
}

static int read_json(const struct arrow_field *field, const struct ArrowArray *array,
                     int64_t number, struct array *text, struct cell *cell, struct error *err) {
    text->size = 0;
    TRY(arrow_nested_write(&field->nested, array, number, text, err));
    *cell = (struct cell){.type = CELL_JSON, .text = {text->data, text->size}};
    if (span_spells(cell->text, "null")) *cell = (struct cell){.type = CELL_MISSING};
    return 0;
}

/* An item that does not convert becomes a list of its own, which the block then refuses. */
struct refused_item {
    struct cell cell;
    struct cell_spelling spelling;
};

static int read_int32s(const struct arrow_field *field, const struct ArrowArray *array,
                       int64_t number, struct array *memory, struct cell *cell, struct error *err) {
    struct arrow_list list = {0};
    arrow_column_list(&field->column, array, number, &list);
    size_t count = (size_t)list.count;
    TRY(array_reserve(memory, MAX(count * sizeof(int32_t), sizeof(struct refused_item)), err));
    int64_t converted = arrow_column_int32s(&field->column, array->children[0], list, memory->data);
    *cell = (struct cell){.type = CELL_INT32S, .int32s = {memory->data, count}};
    if (converted == list.count) return 0;
    struct refused_item *item = memory->data;
    arrow_column_cell(&field->column, array->children[0], list.first + converted, &item->spelling,
                      &item->cell);
    *cell = (struct cell){.type = CELL_LIST, .list = {&item->cell, 1}};
    return 0;
}

static int read_row(const struct arrow_fields *fields, const struct ArrowArray *batch,
                    int64_t number, struct row *row, struct error *err) {
    size_t item_count = count_items(fields, batch, number);
    TRY(array_reserve(&row->items, item_count * sizeof(struct cell), err));
    TRY(array_reserve(&row->spellings, (fields->count + item_count) * sizeof(struct cell_spelling),
                      err));
    struct cell *item = row->items.data;
    struct cell_spelling *spelling = row->spellings.data;
    for (size_t i = 0; i < fields->count; i++) {
        const struct arrow_column *column = &fields->items[i].column;
        const struct ArrowArray *array = batch->children[i];
        struct cell *cell = &row->cells[fields->items[i].number];
        struct arrow_list list;
        if (fields->items[i].reading == READ_JSON) {
            TRY(read_json(&fields->items[i], array, number, &row->wholes[i], cell, err));
        } else if (fields->items[i].reading == READ_INT32S) {
            TRY(read_int32s(&fields->items[i], array, number, &row->wholes[i], cell, err));
        } else if (column->list_layout == ARROW_NONE) {
            arrow_column_cell(column, array, number, spelling++, cell);
        } else if (arrow_column_list(column, array, number, &list)) {
            *cell = (struct cell){.type = CELL_LIST, .list = {item, (size_t)list.count}};
            for (int64_t j = 0; j < list.count; j++)
                arrow_column_cell(column, array->children[0], list.first + j, spelling++, item++);
        } else {
            *cell = (struct cell){.type = CELL_MISSING};
        }
    }
    return 0;
}

/* Adds the type of the field that a bad row is about to its error. */
static void name_bad_type(const struct arrow_fields *fields, size_t number, struct error *err) {
    for (size_t i = 0; i < fields->count; i++)
        if (fields->items[i].number == number)
            text_append(err->message, sizeof err->message, "; column '%s' has the type %s",
                        excerpt(names_at(fields->selection.names, number)).text,
                        fields->items[i].type_name.text);
}

static int add_rows(const struct arrow_fields *fields, const struct reader *reader,
                    const struct ArrowArray *batch, struct row *row, struct source_block *block,
                    struct error *err) {
    for (int64_t i = 0; i < batch->length; i++) {
        if (read_row(fields, batch, batch->offset + i, row, err) < 0) {
            TRY(reader_bad_row(reader, block, err));
        } else if (add_row(&fields->selection, reader->request, row->cells, block, err) < 0) {
            name_bad_type(fields, block->last_field, err);
            TRY(reader_bad_row(reader, block, err));
        }
        block->lines++;
    }
    return 0;
}

static bool has_valid_indexes(const struct arrow_field *field, const struct ArrowArray *array) {
    return field->reading == READ_JSON ? arrow_nested_indexes_valid(&field->nested, array)
                                       : arrow_column_indexes_valid(&field->column, array);
}

int arrow_fields_add_rows(const struct arrow_fields *fields, const struct reader *reader,
                          const struct ArrowArray *batch, struct source_block *block,
                          struct error *err) {
    for (size_t i = 0; i < fields->count; i++)
        if (!has_valid_indexes(&fields->items[i], batch->children[i]))
            return error_set(err, -EBADMSG, "a value is outside its dictionary; " DAMAGE_REMEDY);
    selection_start_block(&fields->selection, reader->request, block);
    struct row row = {.cells = array_zeroed(fields->schema_size, sizeof *row.cells),
                      .wholes = array_zeroed(fields->count, sizeof *row.wholes)};
    int rc = row.cells && row.wholes ? add_rows(fields, reader, batch, &row, block, err)
                                     : error_memory(err);
    for (size_t i = 0; row.wholes && i < fields->count; i++) array_free(&row.wholes[i]);
    free(row.wholes);
    free(row.cells);
    array_free(&row.items);
    array_free(&row.spellings);
    return rc;
}
