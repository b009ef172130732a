/* number: decimal text to numbers, whatever the locale. */
#pragma once
#include <stdint.h>
#include <string.h>

#include "base/text.h"

/* A whole number with an optional sign. False for anything else, and on overflow. */
bool number_parse_int(struct span text, int64_t *value);

/* A finite decimal number with an optional exponent, correctly rounded. With comma, "4,5" is read
 * as "4.5". */
bool number_parse(struct span text, bool comma, double *value);

/* The same, rounded on to float32. False if that overflows. */
bool number_parse_float(struct span text, bool comma, float *value);

/* A number as it is spelt: the digits around the point, times ten to the exponent. */
struct decimal {
    bool negative;
    struct span whole, fraction;
    int64_t exponent;
};
bool decimal_scan(struct span text, bool comma, struct decimal *decimal);

static inline bool is_digit(char c) {
    return (unsigned char)(c - '0') < 10;
}

/* The value of the first count bytes of word, from 1 to 8, if they are all digits. */
static inline bool number_of_word(uint64_t word, size_t count, uint32_t *value) {
    const uint64_t each = UINT64_C(0x0101010101010101);
    word = (word ^ each * '0') << (64 - 8 * count);
    bool digits = !((word | (word + each * 6)) & each * 0xF0);
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00FF00FF00FF00FF);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000FFFF0000FFFF);
    *value = (uint32_t)(word * 10000 + (word >> 32));
    return digits;
}

/* From one to eight digits and nothing else. It reads eight bytes. */
static inline bool number_parse_digits(struct span text, uint32_t *value) {
    uint64_t word;
    memcpy(&word, text.data, sizeof word);
    return text.size - 1 < 8 && number_of_word(word, text.size, value);
}

/* number_parse_float for the commonest case, without a branch that depends on the digits: a minus
 * sign, then up to eight digits and points. False for anything else. It reads nine bytes. */
static inline bool number_parse_short(struct span text, float *value) {
    static const double tens[] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7};
    static const float signs[] = {1, -1};
    const uint64_t each = UINT64_C(0x0101010101010101);
    size_t negative = text.data[0] == '-', size = text.size - negative;
    if (size - 1 >= 8) return false;
    uint64_t word;
    memcpy(&word, text.data + negative, sizeof word);
    uint64_t others = word ^ each * '.';
    uint64_t points =
        (others - each) & ~others & each * 0x80 >> (64 - 8 * size); /* the lowest is right */
    uint64_t before = ((points & -points) >> 7) - 1; /* the bytes before the point; all if none */
    size_t count = size - (points != 0),
           whole = (size_t)__builtin_ctzll(points | UINT64_C(1) << (8 * size - 1)) / 8;
    uint32_t digits;
    if (!count || !number_of_word((word & before) | (word >> 8 & ~before), count, &digits))
        return false;
    *value = (float)(digits / tens[size - 1 - whole]) * signs[negative];
    return true;
}
