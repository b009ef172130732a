/* fraction: a decimal from 0 to 1 that is kept exactly, so that 0.07 of 100 is 7 and not a little
 * more, as it would be with doubles. A fraction is an int64_t that counts units of 10^-18. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define FRACTION_ONE INT64_C(1000000000000000000)

/* Recovers the decimal that the user wrote: the shortest one that reads back as value, cut to 18
 * decimal places. False if value is not from 0 to 1. */
bool fraction_of_double(double value, int64_t *fraction);

/* The number digits x 10^exponent. */
struct scaled_integer {
    uint64_t digits; /* at most 17, without zeros at the end unless it is 0 */
    int exponent;
};

/* The shortest decimal that reads back as value, which must be finite and not negative. */
struct scaled_integer decimal_of_double(double value);

/* fraction * count, rounded down. */
static inline uint64_t fraction_floor(int64_t fraction, uint64_t count) {
    return (uint64_t)((__uint128_t)fraction * count / FRACTION_ONE);
}

/* fraction * count, rounded up. */
static inline uint64_t fraction_ceil(int64_t fraction, uint64_t count) {
    return count - fraction_floor(FRACTION_ONE - fraction, count);
}
