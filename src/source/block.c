#include "source/block.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "source/input.h"

union widest_value {
    struct span text;
    double number;
    struct instant time;
};

int block_init(struct source_block *block, size_t column_count, struct error *err) {
    *block = (struct source_block){.columns = array_zeroed(column_count, sizeof *block->columns)};
    if (!block->columns) return error_memory(err);
    block->column_count = column_count;
    return 0;
}

void block_free(struct source_block *block) {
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

static int explain(const struct source_column *column, struct span text, struct error *err) {
    const char *key = column->key;
    if (!text.size) return error_set(err, -EINVAL, "the %s is empty; fill it in", key);
    struct excerpt value = excerpt(text);
    if (!text_valid(text))
        return error_set(err, -EINVAL, "the %s '%s' %s; " ENCODING_REMEDY, key, value.text,
                         memchr(text.data, 0, text.size) ? "holds a NUL byte"
                                                         : "is not valid UTF-8");
    if (column->type == COLUMN_NUMBER)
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

int block_put_text(struct source_block *block, size_t index, const struct source_column *column,
                   struct span text, struct field_style style, struct error *err) {
    void *values = block->columns[index].values.data;
    bool good;
    if (column->type == COLUMN_NUMBER) {
        good = number_parse(span_trim(text), style.decimal_comma, (double *)values + block->rows);
    } else if (column->type == COLUMN_TIME) {
        good = instant_parse(span_trim(text), column->time_format, style.decimal_comma,
                             (struct instant *)values + block->rows);
    } else {
        ((struct span *)values)[block->rows] = text;
        good = (text.size || column->type == COLUMN_TEXT) && (style.plain || text_valid(text));
    }
    return good ? 0 : explain(column, text, err);
}
