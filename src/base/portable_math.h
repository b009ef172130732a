/* portable_math: logarithms and powers from the four basic operations alone, which IEEE 754 defines
 * to the bit. Those of libm differ between versions and CPUs. Each is within a few units in the
 * last place. */
#pragma once

double portable_log(double x);   /* for finite, normal x above 0 */
double portable_log1p(double x); /* for finite x from 0 */
double portable_exp(double x);   /* for x from 0 to 700 */
