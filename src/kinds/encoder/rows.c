#include "kinds/encoder/rows.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/portable_math.h"

enum { SECONDS_PER_HOUR = 3600, SECONDS_PER_DAY = HOURS_PER_DAY * SECONDS_PER_HOUR };

/* Whether a number is HH, YYMMDDHH or YYYYMMDDHH. The date is checked too, so that another sort of
 * time, such as seconds since 1970, is not taken for one of these. */
static bool is_hour(int64_t time) {
    static const int days_in_month[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (time < 0 || time % 100 >= HOURS_PER_DAY) return false;
    if (time < HOURS_PER_DAY) return true;

    int64_t day = time / 100 % 100;
    int64_t month = time / 10000 % 100;
    int64_t century = time / 100000000;
    if (month < 1 || month > 12) return false;
    if (day < 1 || day > days_in_month[month - 1]) return false;
    return century == 0 || century == 19 || century == 20;
}

static int parse_hour(const struct source_column *column, const struct cell *cell, uint32_t *hour,
                      struct error *err) {
    (void)column;
    int64_t number;
    if (cell_integer(cell, &number) && is_hour(number)) {
        *hour = (uint32_t)(number % 100);
        return 0;
    }
    struct cell_spelling spelling;
    struct span text = span_trim(cell_text(cell, &spelling));
    bool lacks_hour = cell->type == CELL_TEXT && text.size <= strlen("YYYY-MM-DD");
    struct timestamp time;
    if (lacks_hour || !cell_timestamp(cell, NULL, &time) || !time.is_date)
        return error_set(
            err, -EINVAL,
            "the hour '%s' is not a time as YYMMDDHH or HH, with HH from 00 to 23, nor "
            "one such as 2024-03-05 14:32; correct it",
            excerpt(text).text);
    int64_t second_of_day = (time.whole % SECONDS_PER_DAY + SECONDS_PER_DAY) % SECONDS_PER_DAY;
    *hour = (uint32_t)(second_of_day / SECONDS_PER_HOUR);
    return 0;
}

static struct source_column column_of(const struct field *field, size_t index) {
    struct source_column column = {
        .key = field_type_names[field->type],
        .name = json_string_value(json_array_get(field->columns, index)),
        .type = COLUMN_TEXT,
        .listed = true,
    };
    if (field->type == FIELD_HOUR) {
        column.type = COLUMN_CODE;
        column.encode = parse_hour;
    } else if (field->type == FIELD_BUCKETIZED || field->type == FIELD_DENSE) {
        column.type = COLUMN_MEASURE;
    } else {
        column.id_noun = column.name;
    }
    if (field->type == FIELD_LIST) {
        column.lists = LISTS_KEPT;
        column.separator = json_string_value(field->separator);
    }
    return column;
}

int row_format_init(struct row_format *format, const struct encoder *encoder,
                    struct row_extras extras, struct error *err) {
    *format =
        (struct row_format){.encoder = encoder, .row_words = encoder_words(encoder) + extras.words};
    format->draft_words = draft_value_word(format, encoder_count(encoder, FIELD_BUCKETIZED));

    size_t total = extras.column_count;
    for (size_t f = 0; f < encoder->count; f++)
        total += json_array_size(encoder->fields[f].columns);
    format->columns = array_zeroed(total, sizeof *format->columns);
    if (!format->columns) return error_memory(err);

    for (size_t f = 0; f < encoder->count; f++) {
        const struct field *field = &encoder->fields[f];
        for (size_t i = 0; i < json_array_size(field->columns); i++)
            format->columns[format->column_count++] = column_of(field, i);
    }
    for (size_t i = 0; i < extras.column_count; i++)
        format->columns[format->column_count++] = extras.columns[i];
    return 0;
}

void row_format_free(struct row_format *format) {
    free(format->columns);
}

void row_buffer_free(struct row_buffer *buffer) {
    array_free(&buffer->words);
    array_free(&buffer->scratch);
}

/* The column's type is one that a field can have, or COLUMN_TIME. */
static struct span bytes_of_cell(enum column_type type, const void *values, size_t row) {
    if (type == COLUMN_TEXT) return ((const struct span *)values)[row];
    if (type == COLUMN_TIME) {
        const struct timestamp *time = (const struct timestamp *)values + row;
        return (struct span){(const char *)time, offsetof(struct timestamp, is_date)};
    }
    size_t size = type == COLUMN_CODE ? sizeof(uint32_t) : sizeof(double);
    return (struct span){(const char *)values + row * size, size};
}

/* Appends a cell's length, and then its bytes. */
static inline int append_cell(struct array *bytes, struct span cell, struct error *err) {
    uint32_t length = (uint32_t)cell.size;
    size_t new_size = bytes->size + sizeof length + length;
    if (new_size > bytes->capacity) TRY(array_reserve(bytes, new_size, err));

    char *out = (char *)bytes->data + bytes->size;
    memcpy(out, &length, sizeof length);
    if (cell.data) memcpy(out + sizeof length, cell.data, length);
    bytes->size = new_size;
    return 0;
}

/* No value of a list is empty, so an empty cell marks its end. */
static int append_list(struct array *bytes, const struct span *values, struct value_range list,
                       struct error *err) {
    for (size_t i = list.first; i < list.end; i++) TRY(append_cell(bytes, values[i], err));
    return append_cell(bytes, (struct span){0}, err);
}

int rows_hash_cells(const struct row_format *format, const struct cell_range *cells, size_t row,
                    struct array *scratch, uint64_t *hash, struct error *err) {
    scratch->size = 0;
    for (size_t i = 0; i < cells->column_count; i++) {
        size_t column = cells->first_column + i;
        const void *values = block_values(cells->block, column);
        if (format->columns[column].lists == LISTS_KEPT)
            TRY(append_list(scratch, values, block_list(cells->block, column, row), err));
        else
            TRY(append_cell(scratch, bytes_of_cell(format->columns[column].type, values, row),
                            err));
    }
    *hash = hash64(scratch->data, scratch->size);
    return 0;
}

void rows_count_ids(const struct row_format *format, const uint32_t *rows, size_t count,
                    struct id_counts *counts) {
    const struct encoder *encoder = format->encoder;
    for (size_t f = 0; f < encoder->count; f++) {
        const struct field *field = &encoder->fields[f];
        if (!field->dictionary_owner) continue;
        struct id_counts sum = counts[f];
        for (size_t i = 0; i < count; i++) {
            const uint32_t *row = rows + i * format->row_words;
            size_t ids = row_id_count(encoder, row, f);
            for (size_t k = 0; k < ids; k++)
                sum.unknown += row[field->first_word + k] == FIELD_UNKNOWN_ID;
            sum.all += ids;
        }
        counts[f] = sum;
    }
}

/* One field of a block's rows, while it is being encoded. */
struct field_task {
    const struct field *field;
    struct cell_range cells;
    const void *values; /* of the first of its columns */
    size_t rows;
    uint32_t *out; /* the field's word in row i is out[i * stride] */
    size_t stride;
    struct array *scratch;
};

static int put_categorical(const struct field_task *task, struct error *err) {
    _Static_assert((uint32_t)(STRTAB_ABSENT + 1) == FIELD_UNKNOWN_ID, "absent wraps to unknown");
    TRY(array_reserve(task->scratch, task->rows * sizeof(uint32_t), err));
    uint32_t *numbers = task->scratch->data;
    strtab_find(&task->field->dictionary, task->values, task->rows, numbers);
    for (size_t i = 0; i < task->rows; i++) task->out[i * task->stride] = numbers[i] + 1;
    return 0;
}

static void put_hours(const struct field_task *task) {
    const uint32_t *hours = task->values;
    for (size_t i = 0; i < task->rows; i++) task->out[i * task->stride] = hours[i];
}

static void put_buckets(const struct field_task *task) {
    const double *values = task->values;
    for (size_t i = 0; i < task->rows; i++)
        task->out[i * task->stride] = field_bucket(task->field, values[i]);
}

static uint32_t hashed_id(const struct field *field, struct span text) {
    return (uint32_t)(hash64(text.data, text.size) % field->size);
}

static void put_hashed(const struct field_task *task) {
    const struct span *texts = task->values;
    for (size_t i = 0; i < task->rows; i++)
        task->out[i * task->stride] = hashed_id(task->field, texts[i]);
}

/* words is the start of the block's rows. */
static void put_lists(const struct field_task *task, uint32_t *words, bool as_drafts) {
    assert(task->values);
    const struct field *field = task->field;
    for (size_t i = 0; i < task->rows; i++) {
        struct value_range kept =
            list_kept_values(field, task->cells.block, task->cells.first_column, i);
        const struct span *texts = (const struct span *)task->values + kept.first;
        size_t length = kept.end - kept.first;
        task->out[i * task->stride] = (uint32_t)length;

        uint32_t *ids = words + i * task->stride + field->first_word;
        if (!field->dictionary_owner) {
            for (size_t k = 0; k < length; k++) ids[k] = hashed_id(field, texts[k]);
        } else if (!as_drafts) {
            strtab_find(&field->dictionary_owner->dictionary, texts, length, ids);
            for (size_t k = 0; k < length; k++) ids[k]++; /* as in put_categorical */
        }
    }
}

static int put_crossed(const struct row_format *format, const struct field_task *task,
                       struct error *err) {
    for (size_t i = 0; i < task->rows; i++) {
        uint64_t hash;
        TRY(rows_hash_cells(format, &task->cells, i, task->scratch, &hash, err));
        task->out[i * task->stride] = (uint32_t)(hash % task->field->size);
    }
    return 0;
}

/* A missing value is NaN, and becomes 0. */
static float dense_value(enum dense_transform transform, double value) {
    if (transform == TRANSFORM_LOG1P) return (float)portable_log1p(value > 0 ? value : 0);
    if (isnan(value)) return 0;
    return (float)value + 0; /* the sum turns -0 into 0 */
}

static void put_dense(enum dense_transform transform, const struct field_task *task) {
    const double *values = task->values;
    size_t rows = task->rows;
    for (size_t i = 0; i < rows; i++) {
        float value = dense_value(transform, values[i]);
        memcpy(&task->out[i * task->stride], &value, sizeof value);
    }
}

static int encode_field(const struct row_format *format, const struct field_task *task,
                        struct error *err) {
    assert(task->values); /* a field's columns are never optional */
    switch (task->field->type) {
    case FIELD_CATEGORICAL: return put_categorical(task, err);
    case FIELD_CROSSED: return put_crossed(format, task, err);
    case FIELD_HOUR: put_hours(task); break;
    case FIELD_BUCKETIZED: put_buckets(task); break;
    case FIELD_HASHED: put_hashed(task); break;
    default: put_dense(format->encoder->transform, task);
    }
    return 0;
}

/* Keeps a bucketized field's values in drafts. out is where that of the first draft goes. */
static void keep_values(const struct field_task *task, uint32_t *out) {
    const double *values = task->values;
    assert(values);
    for (size_t i = 0; i < task->rows; i++)
        memcpy(out + i * task->stride, &values[i], sizeof *values);
}

int rows_encode(const struct row_format *format, const struct source_block *block, bool as_drafts,
                struct row_buffer *buffer, struct error *err) {
    size_t stride = as_drafts ? format->draft_words : format->row_words;
    buffer->words.size = 0;
    TRY(array_resize(&buffer->words, block->rows * stride * sizeof(uint32_t), err));
    uint32_t *words = buffer->words.data;

    size_t column = 0;
    size_t bucketized = 0;
    for (size_t f = 0; f < format->encoder->count; f++) {
        const struct field *field = &format->encoder->fields[f];
        size_t column_count = json_array_size(field->columns);
        assert(column + column_count <= block->column_count);
        const struct field_task task = {
            .field = field,
            .cells = {.block = block, .first_column = column, .column_count = column_count},
            .values = block_values(block, column),
            .rows = block->rows,
            .out = words + f,
            .stride = stride,
            .scratch = &buffer->scratch,
        };
        column += column_count;

        if (as_drafts && field->type == FIELD_CATEGORICAL) continue;
        if (as_drafts && field->type == FIELD_BUCKETIZED) {
            keep_values(&task, words + draft_value_word(format, bucketized));
            bucketized++;
        } else if (field->type == FIELD_LIST) {
            put_lists(&task, words, as_drafts);
        } else {
            TRY(encode_field(format, &task, err));
        }
    }
    return 0;
}
