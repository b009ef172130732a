#include "kinds/encoder/rows.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/portable_math.h"
#include "source/rows/names.h"

static int encode_label(const struct source_column *column, const struct cell *cell, uint32_t *code,
                        struct error *err) {
    (void)column;
    double value;
    struct cell_spelling room;
    if (!cell_measure(cell, &value) || (value != 0 && value != 1))
        return error_set(err, -EINVAL,
                         "the label '%s' is neither 0 nor 1; write a click as 1 and "
                         "any other row as 0",
                         excerpt(cell_text(cell, &room)).text);
    memcpy(code, &(float){value == 1 ? 1.0F : 0.0F}, sizeof *code);
    return 0;
}

/* The month and the day are checked too, so that another kind of time is not taken for this one. */
static bool is_hour(int64_t time) {
    static const int days[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int64_t day = time / 100 % 100, month = time / 10000 % 100, century = time / 100000000;
    return time >= 0 && time % 100 < HOURS &&
           (time < HOURS || (month >= 1 && month <= 12 && day >= 1 && day <= days[month - 1] &&
                             (century == 0 || century == 19 || century == 20)));
}

static int encode_hour(const struct source_column *column, const struct cell *cell, uint32_t *code,
                       struct error *err) {
    (void)column;
    int64_t time;
    struct cell_spelling room;
    if (!cell_integer(cell, &time) || !is_hour(time))
        return error_set(err, -EINVAL,
                         "the hour '%s' is not a time as YYMMDDHH or HH, with HH from 00 to 23; "
                         "correct it",
                         excerpt(cell_text(cell, &room)).text);
    *code = (uint32_t)(time % 100);
    return 0;
}

static bool is_label(const struct source_column *label, const json_t *name) {
    json_t *names = json_pack("[O]", name);
    size_t place, found = 0;
    names_match(names, label, 1, &place, &found, &(struct error){0});
    json_decref(names);
    return found;
}

int row_format_init(struct row_format *format, const struct encoder *encoder, const char *label,
                    bool hashed, struct error *err) {
    static const enum column_type types[FIELD_TYPES] = {[FIELD_HOUR] = COLUMN_CODE,
                                                        [FIELD_BUCKETIZED] = COLUMN_MEASURE,
                                                        [FIELD_DENSE] = COLUMN_MEASURE};
    static const char *const label_names[] = {"click", "label", NULL};
    *format = (struct row_format){encoder, .column_count = 1, hashed, .stored = encoder->count + 1};
    format->carried = format->stored + (hashed ? 2 : 0);
    format->drafted = row_number_at(format, encoder_count(encoder, FIELD_BUCKETIZED));
    const struct field *end = encoder->fields + encoder->count;
    for (const struct field *field = encoder->fields; field < end; field++)
        format->column_count += json_array_size(field->columns);
    struct source_column *column = format->columns =
        array_zeroed(format->column_count, sizeof *column);
    if (!column) return error_memory(err);
    struct source_column *last = &column[format->column_count - 1];
    *last =
        (struct source_column){"label", label, label_names, COLUMN_CODE, .encode = encode_label};
    for (const struct field *field = encoder->fields; field < end; field++) {
        for (size_t i = 0; i < json_array_size(field->columns); i++) {
            const char *name = json_string_value(json_array_get(field->columns, i));
            if (is_label(last, json_array_get(field->columns, i)))
                return error_set(err, -EINVAL,
                                 "'%s' is both the label and a feature; take it out of %s, or name "
                                 "another column in 'label'",
                                 name, field_type_names[field->type]);
            *column++ = (struct source_column){field_type_names[field->type], name,
                                               .type = types[field->type], .listed = true,
                                               .encode = encode_hour};
        }
    }
    return 0;
}

void row_format_free(struct row_format *format) {
    free(format->columns);
}

/* One field of a block's rows, while it is being encoded. */
struct task {
    const struct source_block *block;
    size_t column; /* its first in the block */
    uint32_t *out; /* in the first row */
    size_t stride;
    struct array *scratch;
};

static void copy_codes(const struct task *task) {
    const uint32_t *codes = block_values(task->block, task->column);
    for (size_t i = 0; i < task->block->rows; i++) task->out[i * task->stride] = codes[i];
}

static int look_up(const struct field *field, const struct task *task, struct error *err) {
    size_t rows = task->block->rows;
    TRY(array_reserve(task->scratch, rows * sizeof(uint32_t), err));
    uint32_t *numbers = task->scratch->data;
    strtab_find(&field->values, block_values(task->block, task->column), rows, numbers);
    for (size_t i = 0; i < rows; i++)
        task->out[i * task->stride] = numbers[i] + 1; /* absent is 0 */
    return 0;
}

/* Hashes count columns of a row, each text after its length. */
static int hash_cells(const struct task *task, const struct source_column *columns, size_t count,
                      size_t row, uint64_t *hash, struct error *err) {
    size_t size = 0;
    for (size_t c = task->column; c < task->column + count; c++) {
        const char *values = block_values(task->block, c);
        size_t width = columns[c].type == COLUMN_CODE ? sizeof(uint32_t) : sizeof(double);
        struct span cell = columns[c].type == COLUMN_TEXT
                               ? ((const struct span *)values)[row]
                               : (struct span){values + row * width, width};
        uint32_t length = (uint32_t)cell.size;
        if (size + sizeof length + length > task->scratch->capacity)
            TRY(array_reserve(task->scratch, size + sizeof length + length, err));
        char *at = (char *)task->scratch->data + size;
        memcpy(at, &length, sizeof length);
        if (cell.data) memcpy(at + sizeof length, cell.data, length);
        size += sizeof length + length;
    }
    *hash = hash64(task->scratch->data, size);
    return 0;
}

static void put_dense(enum dense_transform transform, const struct task *task) {
    const double *numbers = block_values(task->block, task->column);
    for (size_t i = 0; i < task->block->rows; i++) {
        double number = numbers[i];
        float value = transform == TRANSFORM_LOG1P ? (float)portable_log1p(number > 0 ? number : 0)
                      : isnan(number)              ? 0
                                                   : (float)number + 0; /* -0 becomes 0 */
        memcpy(&task->out[i * task->stride], &value, sizeof value);
    }
}

static int encode_field(const struct row_format *format, const struct field *field,
                        const struct task *task, struct error *err) {
    const void *values = block_values(task->block, task->column);
    size_t rows = task->block->rows, parts = json_array_size(field->columns);
    switch (field->type) {
    case FIELD_CATEGORICAL: return look_up(field, task, err);
    case FIELD_HOUR: copy_codes(task); break;
    case FIELD_BUCKETIZED:
        for (size_t i = 0; i < rows; i++)
            task->out[i * task->stride] = field_bucket(field, ((const double *)values)[i]);
        break;
    case FIELD_HASHED:
        for (size_t i = 0; i < rows; i++) {
            struct span text = ((const struct span *)values)[i];
            task->out[i * task->stride] = (uint32_t)(hash64(text.data, text.size) % field->size);
        }
        break;
    case FIELD_CROSSED:
        for (uint64_t i = 0, hash; i < rows; i++) {
            TRY(hash_cells(task, format->columns, parts, i, &hash, err));
            task->out[i * task->stride] = (uint32_t)(hash % field->size);
        }
        break;
    default: put_dense(format->encoder->transform, task);
    }
    return 0;
}

int rows_encode(const struct row_format *format, const struct source_block *block, bool draft,
                struct row_buffer *buffer, struct error *err) {
    const struct encoder *encoder = format->encoder;
    struct task task = {block, .stride = draft ? format->drafted : format->carried,
                        &buffer->scratch};
    buffer->words.size = 0;
    TRY(array_resize(&buffer->words, block->rows * task.stride * sizeof(uint32_t), err));
    uint32_t *words = task.out = buffer->words.data;
    for (size_t f = 0, numbers = 0; f < encoder->count; f++, task.out++) {
        const struct field *field = &encoder->fields[f];
        if (draft && field->type == FIELD_BUCKETIZED) {
            const double *values = block_values(block, task.column);
            uint32_t *out = words + row_number_at(format, numbers++);
            for (size_t i = 0; i < block->rows; i++)
                memcpy(out + i * task.stride, &values[i], sizeof *values);
        } else if (!draft || field->type != FIELD_CATEGORICAL) {
            TRY(encode_field(format, field, &task, err));
        }
        task.column += json_array_size(field->columns);
    }
    if (task.column == block->column_count) return 0;
    copy_codes(&task);
    task.column = 0;
    for (uint64_t i = 0, hash; format->hashed && i < block->rows; i++) {
        TRY(hash_cells(&task, format->columns, block->column_count, i, &hash, err));
        memcpy(words + i * task.stride + format->stored, &hash, sizeof hash);
    }
    return 0;
}
