#include "base/fraction.h"

#include <stdlib.h>

#include "base/number.h"

enum { PLACES = 18 };

bool fraction_of_double(double value, int64_t *share) {
    if (!(value >= 0 && value <= 1)) return false;
    char text[32];
    for (int places = 14; places <= 16; places++) {
        snprintf(text, sizeof text, "%.*e", places, value);
        if (strtod(text, NULL) == value) break;
    }
    struct decimal decimal;
    if (!decimal_scan(span_of(text), true, &decimal)) return false;
    int64_t kept = PLACES + decimal.exponent; /* of the digits after the first */
    *share = kept < 0 ? 0 : decimal.whole.data[0] - '0';
    for (int64_t i = 0; i < kept; i++)
        *share =
            *share * 10 + ((size_t)i < decimal.fraction.size ? decimal.fraction.data[i] - '0' : 0);
    return true;
}
