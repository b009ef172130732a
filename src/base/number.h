/* number: decimal text to numbers, whatever the locale. */
#pragma once
#include <stdint.h>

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
