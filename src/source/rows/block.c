#include "source/rows/block.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "source/rows/bad_value.h"
#include "source/rows/int32_list.h"

enum { TEXT_PAGE_BYTES = 64 << 10, MIN_CAPACITY_ROWS = 16 };

/* A block does not know its columns' types, so each column gets memory for the widest. */
union widest_value {
    struct span text;
    double number;
    struct timestamp time;
};

static size_t page_count(const struct source_block *block) {
    return block->text_pages.size / sizeof(char *);
}

static bool is_plain(const struct source_block *block, const struct source_column *column) {
    bool is_respelt = column->labels || (column->id_noun && block->rules->numeric_ids);
    return column->lists != LISTS_KEPT && !is_respelt && !block->has_missing_markers;
}

int block_init(struct source_block *block, const struct source_column *columns, size_t column_count,
               const struct cell_rules *rules, struct error *err) {
    *block = (struct source_block){
        .rules = rules, .has_missing_markers = json_array_size(rules->missing.values) > 0};
    block->columns = array_zeroed(column_count, sizeof *block->columns);
    if (!block->columns) return error_memory(err);
    block->column_count = column_count;
    for (size_t i = 0; i < column_count; i++)
        block->columns[i].is_plain = is_plain(block, &columns[i]);
    return 0;
}

static void clear_features(struct block_features *features) {
    features->sparse = false;
    features->width = 0;
    features->reach = 0;
    features->values.size = 0;
    features->indices.size = 0;
    features->ends.size = 0;
}

void block_clear(struct source_block *block) {
    char **pages = block->text_pages.data;
    for (size_t i = 0; i < page_count(block); i++) free(pages[i]);
    block->text_pages.size = 0;
    for (size_t i = 0; i < block->column_count; i++) block->columns[i].present = false;
    clear_features(&block->features);
    block->rows = 0;
    block->is_token_file = false;
    block->lacks_bounds = false;
    block->continues_row = false;
    block->lines = 0;
    block->bad_rows = 0;
    block->gaps.size = 0;
    block->failed_on_row = false;
    block->rejected_row = NO_ROW;
    block->decimal_marks = (struct decimal_marks){0};
    block->has_warning = false;
    block->has_rounded_integer = false;
}

void block_free(struct source_block *block) {
    block_clear(block);
    array_free(&block->text_pages);
    array_free(&block->gaps);
    array_free(&block->row_lines);
    array_free(&block->features.values);
    array_free(&block->features.indices);
    array_free(&block->features.ends);
    for (size_t i = 0; i < block->column_count; i++) {
        array_free(&block->columns[i].values);
        array_free(&block->columns[i].list_ends);
    }
    free(block->columns);
}

int block_grow(struct source_block *block, struct error *err) {
    assert(block->rows == block->capacity_rows);
    size_t rows = MAX(2 * block->rows, MIN_CAPACITY_ROWS);
    for (size_t i = 0; i < block->column_count; i++)
        TRY(array_reserve(&block->columns[i].values, rows * sizeof(union widest_value), err));
    block->capacity_rows = rows;
    return 0;
}

/* Copies *text into the block's pages, and points it at the copy. */
static int copy_text(struct source_block *block, struct span *text, struct error *err) {
    if (!page_count(block) || block->last_page_used_bytes + text->size > TEXT_PAGE_BYTES) {
        char *page = malloc(MAX(text->size, TEXT_PAGE_BYTES) + ARRAY_SLACK);
        if (!page || array_append(&block->text_pages, &page, sizeof page, err) < 0) {
            free(page);
            return error_memory(err);
        }
        block->last_page_used_bytes = 0;
    }
    char **pages = block->text_pages.data;
    char *copy = pages[page_count(block) - 1] + block->last_page_used_bytes;
    memcpy(copy, text->data, text->size);
    text->data = copy;
    block->last_page_used_bytes += text->size;
    return 0;
}

static bool is_invalid_text(const struct cell *cell) {
    return cell->type == CELL_TEXT && !cell->known_ascii && !text_valid(cell->text);
}

/* A database's word for null would otherwise become one user or item with a great many rows. Lower
 * case "null" and "nan" are left alone, as they are ordinary words and names. */
static void warn_of_null_word(struct source_block *block, const struct source_column *column,
                              struct span id) {
    static const char *const words[] = {"\\N", "NULL", "NA", "N/A", "NaN", "None", "<NA>", "#N/A"};
    if (block->rules->missing.values || id.size > 4) return;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (id.size == strlen(words[i]) && memcmp(id.data, words[i], id.size) == 0)
            block_warn(
                block,
                "the %s '%s' is read as an id; if it stands for no value, list it in "
                "'missing', in quotes, and set bad_rows: skip, and otherwise set missing: []",
                column->key, words[i]);
}

static int put_text(struct source_block *block, const struct source_column *column,
                    const struct cell *cell, struct span *text, struct error *err) {
    struct cell_spelling buffer;
    *text = cell->type == CELL_TEXT ? cell->text : cell_text(cell, &buffer);
    bool is_empty_id = !text->size && column->type == COLUMN_ID;
    if (is_empty_id || is_invalid_text(cell)) return bad_value_in_column(column, cell, err);
    if (column->type == COLUMN_ID && !column->labels) warn_of_null_word(block, column, *text);
    return cell->in_chunk ? 0 : copy_text(block, text, err);
}

static int put_code(const struct source_column *column, const struct cell *cell, uint32_t *code,
                    struct error *err) {
    if (is_invalid_text(cell)) return bad_value_in_column(column, cell, err);
    return column->encode(column, cell, code, err);
}

static bool to_finite_float(const struct cell *cell, float *value) {
    return cell_feature(cell, value) && isfinite(*value);
}

/* Stores the cell as value number at among the values. */
static inline int convert(struct source_block *block, const struct source_column *column,
                          const struct cell *cell, void *values, size_t at, struct error *err) {
    bool converted;
    switch (column->type) {
    case COLUMN_NUMBER: converted = cell_number(cell, (double *)values + at); break;
    case COLUMN_MEASURE: converted = cell_measure(cell, (double *)values + at); break;
    case COLUMN_FLOAT: converted = to_finite_float(cell, (float *)values + at); break;
    case COLUMN_INTEGER: converted = cell_integer(cell, (int64_t *)values + at); break;
    case COLUMN_TIME:
        converted = cell_timestamp(cell, column->time_format, (struct timestamp *)values + at);
        break;
    case COLUMN_CODE: return put_code(column, cell, (uint32_t *)values + at, err);
    case COLUMN_INT32:
        return int32_of_cell(cell, (int32_t *)values + at) ? 0 : int32_explain(column, cell, err);
    default: return put_text(block, column, cell, (struct span *)values + at, err);
    }
    return converted ? 0 : bad_value_in_column(column, cell, err);
}

static bool is_marked_missing(const struct source_block *block, const struct cell *cell) {
    return block->has_missing_markers &&
           value_list_find(&block->rules->missing, cell) != VALUE_ABSENT;
}

bool block_feature(const struct source_block *block, const struct cell *cell, float *value) {
    *value = NAN;
    return is_marked_missing(block, cell) || cell_feature(cell, value);
}

static int find_label(const struct source_column *column, const struct cell *cell,
                      struct cell *label, struct error *err) {
    uint32_t index = value_list_find(column->labels, cell);
    if (index == VALUE_ABSENT) return bad_value_in_column(column, cell, err);
    const char *name = json_string_value(json_array_get(column->labels->values, index));
    if (column->type == COLUMN_ID)
        *label = (struct cell){.type = CELL_TEXT, .text = span_of(name)};
    else
        *label = (struct cell){.type = CELL_INT, .whole = index};
    return 0;
}

/* Applies the rules and the column's labels to a cell, and converts the result. This and put_list
 * stay out of line, so that block_put is quick for plain columns. */
__attribute__((noinline)) static int put_value(struct source_block *block,
                                               const struct source_column *column,
                                               const struct cell *cell, void *values, size_t at,
                                               struct error *err) {
    if (!cell_is_single(cell)) return bad_value_in_column(column, cell, err);
    struct cell meant = {.type = CELL_MISSING};
    struct cell_spelling buffer;
    if (is_marked_missing(block, cell)) {
        bool may_be_missing = column->type == COLUMN_TEXT || column->type == COLUMN_MEASURE ||
                              column->type == COLUMN_JSON;
        if (!may_be_missing) return bad_value_marked_missing(column, cell, err);
    } else if (column->labels) {
        TRY(find_label(column, cell, &meant, err));
    } else if (column->id_noun && block->rules->numeric_ids) {
        meant.type = CELL_TEXT;
        if (!cell_numeric_id(cell, &buffer, &meant.text))
            return bad_value_rounded_id(column->key, meant.text, err);
    } else {
        return convert(block, column, cell, values, at, err);
    }
    return convert(block, column, &meant, values, at, err);
}

/* Adds an id to a column's values, of which there are *count so far, unless it is empty. */
static int append_id(struct source_block *block, struct array *values,
                     const struct source_column *column, const struct cell *id, size_t *count,
                     struct error *err) {
    TRY(array_reserve(values, (*count + 1) * sizeof(struct span), err));
    TRY(put_value(block, column, id, values->data, *count, err));
    const struct span *ids = values->data;
    if (ids[*count].size) (*count)++;
    return 0;
}

/* append_id for each part of a text. */
static int append_ids_in_text(struct source_block *block, struct array *values,
                              const struct source_column *column, const struct cell *cell,
                              size_t *count, struct error *err) {
    struct span rest = span_trim(cell->text);
    if (!rest.size || is_marked_missing(block, cell)) return 0;
    /* The config is at fault and not the row, so bad_rows: skip does not apply. */
    if (!column->separator)
        return error_set(err, -EBADMSG,
                         "the %s value '%s' is text and not a list; give its 'separator' under %s",
                         column->name, excerpt(rest).text, column->key);
    if (rest.data[0] == '[' && rest.data[rest.size - 1] == ']')
        block_warn(block,
                   "the brackets of the %s value '%s' are read as parts of its ids; remove them, "
                   "or save real lists in JSON Lines or Parquet",
                   column->name, excerpt(rest).text);

    size_t separator_size = strlen(column->separator);
    struct cell id = *cell;
    while (rest.size) {
        const char *stop = memmem(rest.data, rest.size, column->separator, separator_size);
        size_t size = stop ? (size_t)(stop - rest.data) : rest.size;
        id.text = span_trim((struct span){rest.data, size});
        if (id.text.size) TRY(append_id(block, values, column, &id, count, err));
        size_t used = stop ? size + separator_size : size;
        rest = (struct span){rest.data + used, rest.size - used};
    }
    return 0;
}

__attribute__((noinline)) static int put_list(struct source_block *block, struct block_column *out,
                                              const struct source_column *column,
                                              const struct cell *cell, struct error *err) {
    struct cell_list list = {.items = cell, .count = cell->type == CELL_MISSING ? 0 : 1};
    if (cell->type == CELL_LIST) list = cell->list;
    TRY(array_reserve(&out->list_ends, (block->rows + 1) * sizeof(size_t), err));
    size_t *ends = out->list_ends.data;
    size_t first = block->rows ? ends[block->rows - 1] : 0;
    if (column->type == COLUMN_INT32) {
        ends[block->rows] = first;
        if (cell->type == CELL_TEXT && is_marked_missing(block, cell)) return 0;
        return int32_list_append(column, cell, &out->values, &ends[block->rows], err);
    }
    if (column->id_noun) {
        size_t *end = &ends[block->rows];
        *end = first;
        if (cell->type == CELL_TEXT)
            return append_ids_in_text(block, &out->values, column, cell, end, err);
        for (size_t i = 0; i < list.count; i++)
            TRY(append_id(block, &out->values, column, &list.items[i], end, err));
        return 0;
    }
    ends[block->rows] = first + list.count;
    TRY(array_reserve(&out->values, ends[block->rows] * sizeof(union widest_value), err));
    for (size_t i = 0; i < list.count; i++)
        TRY(put_value(block, column, &list.items[i], out->values.data, first + i, err));
    return 0;
}

static int put_json(struct source_block *block, struct block_column *out,
                    const struct source_column *column, const struct cell *json,
                    struct error *err) {
    struct cell text = *json;
    text.type = CELL_TEXT;
    return put_text(block, column, &text, (struct span *)out->values.data + block->rows, err);
}

int block_put(struct source_block *block, size_t index, const struct source_column *column,
              const struct cell *cell, struct error *err) {
    struct block_column *out = &block->columns[index];
    if (out->is_plain && cell_is_single(cell))
        return convert(block, column, cell, out->values.data, block->rows, err);
    if (column->lists == LISTS_KEPT) return put_list(block, out, column, cell, err);
    if (column->type == COLUMN_JSON && cell->type == CELL_JSON)
        return put_json(block, out, column, cell, err);
    return put_value(block, column, cell, out->values.data, block->rows, err);
}

int block_keep_line(struct source_block *block, struct error *err) {
    block->row_lines.size = block->rows * sizeof block->lines;
    return array_append(&block->row_lines, &block->lines, sizeof block->lines, err);
}

void block_note_bad_row(struct source_block *block, size_t line, const struct error *cause) {
    struct row_problem *shown = block->first_bad_rows;
    size_t place = MIN(block->bad_rows, BAD_ROWS_SHOWN);
    for (; place > 0 && shown[place - 1].line > line; place--)
        if (place < BAD_ROWS_SHOWN) shown[place] = shown[place - 1];
    if (place < BAD_ROWS_SHOWN) shown[place] = (struct row_problem){.line = line, .cause = *cause};
    block->bad_rows++;
}

int block_skip_row(struct source_block *block, struct error *err) {
    block_note_bad_row(block, block->lines, err);
    return array_append(&block->gaps, &block->rows, sizeof block->rows, err);
}

void block_warn(struct source_block *block, const char *format, ...) {
    if (block->has_warning) return;
    block->has_warning = true;
    block->warning.line = block->lines;
    va_list args;
    va_start(args, format);
    vsnprintf(block->warning.cause.message, sizeof block->warning.cause.message, format, args);
    va_end(args);
}
