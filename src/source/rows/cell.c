#include "source/rows/cell.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/number.h"

/* The fewest digits that read back as the same value, as Python would write them. */
static void spell_real(const struct cell *cell, struct cell_spelling *room) {
    bool single = cell->type == CELL_FLOAT;
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(room->text, sizeof room->text, "%.*g", digits, cell->real);
        double back = strtod(room->text, NULL);
        if ((single ? (double)(float)back : back) == cell->real) break;
    }
    if (!strpbrk(room->text, ".en")) text_append(room->text, sizeof room->text, ".0");
}

static double seconds_of(struct timestamp time) {
    return (double)time.whole + time.billionths / 1e9;
}

static struct span spell_int(int64_t value, struct cell_spelling *room) {
    char *end = room->text + 32, *at = end;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0) *--at = '-';
    return (struct span){at, (size_t)(end - at)};
}

struct span cell_text(const struct cell *cell, struct cell_spelling *room) {
    switch (cell->type) {
    case CELL_TEXT: return cell->text;
    case CELL_INT: return spell_int(cell->whole, room);
    case CELL_FLOAT:
    case CELL_DOUBLE:
        if (isnan(cell->real)) return span_of(""); /* how pandas keeps a missing number */
        spell_real(cell, room);
        return span_of(room->text);
    case CELL_TIME:
        if (!cell->time.billionths) return spell_int(cell->time.whole, room);
        snprintf(room->text, sizeof room->text, "%" PRId64 ".%09" PRIu32, cell->time.whole,
                 cell->time.billionths);
        return span_of(room->text);
    default: return span_of("");
    }
}

bool cell_number(const struct cell *cell, double *value) {
    struct cell_spelling room;
    /* The float32 3.1 is a little below 3.1, unless it is read as it would be written. */
    bool exact = cell->type == CELL_DOUBLE ||
                 (cell->type == CELL_FLOAT && rint(cell->real * 16) == cell->real * 16);
    if (exact)
        *value = cell->real;
    else if (cell->type == CELL_INT)
        *value = (double)cell->whole;
    else if (cell->type == CELL_TIME)
        *value = seconds_of(cell->time);
    else
        return number_parse(span_trim(cell_text(cell, &room)), cell->decimal_comma, value);
    return isfinite(*value);
}

static bool read_special(struct span text, float *value) {
    static const struct {
        const char *word;
        float value;
    } specials[] = {{"", NAN},
                    {"nan", NAN},
                    {"-nan", NAN},
                    {"na", NAN},
                    {"inf", INFINITY},
                    {"+inf", INFINITY},
                    {"-inf", -INFINITY},
                    {"infinity", INFINITY},
                    {"+infinity", INFINITY},
                    {"-infinity", -INFINITY},
                    {"false", 0},
                    {"true", 1}};
    for (size_t i = 0; i < COUNT_OF(specials); i++) {
        *value = specials[i].value;
        if (span_spells(text, specials[i].word)) return true;
    }
    return false;
}

bool cell_feature(const struct cell *cell, float *value) {
    switch (cell->type) {
    case CELL_TEXT: {
        struct span text = span_trim(cell->text);
        return number_parse_float(text, cell->decimal_comma, value) || read_special(text, value);
    }
    case CELL_INT: *value = (float)(double)cell->whole; return true;
    case CELL_TIME: *value = (float)seconds_of(cell->time); return true;
    case CELL_FLOAT:
    case CELL_DOUBLE:
        *value = isnan(cell->real) ? NAN : (float)cell->real; /* one NaN, for one fingerprint */
        return !isinf(*value) || isinf(cell->real);
    default: *value = NAN; return true;
    }
}

bool cell_measure(const struct cell *cell, double *value) {
    uint32_t whole;
    if (cell->in_chunk && number_parse_digits(cell->text, &whole)) {
        *value = whole;
        return true;
    }
    if (cell_number(cell, value)) return isfinite((float)*value);
    float special;
    if (!cell_feature(cell, &special)) return false;
    *value = special;
    return !isinf(special);
}

bool cell_integer(const struct cell *cell, int64_t *value) {
    struct timestamp parts;
    uint32_t whole;
    if (cell->in_chunk && number_parse_digits(cell->text, &whole)) {
        *value = whole;
        return true;
    }
    if (cell->type == CELL_TIME || !cell_timestamp(cell, NULL, &parts) || parts.is_date)
        return false;
    *value = parts.whole;
    return !parts.billionths;
}

bool cell_timestamp(const struct cell *cell, const char *format, struct timestamp *value) {
    struct cell_spelling room;
    if (cell->type == CELL_TIME)
        *value = cell->time;
    else if (cell->type == CELL_INT && !format)
        *value = (struct timestamp){.whole = cell->whole};
    else
        return timestamp_parse(span_trim(cell_text(cell, &room)), format, cell->decimal_comma,
                               value);
    return true;
}
