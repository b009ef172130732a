#include "base/portable_math.h"

#include <stdint.h>
#include <string.h>

/* ln 2 as a sum of two parts. The first has so few bits that its product with any exponent is
 * exact.
 */
#define LN2_HIGH 0x1.62e42fee00000p-1
#define LN2_LOW 0x1.a39ef35793c76p-33
#define BITS_OF_SQRT_HALF UINT64_C(0x3FE6A09E667F3BCD)

enum { MANTISSA_BITS = 52, EXPONENT_BIAS = 1023 }; /* of a double */

double portable_log(double x) {
    /* Split x into m * 2^exponent, with m from sqrt(1/2) to sqrt(2). Subtracting the bits of
     * sqrt(1/2) leaves that exponent in the exponent field. */
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    int64_t exponent = (int64_t)(bits - BITS_OF_SQRT_HALF) >> MANTISSA_BITS;
    bits -= (uint64_t)exponent << MANTISSA_BITS;
    double m;
    memcpy(&m, &bits, sizeof m);

    /* ln m = 2 atanh s = 2 (s + s^3/3 + s^5/5 + ...). The terms after the first are summed in two
     * alternating halves, which the CPU can work on at the same time. */
    double s = (m - 1) / (m + 1);
    double s2 = s * s;
    double s4 = s2 * s2;
    double even = 1. / 3 + s4 * (1. / 7 + s4 * (1. / 11 + s4 * (1. / 15 + s4 * (1. / 19))));
    double odd = 1. / 5 + s4 * (1. / 9 + s4 * (1. / 13 + s4 * (1. / 17 + s4 * (1. / 21))));

    /* Adding the small terms first loses the least to rounding. */
    double small_terms = 2 * s * s2 * (even + s2 * odd) + (double)exponent * LN2_LOW;
    return (double)exponent * LN2_HIGH + (2 * s + small_terms);
}

double portable_log1p(double x) {
    /* Rounding 1 + x loses the low bits of x. The logarithm's slope, 1 / sum, puts them back. */
    double sum = 1 + x;
    double lost = x - (sum - 1);
    return portable_log(sum) + lost / sum;
}

double portable_exp(double x) {
    /* Split x into exponent * ln 2 + rest, so that e^x = 2^exponent * e^rest. */
    uint64_t exponent = (uint64_t)(x / LN2_HIGH + 0.5);
    double rest = x - (double)exponent * LN2_HIGH - (double)exponent * LN2_LOW;

    /* The rest is so small that 14 terms of the Taylor series, in Horner's form, are enough. */
    double exp_of_rest = 1;
    for (int term = 14; term > 0; term--) exp_of_rest = 1 + exp_of_rest * rest / term;

    uint64_t bits = (exponent + EXPONENT_BIAS) << MANTISSA_BITS;
    double power_of_two;
    memcpy(&power_of_two, &bits, sizeof power_of_two);
    return exp_of_rest * power_of_two;
}
