#include "source/rows/timestamp.h"

#include <string.h>
#include <time.h>

#include "base/number.h"

enum {
    BILLION = 1000000000,
    FRACTION_DIGITS = 9,
    MAX_FORMAT_BYTES = 100,
    DATE_BUFFER_SIZE = 128,
    TM_BASE_YEAR = 1900, /* struct tm counts its years from here */
    DAYS_FROM_YEAR_1_TO_1970 = 719162,
};

/* A digit of the number as it is written, counting from 0 and ignoring the point. Before the first
 * digit and after the last, the result is 0. */
static unsigned digit_at(const struct decimal *decimal, int64_t index) {
    int64_t whole_digits = (int64_t)decimal->whole.size;
    if (index < 0 || index >= whole_digits + (int64_t)decimal->fraction.size) return 0;
    if (index < whole_digits) return (unsigned)(decimal->whole.data[index] - '0');
    return (unsigned)(decimal->fraction.data[index - whole_digits] - '0');
}

/* Works on the digits, so that nothing is rounded. Digits past the billionths are dropped. */
static bool parse_decimal(struct span text, bool decimal_comma, struct timestamp *timestamp) {
    struct decimal decimal;
    if (!decimal_scan(text, decimal_comma, &decimal)) return false;
    int64_t point = (int64_t)decimal.whole.size + decimal.exponent;
    int64_t whole = 0;
    for (int64_t i = 0; i < point; i++) {
        if (__builtin_mul_overflow(whole, 10, &whole)) return false;
        if (__builtin_add_overflow(whole, digit_at(&decimal, i), &whole)) return false;
    }
    uint32_t billionths = 0;
    for (int64_t i = point; i < point + FRACTION_DIGITS; i++)
        billionths = billionths * 10 + digit_at(&decimal, i);

    if (decimal.negative) whole = -whole;
    if (decimal.negative && billionths) {
        whole--;
        billionths = BILLION - billionths;
    }
    *timestamp = (struct timestamp){.whole = whole, .billionths = billionths};
    return true;
}

/* False if there is no such date. timegm would take a lock for every row, and would turn
 * 31 February into a day in March. */
static bool seconds_since_1970(const struct tm *date, int64_t *seconds) {
    static const int days_before_month[] = {0,   31,  59,  90,  120, 151, 181,
                                            212, 243, 273, 304, 334, 365};
    enum { FEBRUARY = 1, DECEMBER = 11 };
    int64_t year = (int64_t)date->tm_year + TM_BASE_YEAR;
    int month = date->tm_mon;
    if (year < 1 || month < 0 || month > DECEMBER) return false;
    if (date->tm_hour > 23 || date->tm_min > 59 || date->tm_sec > 60) return false;

    bool is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    int days_in_month = days_before_month[month + 1] - days_before_month[month];
    if (is_leap_year && month == FEBRUARY) days_in_month++;
    if (date->tm_mday < 1 || date->tm_mday > days_in_month) return false;

    int64_t past_years = year - 1;
    int64_t leap_days = past_years / 4 - past_years / 100 + past_years / 400;
    if (is_leap_year && month > FEBRUARY) leap_days++;
    int64_t days = past_years * 365 + leap_days + days_before_month[month] + date->tm_mday - 1 -
                   DAYS_FROM_YEAR_1_TO_1970;
    int64_t minutes = (days * 24 + date->tm_hour) * 60 + date->tm_min;
    *seconds = minutes * 60 + date->tm_sec - date->tm_gmtoff;
    return true;
}

/* Steps over the next character if it is one of the choices. */
static bool take_one_of(const char **at, const char *choices) {
    if (!**at || !strchr(choices, **at)) return false;
    *at += 1;
    return true;
}

/* Takes exactly count digits, and the separator before them if it is there. '\0' stands for no
 * separator. Changes nothing if it returns false. */
static bool take_digits(const char **at, char separator, int count, int *value) {
    const char *digits = *at;
    if (separator && *digits == separator) digits++;
    int number = 0;
    for (int i = 0; i < count; i++) {
        if (!is_digit(digits[i])) return false;
        number = number * 10 + (digits[i] - '0');
    }
    *at = digits + count;
    *value = number;
    return true;
}

/* Takes all the digits after a decimal point, and returns them as billionths. */
static uint32_t take_fraction(const char **at) {
    uint32_t billionths = 0;
    for (uint32_t unit = BILLION / 10; is_digit(**at); unit /= 10) {
        billionths += unit * (uint32_t)(**at - '0');
        *at += 1;
    }
    return billionths;
}

/* Parses the whole rest of a date: nothing, "Z", "UTC" or an offset such as "+05:30". */
static bool parse_zone(const char *at, struct tm *date) {
    take_one_of(&at, " ");
    if (!*at || strcmp(at, "UTC") == 0) return true;
    if (take_one_of(&at, "Zz")) return !*at;
    int sign = *at == '-' ? -1 : 1;
    int hours;
    if (!take_one_of(&at, "+-") || !take_digits(&at, '\0', 2, &hours)) return false;
    int minutes = 0;
    take_digits(&at, ':', 2, &minutes);
    date->tm_gmtoff = sign * (hours * 60L + minutes) * 60;
    return !*at && hours < 24 && minutes < 60;
}

/* Parses the whole rest of a date, from the 'T' on. Only the hour is required. */
static bool parse_time_of_day(const char *at, struct tm *date, uint32_t *billionths) {
    if (!take_one_of(&at, "Tt ") || !take_digits(&at, '\0', 2, &date->tm_hour)) return false;
    bool has_seconds =
        take_digits(&at, ':', 2, &date->tm_min) && take_digits(&at, ':', 2, &date->tm_sec);
    if (has_seconds && take_one_of(&at, ".,")) *billionths = take_fraction(&at);
    return parse_zone(at, date);
}

static bool parse_iso_8601(const char *at, struct timestamp *timestamp) {
    int year, month, day;
    if (!take_digits(&at, '\0', 4, &year) || !take_digits(&at, '-', 2, &month) ||
        !take_digits(&at, '-', 2, &day))
        return false;
    struct tm date = {.tm_year = year - TM_BASE_YEAR, .tm_mon = month - 1, .tm_mday = day};
    if (*at && !parse_time_of_day(at, &date, &timestamp->billionths)) return false;
    return seconds_since_1970(&date, &timestamp->whole);
}

/* Parses the whole rest of a date by the part of a format that follows %f. strptime applies %p only
 * to an hour that it has read in the same call, so the hour is put in front again. */
static bool parse_after_fraction(const char *rest, const char *rest_format, struct tm *date) {
    bool has_am_pm = strstr(rest_format, "%p");
    int hour = has_am_pm ? (date->tm_hour + 11) % 12 + 1 : date->tm_hour;
    char format[MAX_FORMAT_BYTES + 8];
    char text[DATE_BUFFER_SIZE + 8];
    snprintf(format, sizeof format, "%s %s", has_am_pm ? "%I" : "%H", rest_format);
    snprintf(text, sizeof text, "%02d %s", hour, rest);
    const char *end = strptime(text, format, date);
    return end && !*end;
}

/* strptime lacks %f, so a format that has one is applied in two parts, around the fraction. */
static bool parse_by_format(const char *text, const char *format, struct timestamp *timestamp) {
    const char *percent_f = strstr(format, "%f");
    int first_size = percent_f ? (int)(percent_f - format) : MAX_FORMAT_BYTES;
    char first_part[MAX_FORMAT_BYTES + 1];
    snprintf(first_part, sizeof first_part, "%.*s", first_size, format);

    struct tm date = {.tm_year = 1970 - TM_BASE_YEAR, .tm_mday = 1};
    const char *rest = strptime(text, first_part, &date);
    if (!rest) return false;
    if (percent_f) {
        timestamp->billionths = take_fraction(&rest);
        if (!parse_after_fraction(rest, percent_f + 2, &date)) return false;
    } else if (*rest) {
        return false;
    }
    return seconds_since_1970(&date, &timestamp->whole);
}

int timestamp_check_format(const char *format, struct error *err) {
    if (strlen(format) > MAX_FORMAT_BYTES)
        return error_set(err, -EINVAL, "time_format has more than %d bytes, the limit",
                         MAX_FORMAT_BYTES);
    if (strstr(format, "%Z"))
        return error_set(err, -EINVAL,
                         "zone names (%%Z) would be ignored; use %%z for offsets, or write the "
                         "zone into time_format if all rows have the same");
    if (strstr(format, "%p") && !strstr(format, "%I") && !strstr(format, "%l"))
        return error_set(err, -EINVAL, "AM and PM (%%p) would be ignored; read the hour with %%I");
    return 0;
}

bool timestamp_parse(struct span text, const char *format, bool decimal_comma,
                     struct timestamp *timestamp) {
    *timestamp = (struct timestamp){0};
    if (!format && number_parse_int(text, &timestamp->whole)) return true;
    if (!format && parse_decimal(text, decimal_comma, timestamp)) return true;

    char date[DATE_BUFFER_SIZE];
    if (text.size >= sizeof date || memchr(text.data, 0, text.size)) return false;
    memcpy(date, text.data, text.size);
    date[text.size] = '\0';
    timestamp->is_date = true;
    return format ? parse_by_format(date, format, timestamp) : parse_iso_8601(date, timestamp);
}
