#include "base/fraction.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/number.h"

enum { DECIMAL_PLACES = 18 };

/* Writes value as "D.DDDe-XX". With 15 significant digits, a shorter decimal comes out as itself
 * followed by zeros; 17 digits identify any double. */
static void print_shortest(char *text, size_t capacity, double value) {
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, capacity, "%.*e", digits - 1, value);
        if (strtod(text, NULL) == value) return;
    }
}

struct scaled_integer decimal_of_double(double value) {
    assert(isfinite(value) && value >= 0);
    char text[32];
    print_shortest(text, sizeof text, value);

    /* A comma is allowed because printf takes its decimal point from the locale. */
    struct decimal decimal;
    if (value == 0 || !decimal_scan(span_of(text), true, &decimal))
        return (struct scaled_integer){0};
    struct scaled_integer result = {.digits = (uint64_t)(decimal.whole.data[0] - '0'),
                                    .exponent = (int)decimal.exponent - (int)decimal.fraction.size};
    for (size_t i = 0; i < decimal.fraction.size; i++)
        result.digits = result.digits * 10 + (uint64_t)(decimal.fraction.data[i] - '0');
    for (; result.digits % 10 == 0; result.digits /= 10) result.exponent++;
    return result;
}

bool fraction_of_double(double value, int64_t *fraction) {
    if (!(value >= 0 && value <= 1)) return false; /* written so that NaN fails too */
    struct scaled_integer decimal = decimal_of_double(value);
    uint64_t units = decimal.digits;
    for (int places = DECIMAL_PLACES + decimal.exponent; places < 0; places++) units /= 10;
    for (int places = DECIMAL_PLACES + decimal.exponent; places > 0; places--) units *= 10;
    assert(units <= FRACTION_ONE);
    *fraction = (int64_t)units;
    return true;
}
