#include "source/rows/timestamp.h"

#include <string.h>
#include <time.h>

#include "base/number.h"

enum { BILLION = 1000000000, FORMAT_LIMIT = 100, TEXT_LIMIT = 128 };

/* The digit at a place counted from the first one written; 0 outside them. */
static unsigned digit_at(const struct decimal *d, int64_t place) {
    int64_t whole = (int64_t)d->whole.size;
    if (place < 0 || place >= whole + (int64_t)d->fraction.size) return 0;
    return (unsigned)((place < whole ? d->whole.data[place] : d->fraction.data[place - whole]) -
                      '0');
}

static bool from_decimal(struct span text, bool comma, struct timestamp *timestamp) {
    struct decimal d;
    if (!decimal_scan(text, comma, &d)) return false;
    int64_t point = (int64_t)d.whole.size + d.exponent, whole = 0;
    uint32_t billionths = 0;
    for (int64_t place = 0; place < point; place++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, digit_at(&d, place), &whole))
            return false;
    for (int64_t place = point; place < point + 9; place++)
        billionths = billionths * 10 + digit_at(&d, place);
    if (!d.negative)
        *timestamp = (struct timestamp){whole, billionths, false};
    else
        *timestamp =
            (struct timestamp){-whole - (billionths > 0), (BILLION - billionths) % BILLION, false};
    return true;
}

/* timegm would take a lock for every row, and turn 31 February into March. */
static bool from_calendar(const struct tm *t, int64_t *seconds) {
    static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    int64_t year = t->tm_year + 1900LL;
    int leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (year < 1 || t->tm_mon < 0 || t->tm_mon > 11 || t->tm_hour > 23 || t->tm_min > 59 ||
        t->tm_sec > 60)
        return false;
    int month_days = days_before[t->tm_mon + 1] - days_before[t->tm_mon] + (leap && t->tm_mon == 1);
    if (t->tm_mday < 1 || t->tm_mday > month_days) return false;
    int64_t past = year - 1, days_to_1970 = 719162;
    int64_t days = past * 365 + past / 4 - past / 100 + past / 400 - days_to_1970 +
                   days_before[t->tm_mon] + (leap && t->tm_mon > 1) + t->tm_mday - 1;
    *seconds = ((days * 24 + t->tm_hour) * 60 + t->tm_min) * 60 + t->tm_sec - t->tm_gmtoff;
    return true;
}

static bool accept(const char **at, const char *choices) {
    if (!**at || !strchr(choices, **at)) return false;
    ++*at;
    return true;
}

/* Exactly count digits, after an optional separator. */
static bool take_part(const char **at, char separator, int count, int *value) {
    const char *next = *at + (separator && **at == separator);
    int total = 0;
    for (; count--; next++) {
        if (!is_digit(*next)) return false;
        total = total * 10 + (*next - '0');
    }
    *at = next;
    *value = total;
    return true;
}

static const char *take_fraction(const char *at, struct timestamp *timestamp) {
    for (uint32_t unit = BILLION / 10; is_digit(*at); unit /= 10)
        timestamp->billionths += unit * (uint32_t)(*at++ - '0');
    return at;
}

static bool take_zone(const char **at, struct tm *t) {
    accept(at, " ");
    if (!**at || accept(at, "Zz")) return !**at;
    if (strcmp(*at, "UTC") == 0) return true;
    int sign = **at == '-' ? -1 : 1, hours, minutes = 0;
    if (!accept(at, "+-") || !take_part(at, 0, 2, &hours)) return false;
    take_part(at, ':', 2, &minutes);
    t->tm_gmtoff = sign * (hours * 60L + minutes) * 60;
    return !**at && hours < 24 && minutes < 60;
}

static bool from_iso(const char *at, struct timestamp *timestamp) {
    struct tm t = {0};
    if (!take_part(&at, 0, 4, &t.tm_year) || !take_part(&at, '-', 2, &t.tm_mon) ||
        !take_part(&at, '-', 2, &t.tm_mday))
        return false;
    t.tm_year -= 1900, t.tm_mon--;
    if (*at) {
        if (!accept(&at, "Tt ") || !take_part(&at, 0, 2, &t.tm_hour)) return false;
        if (take_part(&at, ':', 2, &t.tm_min) && take_part(&at, ':', 2, &t.tm_sec) &&
            accept(&at, ".,"))
            at = take_fraction(at, timestamp);
        if (!take_zone(&at, &t)) return false;
    }
    return from_calendar(&t, &timestamp->whole);
}

static bool from_format(const char *at, const char *format, struct timestamp *timestamp) {
    struct tm t = {.tm_year = 70, .tm_mday = 1};
    char head[FORMAT_LIMIT + 1], tail[FORMAT_LIMIT + 8], text[TEXT_LIMIT + 8];
    const char *fraction = strstr(format, "%f");
    snprintf(head, sizeof head, "%.*s", fraction ? (int)(fraction - format) : FORMAT_LIMIT, format);
    at = strptime(at, head, &t);
    if (at && fraction) {
        /* strptime applies %p only to an hour that it has read in the same call. */
        int hour = t.tm_hour;
        bool meridiem = strstr(fraction, "%p");
        snprintf(tail, sizeof tail, "%s %s", meridiem ? "%I" : "%H", fraction + 2);
        snprintf(text, sizeof text, "%02d %s", meridiem ? (hour + 11) % 12 + 1 : hour,
                 take_fraction(at, timestamp));
        at = strptime(text, tail, &t);
    }
    return at && !*at && from_calendar(&t, &timestamp->whole);
}

int timestamp_check_format(const char *format, struct error *err) {
    if (strlen(format) > FORMAT_LIMIT)
        return error_set(err, -EINVAL, "time_format has more than %d bytes, the limit",
                         FORMAT_LIMIT);
    if (strstr(format, "%Z"))
        return error_set(err, -EINVAL,
                         "zone names (%%Z) would be ignored; use %%z for offsets, or write the "
                         "zone into time_format if all rows have the same");
    if (strstr(format, "%p") && !strstr(format, "%I") && !strstr(format, "%l"))
        return error_set(err, -EINVAL, "AM and PM (%%p) would be ignored; read the hour with %%I");
    return 0;
}

bool timestamp_parse(struct span text, const char *format, bool comma,
                     struct timestamp *timestamp) {
    *timestamp = (struct timestamp){0};
    if (!format &&
        (number_parse_int(text, &timestamp->whole) || from_decimal(text, comma, timestamp)))
        return true;
    char copy[TEXT_LIMIT];
    if (text.size >= sizeof copy || memchr(text.data, 0, text.size)) return false;
    memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    timestamp->is_date = true;
    return format ? from_format(copy, format, timestamp) : from_iso(copy, timestamp);
}
