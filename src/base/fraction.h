/* fraction: a decimal from 0 to 1 that is kept exactly, so that 0.07 of 100 is 7 and not a bit
 * more. It is held as a whole number of 10^-18. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define FRACTION_ONE INT64_C(1000000000000000000)

/* Takes the shortest decimal that reads back as value, cut to 18 places. */
bool fraction_of_double(double value, int64_t *share);

static inline uint64_t fraction_floor(int64_t share, uint64_t count) {
    return (uint64_t)((__uint128_t)share * count / FRACTION_ONE);
}

static inline uint64_t fraction_ceil(int64_t share, uint64_t count) {
    return count - fraction_floor(FRACTION_ONE - share, count);
}
