#include "source/rows/block.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "source/io/input.h"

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

int block_init(struct source_block *block, size_t column_count, struct error *err) {
    *block = (struct source_block){0};
    block->columns = array_zeroed(column_count, sizeof *block->columns);
    if (!block->columns) return error_memory(err);
    block->column_count = column_count;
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
    block->lines = 0;
    block->bad_rows = 0;
    block->gaps.size = 0;
    block->has_warning = false;
}

void block_free(struct source_block *block) {
    block_clear(block);
    array_free(&block->text_pages);
    array_free(&block->gaps);
    array_free(&block->features.values);
    array_free(&block->features.indices);
    array_free(&block->features.ends);
    for (size_t i = 0; i < block->column_count; i++) array_free(&block->columns[i].values);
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

/* Fails with the reason why valid text is not of the column's type. */
static int explain_wrong_type(const struct source_column *column, const char *noun,
                              const char *value, struct error *err) {
    switch (column->type) {
    case COLUMN_INTEGER:
        return error_set(err, -EINVAL, "the %s '%s' is not a whole number; correct it", noun,
                         value);
    case COLUMN_MEASURE:
        return error_set(err, -EINVAL,
                         "the %s '%s' is not a plain number that float32 can hold; write it like "
                         "1234.5, or leave it empty if it is missing",
                         noun, value);
    case COLUMN_TIME:
        if (column->time_format)
            return error_set(
                err, -EINVAL,
                "the %s '%s' is not a date in the time_format '%s'; correct one of them", noun,
                value, column->time_format);
        return error_set(err, -EINVAL,
                         "the %s '%s' is neither a plain number nor an ISO 8601 date; correct it, "
                         "or describe it in time_format",
                         noun, value);
    default:
        return error_set(err, -EINVAL,
                         "the %s '%s' is not a plain, finite number; write it like 1234.5", noun,
                         value);
    }
}

/* Fails with the reason why a cell cannot go into the column. */
static int explain_bad_cell(const struct source_column *column, const struct cell *cell,
                            struct error *err) {
    char noun[160];
    if (column->listed)
        snprintf(noun, sizeof noun, "%s value", excerpt(span_of(column->name)).text);
    else
        snprintf(noun, sizeof noun, "%s", column->key);

    struct cell_spelling buffer;
    struct span text = cell_text(cell, &buffer);
    if (!text.size) return error_set(err, -EINVAL, "the %s is empty; fill it in", noun);
    struct excerpt value = excerpt(text);
    if (text_valid(text)) return explain_wrong_type(column, noun, value.text, err);
    const char *flaw = memchr(text.data, 0, text.size) ? "holds a NUL byte" : "is not valid UTF-8";
    return error_set(err, -EINVAL, "the %s '%s' %s; " ENCODING_REMEDY, noun, value.text, flaw);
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

static int put_text(struct source_block *block, const struct source_column *column,
                    const struct cell *cell, struct span *text, struct error *err) {
    struct cell_spelling buffer;
    *text = cell->type == CELL_TEXT ? cell->text : cell_text(cell, &buffer);
    bool is_empty_id = !text->size && column->type == COLUMN_ID;
    if (is_empty_id || is_invalid_text(cell)) return explain_bad_cell(column, cell, err);
    return cell->in_chunk ? 0 : copy_text(block, text, err);
}

static int put_code(const struct source_column *column, const struct cell *cell, uint32_t *code,
                    struct error *err) {
    if (is_invalid_text(cell)) return explain_bad_cell(column, cell, err);
    return column->encode(column, cell, code, err);
}

static bool to_finite_float(const struct cell *cell, float *value) {
    return cell_feature(cell, value) && isfinite(*value);
}

int block_put(struct source_block *block, size_t index, const struct source_column *column,
              const struct cell *cell, struct error *err) {
    void *values = block->columns[index].values.data;
    size_t row = block->rows;
    bool converted;
    switch (column->type) {
    case COLUMN_NUMBER: converted = cell_number(cell, (double *)values + row); break;
    case COLUMN_MEASURE: converted = cell_measure(cell, (double *)values + row); break;
    case COLUMN_FLOAT: converted = to_finite_float(cell, (float *)values + row); break;
    case COLUMN_INTEGER: converted = cell_integer(cell, (int64_t *)values + row); break;
    case COLUMN_TIME:
        converted = cell_timestamp(cell, column->time_format, (struct timestamp *)values + row);
        break;
    case COLUMN_CODE: return put_code(column, cell, (uint32_t *)values + row, err);
    default: return put_text(block, column, cell, (struct span *)values + row, err);
    }
    return converted ? 0 : explain_bad_cell(column, cell, err);
}

int block_skip_row(struct source_block *block, struct error *err) {
    if (block->bad_rows < BAD_ROWS_SHOWN)
        block->first_bad_rows[block->bad_rows] =
            (struct row_problem){.line = block->lines, .cause = *err};
    block->bad_rows++;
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

int block_explain_feature(const struct cell *cell, const char *where, struct error *err) {
    struct cell_spelling buffer;
    struct excerpt value = excerpt(cell_text(cell, &buffer));
    double number;
    if (cell_number(cell, &number))
        return error_set(err, -EINVAL, "'%s' in %s is too large for float32; scale it down",
                         value.text, where);
    return error_set(err, -EINVAL,
                     "'%s' in %s is not a number; write it like 1234.5, or leave it empty if it is "
                     "missing, or list the numeric columns in 'features'",
                     value.text, where);
}
