#include "source/rows/cell.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/number.h"

/* Writes the fewest digits that read back as the same value, as Python does. */
static struct span format_real(const struct cell *cell, struct cell_spelling *buffer) {
    bool is_float = cell->type == CELL_FLOAT;
    for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(buffer->text, sizeof buffer->text, "%.*g", digits, cell->real);
        double read_back = strtod(buffer->text, NULL);
        if (is_float) read_back = (float)read_back;
        if (read_back == cell->real) break;
    }
    bool looks_like_integer = !strpbrk(buffer->text, ".en"); /* the n is that of "inf" */
    if (looks_like_integer) text_append(buffer->text, sizeof buffer->text, ".0");
    return span_of(buffer->text);
}

/* Writes the digits backward. Integer ids come here for every row, and snprintf would be slow. */
static struct span format_int(int64_t value, struct cell_spelling *buffer) {
    char *end = buffer->text + 32;
    char *at = end;
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        *--at = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude);
    if (value < 0) *--at = '-';
    return (struct span){at, (size_t)(end - at)};
}

static struct span format_time(struct timestamp time, struct cell_spelling *buffer) {
    if (!time.billionths) return format_int(time.whole, buffer);
    snprintf(buffer->text, sizeof buffer->text, "%" PRId64 ".%09" PRIu32, time.whole,
             time.billionths);
    return span_of(buffer->text);
}

struct span cell_text(const struct cell *cell, struct cell_spelling *buffer) {
    switch (cell->type) {
    case CELL_TEXT: return cell->text;
    case CELL_INT: return format_int(cell->whole, buffer);
    case CELL_FLOAT:
    case CELL_DOUBLE:
        if (isnan(cell->real)) return span_of(""); /* pandas keeps a missing number as NaN */
        return format_real(cell, buffer);
    case CELL_TIME: return format_time(cell->time, buffer);
    default: return span_of("");
    }
}

int cell_split(const struct cell *cell, const char *separators, struct array *items,
               struct error *err) {
    struct span rest = cell->text;
    struct cell item = *cell;
    while (rest.size) {
        item.text = span_take(&rest, separators);
        if (item.text.size) TRY(array_append(items, &item, sizeof item, err));
    }
    return 0;
}

static double seconds_of(struct timestamp time) {
    return (double)time.whole + time.billionths / 1e9;
}

static bool is_multiple_of_sixteenth(double value) {
    return rint(value * 16) == value * 16;
}

bool cell_number(const struct cell *cell, double *value) {
    /* The float32 3.1 is a little below 3.1, so a float32 goes through its text, to give the same
     * double as a text file would. Values such as 4 and 4.5 are exact, and skip that slow step. */
    if (cell->type == CELL_DOUBLE ||
        (cell->type == CELL_FLOAT && is_multiple_of_sixteenth(cell->real))) {
        *value = cell->real;
    } else if (cell->type == CELL_INT) {
        *value = (double)cell->whole;
    } else if (cell->type == CELL_TIME) {
        *value = seconds_of(cell->time);
    } else {
        struct cell_spelling buffer;
        return number_parse(span_trim(cell_text(cell, &buffer)), cell->decimal_comma, value);
    }
    return isfinite(*value);
}

/* Reads the words that stand for a feature's value, in either case. */
static bool parse_feature_word(struct span text, float *value) {
    static const struct {
        const char *word;
        float value;
    } words[] = {
        {"", NAN},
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
        {"true", 1},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (span_spells(text, words[i].word)) {
            *value = words[i].value;
            return true;
        }
    }
    return false;
}

bool cell_feature(const struct cell *cell, float *value) {
    switch (cell->type) {
    case CELL_TEXT: {
        struct span text = span_trim(cell->text);
        return number_parse_float(text, cell->decimal_comma, value) ||
               parse_feature_word(text, value);
    }
    case CELL_INT:
        /* Rounds twice, by way of a double, as the same number does when it is text. */
        *value = (float)(double)cell->whole;
        return true;
    case CELL_TIME: *value = (float)seconds_of(cell->time); return true;
    case CELL_FLOAT:
    case CELL_DOUBLE: {
        /* Every NaN gets the same bits, so that they all give the same fingerprint. */
        *value = isnan(cell->real) ? NAN : (float)cell->real;
        bool overflowed = isinf(*value) && !isinf(cell->real);
        return !overflowed;
    }
    default: *value = NAN; return cell_is_single(cell);
    }
}

bool cell_measure(const struct cell *cell, double *value) {
    uint32_t small;
    if (cell->in_chunk && number_parse_digits(cell->text, &small)) {
        *value = small;
        return true;
    }
    if (cell_number(cell, value)) return isfinite((float)*value);
    float feature; /* what is left is a missing value, a boolean or an infinity */
    if (!cell_feature(cell, &feature)) return false;
    *value = feature;
    return !isinf(feature);
}

bool cell_integer(const struct cell *cell, int64_t *value) {
    uint32_t small;
    if (cell->in_chunk && number_parse_digits(cell->text, &small)) {
        *value = small;
        return true;
    }
    if (cell->type == CELL_TIME) return false;
    /* A timestamp keeps the whole part of a number exactly, which a double would not. */
    struct timestamp parts;
    if (!cell_timestamp(cell, NULL, &parts) || parts.is_date) return false;
    *value = parts.whole;
    return parts.billionths == 0;
}

bool cell_numeric_id(const struct cell *cell, struct cell_spelling *buffer, struct span *id) {
    *id = cell_text(cell, buffer);
    struct decimal decimal;
    if (cell->type == CELL_TIME || !decimal_scan(*id, cell->decimal_comma, &decimal)) return true;
    /* A hexadecimal hash such as 12e45 is no float. Programs write those as 1.2e46 or 1e+46. */
    bool is_float = decimal.fraction.size || memchr(id->data, '.', id->size) ||
                    memchr(id->data + 1, '+', id->size - 1);
    bool is_integer = decimal.whole.data + decimal.whole.size == id->data + id->size;
    if (!is_float && !is_integer) return true;

    double value;
    double exact_limit = cell->type == CELL_FLOAT ? 0x1p24 : 0x1p53;
    if (is_float && (!cell_number(cell, &value) || fabs(value) >= exact_limit)) return false;
    int64_t whole;
    if (cell_integer(cell, &whole)) *id = format_int(whole, buffer);
    return true;
}

bool cell_timestamp(const struct cell *cell, const char *format, struct timestamp *value) {
    if (cell->type == CELL_TIME) {
        *value = cell->time;
        return true;
    }
    if (cell->type == CELL_INT && !format) {
        *value = (struct timestamp){.whole = cell->whole};
        return true;
    }
    *value = (struct timestamp){0};
    if (cell->in_chunk && !format && number_parse_many_digits(cell->text, &value->whole))
        return true;
    struct cell_spelling buffer;
    return timestamp_parse(span_trim(cell_text(cell, &buffer)), format, cell->decimal_comma, value);
}
