#include "base/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* Reads up to 18 digits and scales them once, which is within a few units in the last place of the
 * correctly rounded double. That settles the float32 unless it is next to a halfway point. */
static bool estimate_float(struct span text, bool comma, float *value) {
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10,
                                  1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21,
                                  1e22, 1e23, 1e24, 1e25, 1e26, 1e27, 1e28, 1e29, 1e30};
    const char *at = text.data, *end = at + text.size;
    if (at == end) return false;
    bool negative = *at == '-';
    const char *first = at += negative;
    uint64_t digits = 0;
    int64_t exponent = 0, written = 0;
    for (; at < end && is_digit(*at); at++) digits = digits * 10 + (uint64_t)(*at - '0');
    if (at == first || at - first > 18) return false;
    if (at < end && (*at == '.' || (comma && *at == ','))) {
        for (at++; at < end && is_digit(*at) && digits < UINT64_C(100000000000000000);
             at++, exponent--)
            digits = digits * 10 + (uint64_t)(*at - '0');
        while (at < end && is_digit(*at)) at++;
    }
    if (at < end && ((*at | 0x20) != 'e' ||
                     !number_parse_int((struct span){at + 1, (size_t)(end - at - 1)}, &written)))
        return false;
    if (written < -30 || written > 20 || (exponent += written) < -30) return false;
    double size = exponent > 0 ? (double)(int64_t)digits * tens[exponent]
                               : (double)(int64_t)digits / tens[-exponent];
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    const uint64_t halfway = 1 << 28, margin = 16;
    if ((bits & (2 * halfway - 1)) - (halfway - margin) <= 2 * margin) return false;
    bits |= (uint64_t)negative << 63;
    memcpy(&size, &bits, sizeof size);
    *value = (float)size;
    return true;
}

bool number_parse_float(struct span text, bool comma, float *value) {
    double exact;
    if (estimate_float(text, comma, value)) return true;
    return number_parse(text, comma, &exact) && isfinite(*value = (float)exact);
}
