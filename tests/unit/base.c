/* Tests of src/base, and of the timestamps that are parsed with its numbers. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/number.h"
#include "base/sort.h"
#include "base/strtab.h"
#include "sample/draw.h"
#include "source/rows/timestamp.h"
#include "unit.h"

/* There are at most 97 distinct keys, so ties are common, and their width varies with count. */
static uint64_t key_at(size_t count, size_t index) {
    return draw_word(count, index % 97) >> (count % 64);
}

UNIT(sort_is_ordered_and_stable) {
    struct array buffer = {0};
    struct error err;
    for (size_t count = 0; count < 5000; count += 1 + count / 4) {
        struct keyed *records = sort_room(&buffer, count, &err);
        for (size_t i = 0; i < count; i++)
            records[i] = (struct keyed){.key = key_at(count, i), .value = i};
        sort_keyed(records, count);
        for (size_t i = 1; i < count; i++) {
            assert_true(records[i].key == key_at(count, records[i].value));
            assert_true(
                records[i - 1].key < records[i].key ||
                (records[i - 1].key == records[i].key && records[i - 1].value < records[i].value));
        }
    }
    array_free(&buffer);
}

UNIT(strings_are_numbered_by_first_appearance) {
    enum { DISTINCT = 30000 };
    struct strtab table = {0};
    struct error err;
    for (uint32_t i = 0; i < 2 * DISTINCT; i++) {
        char text[64] = "";
        uint32_t id = i % DISTINCT;
        /* Each ten strings differ only in their leading zeros, and some are short and some long. */
        snprintf(text, sizeof text, "%0*u", (int)(5 + id % 10), id / 10);
        struct span span = span_of(text);
        uint32_t number;
        assert_int_equal(strtab_intern(&table, &span, 1, &number, &err), 0);
        assert_int_equal(number, id);
        assert_int_equal(strtab_get(&table, id).size, span.size);
        assert_memory_equal(strtab_get(&table, id).data, text, span.size);
    }
    strtab_free(&table);
}

UNIT(numbers_equal_strtod) {
    static const char *const formats[] = {"%.*f", "%.*e", "%.*g"};
    static const char *const bad[] = {"",    "-",   ".",   "1e",  "e5",    "0x10",
                                      "nan", "inf", "1 2", "1,5", "1e999", "+-1"};
    double value;
    for (uint64_t i = 0; i < 50000; i++) {
        char text[128];
        double drawn = (double)(int64_t)draw_word(1, i) / (double)(UINT64_C(1) << i % 64);
        snprintf(text, sizeof text, formats[i % 3], (int)(i % 19), drawn);
        assert_true(number_parse(span_of(text), false, &value));
        if (value != strtod(text, NULL)) fail_msg("%s gave %.17g", text, value);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(number_parse(span_of(bad[i]), false, &value));
}

UNIT(short_numbers_equal_the_general_parser) {
    static const char letters[] = "0123456789015..--/:e+ \xFA";
    enum { DIGITS_AND_POINTS = 15 }; /* the first letters, which make mostly valid numbers */
    size_t parsed_as_short = 0;
    for (uint64_t i = 0; i < 400000; i++) {
        char text[16];
        for (size_t j = 0; j < sizeof text; j++)
            text[j] = letters[draw_below(i, j, i % 2 ? DIGITS_AND_POINTS : sizeof letters - 1)];
        struct span span = {text, i % 11};
        float fast, general;
        double exact;
        bool valid = number_parse(span, false, &exact) && exact < 1e38 && exact > -1e38;
        if (valid && (!number_parse_float(span, false, &general) || general != (float)exact))
            fail_msg("%.*s", (int)span.size, text);
        if (!number_parse_short(span, &fast)) continue;
        if (!valid || fast != (float)exact || !signbit(fast) != !signbit(exact))
            fail_msg("%.*s", (int)span.size, text);
        parsed_as_short++;
    }
    assert_true(parsed_as_short > 100000);
}

UNIT(whole_numbers_stop_at_64_bits) {
    int64_t value;
    assert_true(number_parse_int(span_of("9223372036854775807"), &value) && value == INT64_MAX);
    assert_true(number_parse_int(span_of("-000000000000000000000042"), &value) && value == -42);
    assert_false(number_parse_int(span_of("9223372036854775808"), &value));
    assert_false(number_parse_int(span_of("18446744073709551617"), &value));
    assert_false(number_parse_int(span_of("12345678x"), &value));
}

UNIT(dates_equal_the_c_library) {
    static const char *const formats[] = {"%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S",
                                          "%Y%m%dT%H%M%S+00"};
    for (uint64_t i = 0; i < 20000; i++) {
        time_t seconds = (time_t)(draw_word(1, i) % 30000000000) - 15000000000;
        struct tm calendar;
        struct timestamp timestamp;
        char text[64];
        strftime(text, sizeof text, formats[i % 3], gmtime_r(&seconds, &calendar));
        if (!timestamp_parse(span_of(text), NULL, false, &timestamp) || timestamp.whole != seconds)
            fail_msg("%s", text);
    }
}

UNIT(times_keep_their_fractions_and_zones) {
    static const struct {
        const char *text;
        struct {
            int64_t whole;
            uint32_t billionths;
        } expected;
    } good[] = {{"1.5", {1, 500000000}},
                {"-1.25", {-2, 750000000}},
                {"9.64982703E+08", {964982703, 0}},
                {"1700000000000000001", {1700000000000000001, 0}},
                {"1970-01-02", {86400, 0}},
                {"1970-01-01T02:30+02:30", {0, 0}},
                {"1970-01-01 00:00:01.25 -0100", {3601, 250000000}},
                {"1970-01-01 00:00:07 UTC", {7, 0}}};
    static const char *const bad[] = {"2023-02-29", "2024-13-01",        "2024-01-01T25:00",
                                      "01/02/2024", "2024-01-01x",       "1e30",
                                      "soon",       "2024-01-01T10:00+2"};
    struct timestamp timestamp;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(timestamp_parse(span_of(good[i].text), NULL, false, &timestamp));
        if (timestamp.whole != good[i].expected.whole ||
            timestamp.billionths != good[i].expected.billionths)
            fail_msg("%s", good[i].text);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (timestamp_parse(span_of(bad[i]), NULL, false, &timestamp)) fail_msg("%s", bad[i]);
}

UNIT(escaped_text_is_valid_and_harmless) {
    assert_string_equal(excerpt(span_of("caf\xC3\xA9\x1B[0m\n\xFF\xC2\x9B")).text,
                        "caf\xC3\xA9\\x1b[0m\\x0a\\xff\\u009b");
    for (uint64_t i = 0; i < 5000; i++) {
        uint64_t bytes[8];
        for (size_t j = 0; j < COUNT_OF(bytes); j++) bytes[j] = draw_word(i, j);
        char once[100], twice[100];
        text_escape(once, 1 + i % 100, (struct span){(const char *)bytes, sizeof bytes});
        text_escape(twice, sizeof twice, span_of(once));
        assert_true(text_valid(span_of(once)));
        assert_null(strpbrk(once, "\n\r\x1B\x7F"));
        assert_string_equal(once, twice);
    }
}

UNIT_MAIN(cmocka_unit_test(sort_is_ordered_and_stable),
          cmocka_unit_test(strings_are_numbered_by_first_appearance),
          cmocka_unit_test(numbers_equal_strtod),
          cmocka_unit_test(short_numbers_equal_the_general_parser),
          cmocka_unit_test(whole_numbers_stop_at_64_bits),
          cmocka_unit_test(dates_equal_the_c_library),
          cmocka_unit_test(times_keep_their_fractions_and_zones),
          cmocka_unit_test(escaped_text_is_valid_and_harmless))
