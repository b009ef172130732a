/* Tests of src/wire. */
#include <string.h>

#include "sample/draw.h"
#include "unit.h"
#include "wire/message.h"

/* Has every type of value, and integers, strings and arrays of several encoded sizes. */
static json_t *sample_message(void) {
    json_t *message =
        json_pack("{s[iiiIIfbbn]s{ss}s[]}", "values", 1, -200, 70000, (json_int_t)INT64_MAX,
                  (json_int_t)INT64_MIN, 0.5, 1, 0, "map", "caf\xC3\xA9", "", "long");
    for (int i = 0; i < 20; i++)
        json_array_append_new(json_object_get(message, "long"), json_sprintf("%*d", i * 15, i));
    return message;
}

UNIT(messages_round_trip_and_truncated_ones_are_refused) {
    json_t *message = sample_message();
    json_t *decoded;
    struct array bytes = {0};
    struct error err;
    assert_int_equal(wire_encode(message, &bytes, &err), 0);
    for (size_t size = 0; size < bytes.size; size++)
        assert_int_equal(wire_decode((struct span){bytes.data, size}, &decoded, &err), -EPROTO);
    assert_int_equal(wire_decode((struct span){bytes.data, bytes.size}, &decoded, &err), 0);
    assert_true(json_equal(message, decoded));
    json_decref(decoded);
    json_decref(message);
    array_free(&bytes);
}

UNIT(damaged_messages_are_refused_or_decode_to_a_map) {
    json_t *message = sample_message();
    json_t *decoded;
    struct array bytes = {0};
    struct error err;
    size_t refused = 0;
    for (uint64_t trial = 0; trial < 20000; trial++) {
        assert_int_equal(wire_encode(message, &bytes, &err), 0);
        /* Most of the tags are in the first 80 bytes. */
        unsigned char *encoded = bytes.data;
        encoded[draw_below(1, trial, 80)] = (unsigned char)draw_word(2, trial);
        int rc = wire_decode((struct span){bytes.data, bytes.size}, &decoded, &err);
        assert_true(rc == 0 ? json_is_object(decoded) : rc == -EPROTO && !decoded);
        refused += rc < 0;
        json_decref(decoded);
    }
    assert_in_range(refused, 5000, 19000);
    json_decref(message);
    array_free(&bytes);
}

UNIT_MAIN(cmocka_unit_test(messages_round_trip_and_truncated_ones_are_refused),
          cmocka_unit_test(damaged_messages_are_refused_or_decode_to_a_map))
