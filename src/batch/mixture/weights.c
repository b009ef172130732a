#include "batch/mixture/weights.h"

#include <limits.h>
#include <math.h>

#include "base/array.h"
#include "base/fraction.h"
#include "base/number.h"
#include "base/options.h"
#include "sample/mixer.h"

enum { KEPT_DIGITS = 16 };

bool weights_may_be_in(const json_t *dataset) {
    return json_is_object(dataset) ||
           (json_is_string(dataset) && strchr(json_string_value(dataset), '='));
}

static int add_entry(json_t *map, struct span entry, struct error *err) {
    const char *equals = memrchr(entry.data, '=', entry.size);
    if (!equals)
        return error_set(err, -EINVAL, "'%s' has no weight; write a mixture as web=0.7,code=0.3",
                         excerpt(entry).text);
    size_t name_size = (size_t)(equals - entry.data);
    struct span name = span_trim((struct span){entry.data, name_size});
    struct span weight = span_trim((struct span){equals + 1, entry.size - name_size - 1});
    if (json_object_getn(map, name.data, name.size))
        return error_set(err, -EINVAL, "the mixture has '%s' twice; give it one weight",
                         excerpt(name).text);
    if (json_object_setn_new(map, name.data, name.size, json_stringn(weight.data, weight.size)) < 0)
        return error_memory(err);
    return 0;
}

static int copy_entries(json_t *map, const json_t *given, struct error *err) {
    if (json_is_object(given))
        return json_object_update(map, (json_t *)given) < 0 ? error_memory(err) : 0;
    if (!json_is_string(given))
        return error_set(err, -EINVAL, "weights must be a map from names to numbers, not %s",
                         options_show(given).text);
    struct span rest = span_of(json_string_value(given));
    while (rest.size) TRY(add_entry(map, span_take(&rest, ","), err));
    return 0;
}

static int read_weight(const char *name, const json_t *value, struct scaled_integer *weight,
                       struct error *err) {
    double number = json_is_number(value) ? json_number_value(value) : NAN;
    if (json_is_string(value) && !number_parse(span_of(json_string_value(value)), false, &number))
        number = NAN;
    if (!isfinite(number) || number < 0)
        return error_set(err, -EINVAL, "the weight of '%s' must be a number of 0 or more, not %s",
                         excerpt(span_of(name)).text, options_show(value).text);
    *weight = decimal_of_double(number);
    return 0;
}

/* The power of ten that all weights become multiples of. */
static int common_exponent(const struct scaled_integer *weights, size_t count) {
    int lowest = INT_MAX;
    int above_highest = INT_MIN + KEPT_DIGITS;
    for (size_t i = 0; i < count; i++) {
        if (!weights[i].digits) continue;
        int above = weights[i].exponent;
        for (uint64_t rest = weights[i].digits; rest; rest /= 10) above++;
        lowest = MIN(lowest, weights[i].exponent);
        above_highest = MAX(above_highest, above);
    }
    return MAX(lowest, above_highest - KEPT_DIGITS);
}

/* Rounds to the nearest, but keeps a weight that is above 0 so. */
static uint64_t in_units(struct scaled_integer weight, int exponent) {
    if (!weight.digits) return 0;
    for (; weight.exponent > exponent; weight.exponent--) weight.digits *= 10;
    for (; weight.exponent < exponent; weight.exponent++)
        weight.digits = (weight.digits + (weight.exponent + 1 == exponent ? 5 : 0)) / 10;
    return MAX(weight.digits, 1);
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b) {
    return b ? greatest_common_divisor(b, a % b) : a;
}

/* Replaces each value of the map by its whole number. */
static int make_whole(json_t *map, struct error *err) {
    if (json_object_size(map) > MIXER_PART_LIMIT)
        return error_set(err, -E2BIG, "the mixture has %zu parts, and the limit is %d",
                         json_object_size(map), MIXER_PART_LIMIT);
    struct scaled_integer decimals[MIXER_PART_LIMIT];
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (map, name, value) TRY(read_weight(name, value, &decimals[count++], err));

    int exponent = common_exponent(decimals, count);
    uint64_t divisor = 0;
    for (size_t i = 0; i < count; i++)
        divisor = greatest_common_divisor(in_units(decimals[i], exponent), divisor);
    if (!divisor) return error_set(err, -EINVAL, "a mixture needs a part with a weight above 0");
    void *entry = json_object_iter(map);
    for (size_t i = 0; i < count; i++, entry = json_object_iter_next(map, entry)) {
        json_t *whole = json_integer((json_int_t)(in_units(decimals[i], exponent) / divisor));
        if (json_object_iter_set_new(map, entry, whole) < 0) return error_memory(err);
    }
    return 0;
}

int weights_read(const json_t *given, json_t **weights, struct error *err) {
    *weights = json_object();
    int rc = *weights ? copy_entries(*weights, given, err) : error_memory(err);
    if (!rc) rc = make_whole(*weights, err);
    if (rc < 0) {
        json_decref(*weights);
        *weights = NULL;
    }
    return rc;
}
