#include "base/portable_math.h"

#include <stdint.h>
#include <string.h>

/* ln 2 in two parts, the first so short that its product with any exponent is exact. */
#define LN2_HIGH 0x1.62e42fee00000p-1
#define LN2_LOW 0x1.a39ef35793c76p-33
#define BITS_OF_SQRT_HALF UINT64_C(0x3FE6A09E667F3BCD)

double portable_log(double x) {
    /* x = m * 2^exponent with m within a factor of sqrt 2 of 1, and ln m = 2 atanh s. */
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    int64_t exponent = (int64_t)(bits - BITS_OF_SQRT_HALF) >> 52;
    bits -= (uint64_t)exponent << 52;
    double m;
    memcpy(&m, &bits, sizeof m);
    double s = (m - 1) / (m + 1), s2 = s * s, s4 = s2 * s2;
    double even = 1. / 3 + s4 * (1. / 7 + s4 * (1. / 11 + s4 * (1. / 15 + s4 * (1. / 19))));
    double odd = 1. / 5 + s4 * (1. / 9 + s4 * (1. / 13 + s4 * (1. / 17 + s4 * (1. / 21))));
    double small = 2 * s * s2 * (even + s2 * odd) + (double)exponent * LN2_LOW;
    return (double)exponent * LN2_HIGH + (2 * s + small);
}

double portable_log1p(double x) {
    double sum = 1 + x; /* the second term makes up for its rounding */
    return portable_log(sum) + (x - (sum - 1)) / sum;
}

double portable_exp(double x) {
    /* x = exponent * ln 2 + rest, with the rest so small that 14 terms of its series are enough. */
    uint64_t exponent = (uint64_t)(x / LN2_HIGH + 0.5), bits = (exponent + 1023) << 52;
    double rest = x - (double)exponent * LN2_HIGH - (double)exponent * LN2_LOW, sum = 1, power;
    for (int term = 14; term; term--) sum = 1 + sum * rest / term;
    memcpy(&power, &bits, sizeof power);
    return sum * power;
}
