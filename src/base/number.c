#include "base/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool take(struct span *text, char c) {
    if (!text->size || text->data[0] != c) return false;
    text->data++, text->size--;
    return true;
}

static bool take_sign(struct span *text) {
    return !take(text, '+') && take(text, '-');
}

static struct span take_digits(struct span *text) {
    struct span digits = {text->data, 0};
    while (digits.size < text->size && is_digit(text->data[digits.size])) digits.size++;
    text->data += digits.size, text->size -= digits.size;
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

bool decimal_scan(struct span text, bool comma, struct decimal *decimal) {
    *decimal = (struct decimal){.negative = take_sign(&text), .fraction = {"", 0}};
    decimal->whole = take_digits(&text);
    if (take(&text, '.') || (comma && take(&text, ','))) decimal->fraction = take_digits(&text);
    if (!decimal->whole.size && !decimal->fraction.size) return false;
    if (!take(&text, 'e') && !take(&text, 'E')) return !text.size;
    return number_parse_int(text, &decimal->exponent) && llabs(decimal->exponent) < 100000;
}

static uint64_t add_digits(uint64_t total, struct span digits) {
    for (size_t i = 0; i < digits.size; i++) total = total * 10 + (uint64_t)(digits.data[i] - '0');
    return total;
}

bool number_parse(struct span text, bool comma, double *value) {
    static const double tens[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    struct decimal d;
    if (!decimal_scan(text, comma, &d)) return false;
    if (!d.exponent && d.whole.size + d.fraction.size <= 15) {
        /* Both operands are exact, so the one division rounds correctly. */
        *value = (double)add_digits(add_digits(0, d.whole), d.fraction) / tens[d.fraction.size];
    } else {
        char plain[512]; /* without a point, which strtod would take from the locale */
        if (text.size > sizeof plain - 16) return false;
        snprintf(plain, sizeof plain, "%.*s%.*se%" PRId64, (int)d.whole.size, d.whole.data,
                 (int)d.fraction.size, d.fraction.data, d.exponent - (int64_t)d.fraction.size);
        *value = strtod(plain, NULL);
    }
    if (d.negative) *value = -*value;
    return isfinite(*value);
}
