/* number: parses decimal text, whatever the locale. Every parser takes the whole of its text, with
 * no blanks around it, and returns false for anything else. Safe on any thread.
 *
 * The inline parsers are fast paths for short numbers. They load eight characters into one 64-bit
 * word, the first character in the lowest byte, and work on all the bytes at once. So they read
 * past the end of the text, which is safe inside a struct array (see ARRAY_SLACK). */
#pragma once
#include <stdint.h>
#include <string.h>

#include "base/text.h"

/* A whole number with an optional sign. False if its magnitude is above INT64_MAX. */
bool number_parse_int(struct span text, int64_t *value);

/* A finite decimal number with an optional sign and exponent, correctly rounded. With allow_comma,
 * "4,5" is read as "4.5". */
bool number_parse(struct span text, bool allow_comma, double *value);

/* The result of number_parse, rounded again to float32. False if that overflows. */
bool number_parse_float(struct span text, bool allow_comma, float *value);

/* A number as it is written: -whole.fraction times ten to the exponent. */
struct decimal {
    bool negative;
    struct span whole, fraction; /* digits, in the scanned text; at most one of the two is empty */
    int64_t exponent;
};

/* Splits a number into its parts without rounding, for callers that need the exact digits. */
bool decimal_scan(struct span text, bool allow_comma, struct decimal *decimal);

static inline bool is_digit(char c) {
    return (unsigned char)(c - '0') < 10;
}

/* A word that has this value in each of its eight bytes. */
#define NUMBER_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Parses the first count bytes of word, where count is from 1 to 8. False, with an undefined
 * *value, unless they are all digits. */
static inline bool number_of_word(uint64_t word, size_t count, uint32_t *value) {
    /* The XOR turns '0' to '9' into 0 to 9. The shift drops the bytes after the number and brings
     * in leading zeros, so there are now exactly eight digits. */
    word = (word ^ NUMBER_EACH_BYTE('0')) << (64 - 8 * count);

    /* A byte is at most 9 if its upper four bits are clear both before and after adding 6. */
    bool all_digits = !((word | (word + NUMBER_EACH_BYTE(6))) & NUMBER_EACH_BYTE(0xF0));

    /* Each step joins neighbours: 8 numbers of one digit, 4 of two, 2 of four, 1 of eight. */
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00FF00FF00FF00FF);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000FFFF0000FFFF);
    *value = (uint32_t)(word * 10000 + (word >> 32));
    return all_digits;
}

/* Parses one to eight digits with no sign. Eight bytes must be readable at text.data. */
static inline bool number_parse_digits(struct span text, uint32_t *value) {
    uint64_t word;
    memcpy(&word, text.data, sizeof word);
    return text.size >= 1 && text.size <= 8 && number_of_word(word, text.size, value);
}

/* The same for up to 16 digits, as a time has. */
static inline bool number_parse_many_digits(struct span text, int64_t *value) {
    uint32_t high = 0;
    uint32_t low;
    size_t high_size = text.size > 8 ? text.size - 8 : 0;
    if (high_size && !number_parse_digits((struct span){text.data, high_size}, &high)) return false;
    if (!number_parse_digits((struct span){text.data + high_size, text.size - high_size}, &low))
        return false;
    *value = high * INT64_C(100000000) + low;
    return true;
}

/* number_parse_float for the commonest case: an optional minus sign, then up to eight characters
 * that are digits and at most one point. After false, try number_parse_float. No branch depends on
 * the sign or on where the point is. Nine bytes must be readable at text.data. */
static inline bool number_parse_short(struct span text, float *value) {
    static const double powers_of_ten[] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7};
    static const float signs[] = {1, -1};
    size_t negative = text.data[0] == '-';
    size_t size = text.size - negative;
    if (size < 1 || size > 8) return false;
    uint64_t word;
    memcpy(&word, text.data + negative, sizeof word);

    /* Find the first point. The XOR makes a point a zero byte, and (x - 1) & ~x sets the top bit of
     * a zero byte. Its borrow may flag later bytes wrongly, but the lowest flag is always right. */
    uint64_t zero_at_points = word ^ NUMBER_EACH_BYTE('.');
    uint64_t top_bits_of_text = NUMBER_EACH_BYTE(0x80) >> (64 - 8 * size);
    uint64_t points = (zero_at_points - NUMBER_EACH_BYTE(1)) & ~zero_at_points & top_bits_of_text;

    /* A mask of the bytes before the point, or of all bytes if there is no point. */
    uint64_t before_point = ((points & -points) >> 7) - 1;
    size_t digit_count = size - (points != 0);

    /* With no point, the last byte stands in for it, which gives no decimal places. */
    uint64_t last_byte = UINT64_C(1) << (8 * size - 1);
    size_t point_at = (size_t)__builtin_ctzll(points | last_byte) / 8;

    /* Move the later bytes down over the point. A second point then fails as a non-digit. */
    uint64_t without_point = (word & before_point) | (word >> 8 & ~before_point);
    uint32_t digits;
    if (!digit_count || !number_of_word(without_point, digit_count, &digits)) return false;
    *value = (float)(digits / powers_of_ten[size - 1 - point_at]) * signs[negative];
    return true;
}
