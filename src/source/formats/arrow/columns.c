#include "source/formats/arrow/columns.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "source/formats/arrow/metadata.h"
#include "source/rows/int32_list.h"

enum {
    UNIT_IS_DAY = -1,
    SECONDS_PER_DAY = 86400,
    BILLION = 1000000000,
    MAX_DECIMAL_SCALE = 76,
    MAX_DECIMAL_BYTES = 32,
    MAX_INLINE_VIEW_BYTES = 12,
    UUID_BYTES = 16,
};

/* An array's buffers. A string array has its offsets or views as its values, and its text after. */
enum { VALIDITY_BUFFER, VALUE_BUFFER, FIRST_TEXT_BUFFER };

/* The format strings that are just the letter of their layout. */
#define SIMPLE_FORMATS "nbcCsSiIlLefguU"

static bool has_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The format is "d:PRECISION,SCALE", with ",BITS" after it unless there are 128. */
static bool init_decimal(struct arrow_column *column, const char *format) {
    char *rest;
    strtol(format + strlen("d:"), &rest, 10);
    column->layout = ARROW_DECIMAL;
    column->decimal_scale = (int)strtol(rest + 1, &rest, 10);
    int bits = *rest == ',' ? (int)strtol(rest + 1, NULL, 10) : 128;
    column->value_bytes = bits / 8;
    return column->decimal_scale >= 0 && column->decimal_scale <= MAX_DECIMAL_SCALE &&
           column->value_bytes <= MAX_DECIMAL_BYTES;
}

static bool init_values(struct arrow_column *column, const struct ArrowSchema *schema) {
    static const struct {
        const char *prefix;
        enum arrow_layout layout;
        int64_t units_per_second;
    } other_formats[] = {
        {"z", ARROW_STRING, 0},            /* binary */
        {"Z", ARROW_LARGE_STRING, 0},      /* large binary */
        {"vu", ARROW_STRING_VIEW, 0},      /* string view */
        {"vz", ARROW_STRING_VIEW, 0},      /* binary view */
        {"tdD", ARROW_INT32, UNIT_IS_DAY}, /* date32 */
        {"tdm", ARROW_INT64, 1000},        /* date64 */
        {"tss", ARROW_INT64, 1},           /* timestamps, in their four units */
        {"tsm", ARROW_INT64, 1000},
        {"tsu", ARROW_INT64, 1000000},
        {"tsn", ARROW_INT64, BILLION},
    };
    const char *format = schema->format;
    if (schema->dictionary) {
        column->index_layout = (enum arrow_layout)format[0];
        format = schema->dictionary->format;
    }
    if (has_prefix(format, "d:")) return init_decimal(column, format);
    column->is_binary = format[0] == 'z' || format[0] == 'Z' || has_prefix(format, "vz");
    if (has_prefix(format, "w:")) {
        column->value_bytes = (int)strtol(format + strlen("w:"), NULL, 10);
        bool is_uuid = span_spells(arrow_metadata(schema, "ARROW:extension:name"), "arrow.uuid") &&
                       column->value_bytes == UUID_BYTES;
        column->layout = is_uuid ? ARROW_UUID : ARROW_FIXED_BINARY;
        column->is_binary = !is_uuid;
    }
    if (strchr(SIMPLE_FORMATS, format[0])) column->layout = (enum arrow_layout)format[0];
    for (size_t i = 0; i < COUNT_OF(other_formats); i++) {
        if (!has_prefix(format, other_formats[i].prefix)) continue;
        column->layout = other_formats[i].layout;
        column->units_per_second = other_formats[i].units_per_second;
    }
    return column->layout != ARROW_NONE;
}

bool arrow_column_init_list(struct arrow_column *column, const struct ArrowSchema *schema) {
    *column = (struct arrow_column){0};
    if (strcmp(schema->format, "+l") == 0) column->list_layout = ARROW_INT32;
    if (strcmp(schema->format, "+L") == 0) column->list_layout = ARROW_INT64;
    if (has_prefix(schema->format, "+w:")) {
        column->list_layout = ARROW_FIXED_BINARY;
        column->fixed_list_length = strtol(schema->format + strlen("+w:"), NULL, 10);
    }
    return column->list_layout != ARROW_NONE;
}

bool arrow_column_init(struct arrow_column *column, const struct ArrowSchema *schema) {
    bool has_lists = arrow_column_init_list(column, schema);
    return init_values(column, has_lists ? schema->children[0] : schema);
}

/* In the functions below, a slot is a row's number plus the array's offset. */

static bool bit_at(const uint8_t *bits, int64_t slot) {
    return (bits[slot / 8] >> (slot % 8)) & 1;
}

/* An array of the null type has no buffers, and one without nulls may lack the validity bits. */
static bool is_null(const struct ArrowArray *array, int64_t slot) {
    if (!array->n_buffers) return true;
    const uint8_t *validity = array->buffers[VALIDITY_BUFFER];
    return validity && !bit_at(validity, slot);
}

/* A uint64 of 2^63 or more comes out negative. */
static int64_t integer_at(enum arrow_layout layout, const void *values, int64_t slot) {
    switch (layout) {
    case ARROW_BOOL: return bit_at(values, slot);
    case ARROW_INT8: return (int)((const int8_t *)values)[slot];
    case ARROW_UINT8: return ((const uint8_t *)values)[slot];
    case ARROW_INT16: return ((const int16_t *)values)[slot];
    case ARROW_UINT16: return ((const uint16_t *)values)[slot];
    case ARROW_INT32: return ((const int32_t *)values)[slot];
    case ARROW_UINT32: return ((const uint32_t *)values)[slot];
    default: return ((const int64_t *)values)[slot];
    }
}

bool arrow_row_is_null(const struct ArrowArray *array, int64_t row) {
    return is_null(array, array->offset + row);
}

int64_t arrow_column_index(const struct arrow_column *column, const struct ArrowArray *array,
                           int64_t row) {
    return integer_at(column->index_layout, array->buffers[VALUE_BUFFER], array->offset + row);
}

bool arrow_column_indexes_valid(const struct arrow_column *column, const struct ArrowArray *array) {
    if (column->index_layout == ARROW_NONE) return true;
    if (column->list_layout != ARROW_NONE) array = array->children[0];
    for (int64_t slot = array->offset; slot < array->offset + array->length; slot++) {
        if (is_null(array, slot)) continue;
        int64_t index = integer_at(column->index_layout, array->buffers[VALUE_BUFFER], slot);
        if (index < 0 || index >= array->dictionary->length) return false;
    }
    return true;
}

bool arrow_column_list(const struct arrow_column *column, const struct ArrowArray *array,
                       int64_t row, struct arrow_list *list) {
    int64_t slot = array->offset + row;
    if (is_null(array, slot)) return false;
    if (column->list_layout == ARROW_FIXED_BINARY) {
        *list = (struct arrow_list){slot * column->fixed_list_length, column->fixed_list_length};
        return true;
    }
    list->first = integer_at(column->list_layout, array->buffers[VALUE_BUFFER], slot);
    list->count =
        integer_at(column->list_layout, array->buffers[VALUE_BUFFER], slot + 1) - list->first;
    return true;
}

/* An IEEE float16 has a sign bit, 5 bits of exponent with a bias of 15, and 10 bits of fraction. */
static double decode_float16(uint16_t bits) {
    int exponent = (bits >> 10) & 0x1F;
    int fraction = bits & 0x3FF;
    double magnitude;
    if (exponent == 0x1F)
        magnitude = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = ldexp(fraction, 1 - 15 - 10); /* subnormal, so without the leading 1 */
    else
        magnitude = ldexp(0x400 + fraction, exponent - 15 - 10);
    return bits >> 15 ? -magnitude : magnitude;
}

/* Negates a little-endian two's complement integer, by inverting it and adding 1. */
static void negate_words(uint32_t *words, size_t count) {
    bool carry = true;
    for (size_t i = 0; i < count; i++) {
        words[i] = ~words[i] + carry;
        carry = carry && words[i] == 0;
    }
}

/* Divides a little-endian integer in place, by long division, and returns the remainder. */
static unsigned divide_words_by_ten(uint32_t *words, size_t count) {
    uint64_t remainder = 0;
    for (size_t i = count; i > 0; i--) {
        uint64_t dividend = (remainder << 32) | words[i - 1];
        words[i - 1] = (uint32_t)(dividend / 10);
        remainder = dividend % 10;
    }
    return (unsigned)remainder;
}

/* Writes a little-endian two's complement integer as text, with scale digits after a point. */
static struct span format_decimal(const void *bytes, size_t size, int scale,
                                  struct cell_spelling *buffer) {
    uint32_t words[MAX_DECIMAL_BYTES / sizeof(uint32_t)] = {0};
    memcpy(words, bytes, size);
    size_t count = size / sizeof *words;
    bool negative = count && words[count - 1] >> 31;
    if (negative) negate_words(words, count);

    /* The digits come last first. At least one goes before the point. */
    char *end = buffer->text + sizeof buffer->text;
    char *at = end;
    for (int digits = 0; count || digits <= scale; digits++) {
        unsigned digit = divide_words_by_ten(words, count);
        while (count && !words[count - 1]) count--;
        if (scale && digits == scale) *--at = '.';
        *--at = (char)('0' + digit);
    }
    if (negative) *--at = '-';
    return (struct span){at, (size_t)(end - at)};
}

static struct span format_uuid(const unsigned char *bytes, struct cell_spelling *buffer) {
    static const char digits[] = "0123456789abcdef";
    char *at = buffer->text;
    for (size_t i = 0; i < UUID_BYTES; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10) *at++ = '-';
        *at++ = digits[bytes[i] >> 4];
        *at++ = digits[bytes[i] & 0xF];
    }
    return (struct span){buffer->text, (size_t)(at - buffer->text)};
}

static struct span string_view_at(const struct ArrowArray *array, int64_t slot) {
    struct view {
        int32_t size;
        union {
            char text[MAX_INLINE_VIEW_BYTES];
            struct {
                int32_t prefix, buffer, offset;
            } outside;
        };
    };
    static_assert(sizeof(struct view) == 16, "Arrow fixes the layout of a view");
    const struct view *view = (const struct view *)array->buffers[VALUE_BUFFER] + slot;
    if (view->size <= MAX_INLINE_VIEW_BYTES) return (struct span){view->text, (size_t)view->size};
    const char *text = array->buffers[FIRST_TEXT_BUFFER + view->outside.buffer];
    return (struct span){text + view->outside.offset, (size_t)view->size};
}

static struct span string_at(const struct ArrowArray *array, enum arrow_layout offset_layout,
                             int64_t slot) {
    const void *offsets = array->buffers[VALUE_BUFFER];
    int64_t start = integer_at(offset_layout, offsets, slot);
    int64_t end = integer_at(offset_layout, offsets, slot + 1);
    if (start == end) return (struct span){"", 0}; /* there may be no text buffer at all */
    const char *text = array->buffers[FIRST_TEXT_BUFFER];
    return (struct span){text + start, (size_t)(end - start)};
}

static struct span text_at(const struct arrow_column *column, const struct ArrowArray *array,
                           int64_t slot, struct cell_spelling *buffer) {
    if (column->layout == ARROW_STRING) return string_at(array, ARROW_INT32, slot);
    if (column->layout == ARROW_LARGE_STRING) return string_at(array, ARROW_INT64, slot);
    if (column->layout == ARROW_STRING_VIEW) return string_view_at(array, slot);
    size_t size = (size_t)column->value_bytes;
    if (!size) return span_of(""); /* there may be no buffer at all */
    const char *value = (const char *)array->buffers[VALUE_BUFFER] + slot * column->value_bytes;
    if (column->layout == ARROW_FIXED_BINARY) return (struct span){value, size};
    if (column->layout == ARROW_UUID) return format_uuid((const unsigned char *)value, buffer);
    return format_decimal(value, size, column->decimal_scale, buffer);
}

static struct timestamp timestamp_of(int64_t units, int64_t units_per_second) {
    if (units_per_second == UNIT_IS_DAY)
        return (struct timestamp){.whole = units * SECONDS_PER_DAY, .is_date = true};
    int64_t seconds = units / units_per_second;
    int64_t remainder = units % units_per_second;
    if (remainder < 0) { /* C rounds toward zero, but a timestamp's fraction is never negative */
        seconds--;
        remainder += units_per_second;
    }
    uint32_t billionths = (uint32_t)(remainder * (BILLION / units_per_second));
    return (struct timestamp){.whole = seconds, .billionths = billionths, .is_date = true};
}

static void integer_cell(const struct arrow_column *column, int64_t value,
                         struct cell_spelling *buffer, struct cell *cell) {
    if (column->units_per_second) {
        cell->type = CELL_TIME;
        cell->time = timestamp_of(value, column->units_per_second);
    } else if (column->layout == ARROW_UINT64 && value < 0) {
        /* It is too large for CELL_INT. The upper word keeps it from being read as negative. */
        const uint64_t wide[2] = {(uint64_t)value, 0};
        cell->type = CELL_TEXT;
        cell->text = format_decimal(wide, sizeof wide, 0, buffer);
    } else {
        cell->type = CELL_INT;
        cell->whole = value;
    }
}

void arrow_column_cell(const struct arrow_column *column, const struct ArrowArray *array,
                       int64_t row, struct cell_spelling *buffer, struct cell *cell) {
    *cell = (struct cell){.type = CELL_MISSING};
    int64_t slot = array->offset + row;
    if (column->index_layout != ARROW_NONE && !is_null(array, slot)) {
        int64_t index = arrow_column_index(column, array, row);
        array = array->dictionary;
        slot = array->offset + index;
    }
    if (column->layout == ARROW_NULL || is_null(array, slot)) return;

    const void *values = array->buffers[VALUE_BUFFER];
    switch (column->layout) {
    case ARROW_FLOAT16:
        cell->type = CELL_FLOAT;
        cell->real = decode_float16(((const uint16_t *)values)[slot]);
        break;
    case ARROW_FLOAT32:
        cell->type = CELL_FLOAT;
        cell->real = ((const float *)values)[slot];
        break;
    case ARROW_FLOAT64:
        cell->type = CELL_DOUBLE;
        cell->real = ((const double *)values)[slot];
        break;
    case ARROW_DECIMAL:
    case ARROW_UUID:
    case ARROW_FIXED_BINARY:
    case ARROW_STRING:
    case ARROW_LARGE_STRING:
    case ARROW_STRING_VIEW:
        cell->type = CELL_TEXT;
        cell->text = text_at(column, array, slot, buffer);
        if (column->is_binary && !text_valid(cell->text))
            *cell = (struct cell){.type = CELL_UNREADABLE, .text = span_of("binary data")};
        break;
    default: integer_cell(column, integer_at(column->layout, values, slot), buffer, cell);
    }
}

/* Whether integer_at gives each value as it is meant. */
static bool has_plain_integers(const struct arrow_column *column, const struct ArrowArray *array) {
    return strchr("cCsSiIl", (int)column->layout) && column->index_layout == ARROW_NONE &&
           !column->units_per_second && (!array->null_count || !array->buffers[VALIDITY_BUFFER]);
}

int64_t arrow_column_int32s(const struct arrow_column *column, const struct ArrowArray *items,
                            struct arrow_list list, int32_t *out) {
    int64_t done = 0;
    if (has_plain_integers(column, items)) {
        const void *values = items->buffers[VALUE_BUFFER];
        enum arrow_layout layout = column->layout;
        for (int64_t slot = items->offset + list.first; done < list.count; done++, slot++) {
            int64_t value = integer_at(layout, values, slot);
            if (value < INT32_MIN || value > INT32_MAX) break;
            out[done] = (int32_t)value;
        }
        return done;
    }
    for (; done < list.count; done++) {
        struct cell_spelling buffer;
        struct cell cell;
        arrow_column_cell(column, items, list.first + done, &buffer, &cell);
        if (!int32_of_cell(&cell, &out[done])) break;
    }
    return done;
}
