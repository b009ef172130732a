#include "source/rows/block.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "source/io/input.h"

enum { TEXT_PAGE = 64 << 10 };

union widest_value {
    struct span text;
    double number;
    struct timestamp time;
};

int block_init(struct source_block *block, size_t column_count, struct error *err) {
    *block = (struct source_block){.columns = array_zeroed(column_count, sizeof *block->columns)};
    if (!block->columns) return error_memory(err);
    block->column_count = column_count;
    return 0;
}

void block_clear(struct source_block *block) {
    struct block_features *features = &block->features;
    for (size_t i = 0; i < block->pages.size / sizeof(char *); i++)
        free(((char **)block->pages.data)[i]);
    for (size_t i = 0; i < block->column_count; i++) block->columns[i].present = false;
    block->rows = block->lines = block->bad_rows = block->gaps.size = block->pages.size = 0;
    block->doubt.cause.code = 0;
    features->sparse = false;
    features->width = features->reach = features->values.size = features->indices.size =
        features->ends.size = 0;
}

void block_free(struct source_block *block) {
    block_clear(block);
    array_free(&block->pages);
    array_free(&block->gaps);
    array_free(&block->features.values);
    array_free(&block->features.indices);
    array_free(&block->features.ends);
    for (size_t i = 0; i < block->column_count; i++) array_free(&block->columns[i].values);
    free(block->columns);
}

int block_grow(struct source_block *block, struct error *err) {
    size_t capacity = MAX(2 * block->rows, 16);
    for (size_t i = 0; i < block->column_count; i++)
        TRY(array_reserve(&block->columns[i].values, capacity * sizeof(union widest_value), err));
    block->capacity = capacity;
    return 0;
}

static int explain(const struct source_column *column, const struct cell *cell, struct error *err) {
    struct cell_spelling room;
    struct span text = cell_text(cell, &room);
    char key[160];
    snprintf(key, sizeof key, "%s%s",
             column->listed ? excerpt(span_of(column->name)).text : column->key,
             column->listed ? " value" : "");
    if (!text.size) return error_set(err, -EINVAL, "the %s is empty; fill it in", key);
    struct excerpt value = excerpt(text);
    if (!text_valid(text))
        return error_set(err, -EINVAL, "the %s '%s' %s; " ENCODING_REMEDY, key, value.text,
                         memchr(text.data, 0, text.size) ? "holds a NUL byte"
                                                         : "is not valid UTF-8");
    if (column->type == COLUMN_INTEGER)
        return error_set(err, -EINVAL, "the %s '%s' is not a whole number; correct it", key,
                         value.text);
    if (column->type == COLUMN_MEASURE)
        return error_set(err, -EINVAL,
                         "the %s '%s' is not a plain number that float32 can hold; write it like "
                         "1234.5, or leave it empty if it is missing",
                         key, value.text);
    if (column->type != COLUMN_TIME)
        return error_set(err, -EINVAL,
                         "the %s '%s' is not a plain, finite number; write it like 1234.5", key,
                         value.text);
    if (column->time_format)
        return error_set(err, -EINVAL,
                         "the %s '%s' is not a date in the time_format '%s'; correct one of them",
                         key, value.text, column->time_format);
    return error_set(err, -EINVAL,
                     "the %s '%s' is neither a plain number nor an ISO 8601 date; correct it, or "
                     "describe it in time_format",
                     key, value.text);
}

static int keep_text(struct source_block *block, struct span *text, struct error *err) {
    if (!block->pages.size || block->page_used + text->size > TEXT_PAGE) {
        char *page = malloc(MAX(text->size, TEXT_PAGE) + ARRAY_SLACK);
        if (!page || array_append(&block->pages, &page, sizeof page, err) < 0) {
            free(page);
            return error_memory(err);
        }
        block->page_used = 0;
    }
    char *page = ((char **)block->pages.data)[block->pages.size / sizeof page - 1];
    text->data = memcpy(page + block->page_used, text->data, text->size);
    block->page_used += text->size;
    return 0;
}

static int put_text(struct source_block *block, const struct source_column *column,
                    const struct cell *cell, struct span *text, struct error *err) {
    struct cell_spelling room;
    *text = cell->type == CELL_TEXT ? cell->text : cell_text(cell, &room);
    if ((!text->size && column->type == COLUMN_ID) ||
        (cell->type == CELL_TEXT && !cell->plain && !text_valid(*text)))
        return explain(column, cell, err);
    return cell->in_chunk ? 0 : keep_text(block, text, err);
}

static int put_code(const struct source_column *column, const struct cell *cell, uint32_t *code,
                    struct error *err) {
    if (cell->type == CELL_TEXT && !cell->plain && !text_valid(cell->text))
        return explain(column, cell, err);
    return column->encode(column, cell, code, err);
}

int block_put(struct source_block *block, size_t index, const struct source_column *column,
              const struct cell *cell, struct error *err) {
    void *values = block->columns[index].values.data;
    size_t row = block->rows;
    bool good;
    switch (column->type) {
    case COLUMN_NUMBER: good = cell_number(cell, (double *)values + row); break;
    case COLUMN_MEASURE: good = cell_measure(cell, (double *)values + row); break;
    case COLUMN_FLOAT:
        good = cell_feature(cell, (float *)values + row) && isfinite(((float *)values)[row]);
        break;
    case COLUMN_INTEGER: good = cell_integer(cell, (int64_t *)values + row); break;
    case COLUMN_TIME:
        good = cell_timestamp(cell, column->time_format, (struct timestamp *)values + row);
        break;
    case COLUMN_CODE: return put_code(column, cell, (uint32_t *)values + row, err);
    default: return put_text(block, column, cell, (struct span *)values + row, err);
    }
    return good ? 0 : explain(column, cell, err);
}

void block_warn(struct source_block *block, const char *format, ...) {
    if (block->doubt.cause.code) return;
    va_list args;
    va_start(args, format);
    vsnprintf(block->doubt.cause.message, sizeof block->doubt.cause.message, format, args);
    va_end(args);
    block->doubt.cause.code = -EINVAL;
    block->doubt.line = block->lines;
}

int block_explain_feature(const struct cell *cell, const char *place, struct error *err) {
    struct cell_spelling room;
    struct excerpt value = excerpt(cell_text(cell, &room));
    double number;
    if (cell_number(cell, &number))
        return error_set(err, -EINVAL, "'%s' in %s is too large for float32; scale it down",
                         value.text, place);
    return error_set(err, -EINVAL,
                     "'%s' in %s is not a number; write it like 1234.5, or leave it empty if it is "
                     "missing, or list the numeric columns in 'features'",
                     value.text, place);
}
