#include "base/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXACT_DIGITS = 15,       /* a double holds every whole number of this many digits */
    EXPONENT_LIMIT = 100000, /* far past any double, and too small to overflow a sum */
};

/* Exact up to 1e22, and correctly rounded above. */
static const double powers_of_ten[] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22, 1e23, 1e24, 1e25, 1e26, 1e27, 1e28, 1e29, 1e30};

/* Steps over c if the text starts with it. */
static bool take(struct span *text, char c) {
    if (!text->size || text->data[0] != c) return false;
    text->data++;
    text->size--;
    return true;
}

/* Steps over an optional sign. True if it was a minus. */
static bool take_sign(struct span *text) {
    return !take(text, '+') && take(text, '-');
}

static struct span take_digits(struct span *text) {
    struct span digits = {text->data, 0};
    while (digits.size < text->size && is_digit(text->data[digits.size])) digits.size++;
    text->data += digits.size;
    text->size -= digits.size;
    return digits;
}

bool number_parse_int(struct span text, int64_t *value) {
    bool negative = take_sign(&text);
    uint64_t total = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]) || total > INT64_MAX / 10) return false;
        total = total * 10 + (uint64_t)(text.data[i] - '0');
    }
    if (!text.size || total > INT64_MAX) return false;
    *value = negative ? -(int64_t)total : (int64_t)total;
    return true;
}

bool decimal_scan(struct span text, bool allow_comma, struct decimal *decimal) {
    *decimal = (struct decimal){.fraction = {"", 0}};
    decimal->negative = take_sign(&text);
    decimal->whole = take_digits(&text);
    bool has_point = take(&text, '.') || (allow_comma && take(&text, ','));
    if (has_point) decimal->fraction = take_digits(&text);
    if (!decimal->whole.size && !decimal->fraction.size) return false;
    bool has_exponent = take(&text, 'e') || take(&text, 'E');
    if (!has_exponent) return text.size == 0;
    return number_parse_int(text, &decimal->exponent) && llabs(decimal->exponent) < EXPONENT_LIMIT;
}

static uint64_t append_digits(uint64_t total, struct span digits) {
    for (size_t i = 0; i < digits.size; i++) total = total * 10 + (uint64_t)(digits.data[i] - '0');
    return total;
}

bool number_parse(struct span text, bool allow_comma, double *value) {
    struct decimal decimal;
    if (!decimal_scan(text, allow_comma, &decimal)) return false;
    struct span whole = decimal.whole;
    struct span fraction = decimal.fraction;
    if (!decimal.exponent && whole.size + fraction.size <= EXACT_DIGITS) {
        /* Both operands are exact, so the one division rounds correctly. */
        uint64_t digits = append_digits(append_digits(0, whole), fraction);
        *value = (double)digits / powers_of_ten[fraction.size];
    } else {
        /* strtod takes its decimal point from the locale, so 1.25 is given to it as "125e-2". */
        enum { EXPONENT_BYTES = 16 };
        char without_point[512];
        if (text.size > sizeof without_point - EXPONENT_BYTES) return false;
        snprintf(without_point, sizeof without_point, "%.*s%.*se%" PRId64, (int)whole.size,
                 whole.data, (int)fraction.size, fraction.data,
                 decimal.exponent - (int64_t)fraction.size);
        *value = strtod(without_point, NULL);
    }
    if (decimal.negative) *value = -*value;
    return isfinite(*value);
}

/* Whether an error of a few units in a double's last place could change the float32 that it rounds
 * to. That rounding drops the lowest 29 bits, and its direction changes where they are 2^28. */
static bool near_float_halfway(uint64_t double_bits) {
    enum { HALFWAY = 1 << 28, MARGIN = 16 };
    uint64_t dropped = double_bits & (2 * HALFWAY - 1);
    return dropped >= HALFWAY - MARGIN && dropped <= HALFWAY + MARGIN;
}

/* The fast path of number_parse_float. It reads up to 18 digits and scales them once, which is
 * within a few units in the last place of the correctly rounded double, and so nearly always gives
 * the same float32. False means only that number_parse has to decide. */
static bool estimate_float(struct span text, bool allow_comma, float *value) {
    const char *at = text.data;
    const char *end = at + text.size;
    if (at == end) return false;
    bool negative = *at == '-';
    at += negative;

    /* The magnitude is digits * 10^exponent. */
    const char *first_digit = at;
    uint64_t digits = 0;
    int64_t exponent = 0;
    for (; at < end && is_digit(*at); at++) digits = digits * 10 + (uint64_t)(*at - '0');
    if (at == first_digit || at - first_digit > 18) return false;
    if (at < end && (*at == '.' || (allow_comma && *at == ','))) {
        const uint64_t least_with_18_digits = UINT64_C(100000000000000000);
        for (at++; at < end && is_digit(*at) && digits < least_with_18_digits; at++) {
            digits = digits * 10 + (uint64_t)(*at - '0');
            exponent--;
        }
        while (at < end && is_digit(*at)) at++;
    }

    int64_t written_exponent = 0;
    if (at < end) {
        if (*at != 'e' && *at != 'E') return false;
        struct span rest = {at + 1, (size_t)(end - at - 1)};
        if (!number_parse_int(rest, &written_exponent)) return false;
    }
    /* These bounds keep the result within the normal range of float32, from 1e-30 to 1e38. */
    if (written_exponent < -30 || written_exponent > 20) return false;
    exponent += written_exponent;
    if (exponent < -30) return false;

    /* A signed integer converts to double in one instruction, and an unsigned one does not. */
    double estimate = exponent > 0 ? (double)(int64_t)digits * powers_of_ten[exponent]
                                   : (double)(int64_t)digits / powers_of_ten[-exponent];
    uint64_t bits;
    memcpy(&bits, &estimate, sizeof bits);
    if (near_float_halfway(bits)) return false;
    bits |= (uint64_t)negative << 63; /* a branch on the sign would often be mispredicted */
    memcpy(&estimate, &bits, sizeof estimate);
    *value = (float)estimate;
    return true;
}

bool number_parse_float(struct span text, bool allow_comma, float *value) {
    if (estimate_float(text, allow_comma, value)) return true;
    double exact;
    if (!number_parse(text, allow_comma, &exact)) return false;
    *value = (float)exact;
    return isfinite(*value);
}
