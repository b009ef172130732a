#include "source/formats/arrow/columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum { DAYS = -1, DECIMAL_LIMIT = 76 };

static bool init_decimal(struct arrow_column *column, const char *format) {
    char *rest;
    strtol(format + 2, &rest, 10); /* the precision */
    column->layout = 'd';
    column->scale = (int)strtol(rest + 1, &rest, 10);
    column->bytes = *rest == ',' ? (int)strtol(rest + 1, NULL, 10) / 8 : 16;
    return column->scale >= 0 && column->scale <= DECIMAL_LIMIT && column->bytes <= 32;
}

bool arrow_column_init(struct arrow_column *column, const struct ArrowSchema *schema) {
    static const struct {
        const char *prefix;
        char layout;
        int64_t per_second;
    } others[] = {{"z", 'u', 0},           {"Z", 'U', 0},      {"vu", 'v', 0},
                  {"vz", 'v', 0},          {"tdD", 'i', DAYS}, {"tdm", 'l', 1000},
                  {"tss", 'l', 1},         {"tsm", 'l', 1000}, {"tsu", 'l', 1000000},
                  {"tsn", 'l', 1000000000}};
    *column = (struct arrow_column){0};
    if (schema->dictionary) {
        column->index_layout = schema->format[0];
        schema = schema->dictionary;
    }
    const char *format = schema->format;
    if (strncmp(format, "d:", 2) == 0) return init_decimal(column, format);
    if (strchr("nbcCsSiIlLefguU", format[0])) column->layout = format[0];
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (strncmp(format, others[i].prefix, strlen(others[i].prefix)) != 0) continue;
        column->layout = others[i].layout;
        column->per_second = others[i].per_second;
    }
    return column->layout;
}

const char *arrow_type_name(const struct ArrowSchema *schema) {
    static const char *const names[][2] = {{"+s", "a struct"},      {"+m", "a map"},
                                           {"+", "a list"},         {"w:", "fixed-size binary"},
                                           {"tt", "a time of day"}, {"tD", "a duration"},
                                           {"ti", "an interval"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strncmp(schema->format, names[i][0], strlen(names[i][0])) == 0) return names[i][1];
    return schema->format;
}

static bool bit_at(const void *bits, int64_t at) {
    return ((const uint8_t *)bits)[at / 8] >> at % 8 & 1;
}

static bool is_null(const struct ArrowArray *array, int64_t at) {
    return !array->n_buffers || (array->buffers[0] && !bit_at(array->buffers[0], at));
}

static int64_t integer_at(char layout, const void *values, int64_t at) {
    switch (layout) {
    case 'b': return bit_at(values, at);
    case 'c': return (int)((const int8_t *)values)[at];
    case 'C': return ((const uint8_t *)values)[at];
    case 's': return ((const int16_t *)values)[at];
    case 'S': return ((const uint16_t *)values)[at];
    case 'i': return ((const int32_t *)values)[at];
    case 'I': return ((const uint32_t *)values)[at];
    default: return ((const int64_t *)values)[at];
    }
}

bool arrow_column_sound(const struct arrow_column *column, const struct ArrowArray *array) {
    for (int64_t at = array->offset; column->index_layout && at < array->offset + array->length;
         at++)
        if (!is_null(array, at) && (uint64_t)integer_at(column->index_layout, array->buffers[1],
                                                        at) >= (uint64_t)array->dictionary->length)
            return false;
    return true;
}

static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

/* Spells a little-endian two's complement integer, with scale digits after a point. */
static struct span spell_decimal(const uint8_t *bytes, size_t size, int scale,
                                 struct cell_spelling *room) {
    uint32_t words[8] = {0};
    size_t used = size / sizeof *words;
    memcpy(words, bytes, size);
    bool negative = used && words[used - 1] >> 31;
    for (size_t i = 0, carry = 1; negative && i < used; i++) {
        words[i] = ~words[i] + (uint32_t)carry;
        carry &= !words[i];
    }
    char *end = room->text + sizeof room->text, *at = end;
    for (int digits = 0; used || digits <= scale; digits++) {
        uint64_t rest = 0;
        for (size_t i = used; i--; rest %= 10)
            words[i] = (uint32_t)((rest = rest << 32 | words[i]) / 10);
        while (used && !words[used - 1]) used--;
        if (scale && digits == scale) *--at = '.';
        *--at = (char)('0' + rest);
    }
    if (negative) *--at = '-';
    return (struct span){at, (size_t)(end - at)};
}

static struct span text_at(const struct arrow_column *column, const struct ArrowArray *array,
                           int64_t at, struct cell_spelling *room) {
    const char *values = array->buffers[1];
    if (column->layout == 'd')
        return spell_decimal((const uint8_t *)values + at * column->bytes, (size_t)column->bytes,
                             column->scale, room);
    if (column->layout == 'v') {
        /* A view is a length, then up to 12 bytes, or else a prefix, a buffer and an offset. */
        const int32_t *view = (const int32_t *)values + 4 * at;
        return (struct span){view[0] <= 12 ? (const char *)(view + 1)
                                           : (const char *)array->buffers[2 + view[2]] + view[3],
                             (size_t)view[0]};
    }
    char offsets = column->layout == 'u' ? 'i' : 'l';
    int64_t start = integer_at(offsets, values, at),
            size = integer_at(offsets, values, at + 1) - start;
    return (struct span){size ? (const char *)array->buffers[2] + start : "", (size_t)size};
}

static struct timestamp timestamp_of(int64_t units, int64_t per_second) {
    if (per_second == DAYS) return (struct timestamp){units * 86400, 0, true};
    int64_t rest = (units % per_second + per_second) % per_second;
    return (struct timestamp){units / per_second - (units % per_second < 0),
                              (uint32_t)(rest * (1000000000 / per_second)), true};
}

void arrow_column_cell(const struct arrow_column *column, const struct ArrowArray *array,
                       int64_t row, struct cell_spelling *room, struct cell *cell) {
    int64_t at = array->offset + row;
    *cell = (struct cell){.type = CELL_MISSING};
    if (column->index_layout && !is_null(array, at)) {
        at = integer_at(column->index_layout, array->buffers[1], at) + array->dictionary->offset;
        array = array->dictionary;
    }
    if (column->layout == 'n' || is_null(array, at)) return;
    const void *values = array->buffers[1];
    switch (column->layout) {
    case 'e':
        *cell = (struct cell){CELL_FLOAT, .real = from_half(((const uint16_t *)values)[at])};
        return;
    case 'f': *cell = (struct cell){CELL_FLOAT, .real = ((const float *)values)[at]}; return;
    case 'g': *cell = (struct cell){CELL_DOUBLE, .real = ((const double *)values)[at]}; return;
    case 'd':
    case 'u':
    case 'U':
    case 'v': *cell = (struct cell){CELL_TEXT, .text = text_at(column, array, at, room)}; return;
    default: *cell = (struct cell){CELL_INT, .whole = integer_at(column->layout, values, at)};
    }
    if (column->per_second) {
        *cell = (struct cell){CELL_TIME, .time = timestamp_of(cell->whole, column->per_second)};
    } else if (column->layout == 'L' && cell->whole < 0) {
        const uint64_t wide[2] = {(uint64_t)cell->whole, 0};
        *cell = (struct cell){CELL_TEXT,
                              .text = spell_decimal((const uint8_t *)wide, sizeof wide, 0, room)};
    }
}

static struct span take_sized(const char **at) {
    int32_t size;
    memcpy(&size, *at, sizeof size);
    *at += sizeof size + (size_t)size;
    return (struct span){*at - size, (size_t)size};
}

json_t *arrow_index_names(const struct ArrowSchema *schema) {
    int32_t pairs = 0;
    if (schema->metadata) memcpy(&pairs, schema->metadata, sizeof pairs);
    for (const char *at = pairs ? schema->metadata + sizeof pairs : NULL; pairs-- > 0;) {
        struct span key = take_sized(&at), value = take_sized(&at);
        if (!span_spells(key, "pandas")) continue;
        json_t *about = json_loadb(value.data, value.size, 0, NULL),
               *names = json_incref(json_object_get(about, "index_columns"));
        json_decref(about);
        return names;
    }
    return NULL;
}
