#include "base/fraction.h"

#include <assert.h>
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

bool fraction_of_double(double value, int64_t *fraction) {
    if (!(value >= 0 && value <= 1)) return false; /* written so that NaN fails too */
    char text[32];
    print_shortest(text, sizeof text, value);

    /* A comma is allowed because printf takes its decimal point from the locale. */
    struct decimal decimal;
    if (!decimal_scan(span_of(text), true, &decimal)) return false;

    int64_t digits_after_first = DECIMAL_PLACES + decimal.exponent;
    int64_t units = digits_after_first < 0 ? 0 : decimal.whole.data[0] - '0';
    for (int64_t i = 0; i < digits_after_first; i++) {
        int digit = (size_t)i < decimal.fraction.size ? decimal.fraction.data[i] - '0' : 0;
        units = units * 10 + digit;
    }
    assert(units >= 0 && units <= FRACTION_ONE);
    *fraction = units;
    return true;
}
