/* portable_math: logarithms and powers that have the same bits on every machine. Those of libm
 * differ between versions and CPUs, so nothing in a batch may come from them. These use only the
 * four basic operations, which IEEE 754 defines exactly, and are right to within a few units in the
 * last place. Released batches depend on the order of the operations. */
#pragma once

double portable_log(double x);   /* ln x, for finite, normal x above 0 */
double portable_log1p(double x); /* ln(1 + x), for finite x of 0 or more */
double portable_exp(double x);   /* e^x, for x from 0 to 700 */
