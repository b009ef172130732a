#include "base/options.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/fraction.h"
#include "base/number.h"

struct unit {
    const char *suffix;
    int64_t scale;
};

static const struct unit size_units[] = {
    {"", 1},          {"B", 1},         {"K", 1 << 10},    {"KB", 1 << 10},    {"KiB", 1 << 10},
    {"M", 1 << 20},   {"MB", 1 << 20},  {"MiB", 1 << 20},  {"G", 1 << 30},     {"GB", 1 << 30},
    {"GiB", 1 << 30}, {"T", 1LL << 40}, {"TB", 1LL << 40}, {"TiB", 1LL << 40}, {0}};
static const struct unit duration_units[] = {
    {"", 1000},     {"ms", 1},      {"s", 1000},     {"m", 60000},
    {"min", 60000}, {"h", 3600000}, {"d", 86400000}, {0}};

struct excerpt options_show(const json_t *value) {
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    struct excerpt shown = excerpt(span_of(text ? text : "nothing"));
    free(text);
    return shown;
}

static int64_t find_word(const char *const *words, const char *text) {
    for (int64_t i = 0; words && text && words[i]; i++)
        if (strcasecmp(words[i], text) == 0) return i;
    return -1;
}

static bool read_bool(const json_t *value, bool *out) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    int64_t word =
        json_is_boolean(value) ? json_is_true(value) : find_word(words, json_string_value(value));
    if (json_is_integer(value) && (uint64_t)json_integer_value(value) < 2)
        word = json_integer_value(value);
    *out = word % 2 == 1;
    return word >= 0;
}

static bool read_int(const json_t *value, int64_t *out) {
    *out = json_integer_value(value);
    return json_is_integer(value) ||
           (json_is_string(value) && number_parse_int(span_of(json_string_value(value)), out));
}

static bool read_number(const json_t *value, double *out) {
    *out = json_number_value(value);
    return json_is_number(value) ||
           (json_is_string(value) && number_parse(span_of(json_string_value(value)), false, out));
}

static bool read_scaled(const json_t *value, const struct unit *units, int64_t *out) {
    double amount = json_number_value(value);
    const char *suffix = "", *text = json_string_value(value);
    if (text) {
        struct span digits = {text, strspn(text, "0123456789.")};
        if (!number_parse(digits, false, &amount)) return false;
        suffix = text + digits.size + strspn(text + digits.size, " ");
    } else if (!json_is_number(value)) {
        return false;
    }
    while (units->suffix && strcasecmp(units->suffix, suffix) != 0) units++;
    amount *= (double)units->scale;
    if (!units->suffix || amount < 0 || amount > 0x1p62) return false;
    *out = (int64_t)(amount + 0.5);
    return true;
}

/* The leading zero is required: 660 could be decimal or octal. */
static bool read_mode(const char *text, int64_t *out) {
    if (!text || text[0] != '0') return false;
    text += text[1] == 'o' ? 2 : 1;
    *out = strtol(text, NULL, 8);
    return strlen(text) == 3 && strspn(text, "01234567") == 3;
}

static bool is_text(const json_t *value) {
    size_t size = json_string_length(value);
    return size && strlen(json_string_value(value)) == size;
}

static json_t *read_list(const struct option_spec *spec, json_t *value) {
    if (is_text(value)) return json_pack("[O]", value);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_text(json_array_get(value, i))) return NULL;
    return json_array_size(value) || (spec->may_be_empty && json_is_array(value))
               ? json_incref(value)
               : NULL;
}

/* What a field of any type can hold. */
union field {
    bool flag;
    int64_t whole;
    double number;
    const void *pointer;
};

static json_t *bounded(const struct option_spec *spec, int64_t value) {
    return value >= spec->min && value <= spec->max ? json_integer(value) : NULL;
}

/* The order of a map counts, and an array keeps it wherever the value goes. */
static json_t *read_sizes(const struct option_spec *spec, json_t *map) {
    json_t *list = json_is_object(map) ? json_array() : NULL, *value;
    const char *name;
    json_object_foreach (map, name, value) {
        int64_t size;
        if (*name && read_int(value, &size) &&
            json_array_append_new(list, json_pack("[so]", name, bounded(spec, size))) == 0)
            continue;
        json_decref(list);
        return NULL;
    }
    return list;
}

/* Returns the value in its one spelling, or NULL if it does not suit the option. */
static json_t *convert(const struct option_spec *spec, json_t *value, union field *field) {
    int64_t word = find_word(spec->words, json_string_value(value));
    if (word >= 0) {
        field->whole = spec->type == OPTION_CHOICE ? word : OPTION_WORD(word);
        return json_string(spec->words[word]);
    }
    switch (spec->type) {
    case OPTION_BOOL: return read_bool(value, &field->flag) ? json_boolean(field->flag) : NULL;
    case OPTION_INT: return read_int(value, &field->whole) ? bounded(spec, field->whole) : NULL;
    case OPTION_SIZE:
    case OPTION_DURATION: {
        const struct unit *units = spec->type == OPTION_SIZE ? size_units : duration_units;
        return read_scaled(value, units, &field->whole) ? bounded(spec, field->whole) : NULL;
    }
    case OPTION_MODE:
        return read_mode(json_string_value(value), &field->whole) ? json_integer(field->whole)
                                                                  : NULL;
    case OPTION_FRACTION: {
        double number;
        return read_number(value, &number) && fraction_of_double(number, &field->whole) &&
                       field->whole >= spec->min
                   ? json_real(number)
                   : NULL;
    }
    case OPTION_NUMBER: return read_number(value, &field->number) ? json_real(field->number) : NULL;
    case OPTION_TEXT:
        field->pointer = json_string_value(value);
        return is_text(value) ? json_incref(value) : NULL;
    case OPTION_LIST:
    case OPTION_SIZES: {
        json_t *list = spec->type == OPTION_LIST ? read_list(spec, value) : read_sizes(spec, value);
        field->pointer = list;
        return list;
    }
    default: return NULL;
    }
}

static int refuse(const struct option_spec *spec, const json_t *value, struct error *err) {
    static const char *const forms[] = {
        [OPTION_BOOL] = "true or false",
        [OPTION_INT] = "a whole number",
        [OPTION_SIZE] = "a size such as 512M or 1G",
        [OPTION_DURATION] = "a time such as 500ms, 60s or 2h",
        [OPTION_MODE] = "an octal mode with its leading zero, such as 0660",
        [OPTION_FRACTION] = "a number up to 1",
        [OPTION_CHOICE] = "one of",
        [OPTION_NUMBER] = "a number",
        [OPTION_TEXT] = "one piece of text",
        [OPTION_LIST] = "a piece of text or a list of them",
        [OPTION_SIZES] = "a map such as {site_id: 1000}, of whole numbers",
    };
    char form[256] = "";
    text_append(form, sizeof form, "%s", forms[spec->type]);
    if (spec->type == OPTION_FRACTION)
        text_append(form, sizeof form, spec->min ? " and above 0" : " and at least 0");
    if (spec->max) {
        const char *unit = spec->type == OPTION_SIZE       ? " bytes"
                           : spec->type == OPTION_DURATION ? " ms"
                                                           : "";
        text_append(form, sizeof form, ", from %" PRId64 "%s to ", spec->min, unit);
        text_append(form, sizeof form, spec->max == INT64_MAX ? "2^63 - 1" : "%" PRId64, spec->max);
        text_append(form, sizeof form, "%s", unit);
    }
    for (size_t i = 0; spec->words && spec->words[i]; i++)
        text_append(form, sizeof form, "%s %s",
                    spec->type != OPTION_CHOICE ? ", or"
                    : i                         ? ","
                                                : "",
                    spec->words[i]);
    return error_set(err, -EINVAL, "%s must be %s, not %s", spec->name, form,
                     options_show(value).text);
}

static void store(const struct option_spec *spec, void *target, const union field *field) {
    if (target)
        memcpy((char *)target + spec->offset, field,
               spec->type == OPTION_BOOL ? sizeof(bool) : sizeof *field);
}

static int read_one(struct option_reading *reading, const struct option_spec *spec, void *target,
                    struct error *err) {
    union field field = {.whole = 0};
    json_t *value = json_object_get(reading->given, spec->name);
    reading->culprit = spec->name;
    if (value && !json_is_null(value)) {
        json_incref(value);
    } else if (spec->initial || (value && spec->if_null)) {
        if (!(value = json_string(value && spec->if_null ? spec->if_null : spec->initial)))
            return error_memory(err);
    } else if (spec->required) {
        return error_set(err, -EINVAL, "the %s '%s' is required: %s", reading->noun, spec->name,
                         spec->help);
    } else {
        if (spec->type == OPTION_NUMBER) field.number = NAN;
        if (spec->type >= OPTION_INT && spec->type <= OPTION_CHOICE) field.whole = OPTION_UNSET;
        store(spec, target, &field);
        return 0;
    }
    json_t *resolved = convert(spec, value, &field);
    int rc = resolved ? 0 : refuse(spec, value, err);
    json_decref(value);
    TRY(rc);
    if (json_object_set_new(reading->resolved, spec->name, resolved) < 0) return error_memory(err);
    store(spec, target, &field);
    return 0;
}

static int check_known(const struct option_reading *reading, const char *name,
                       const struct option_group *groups, size_t count, struct error *err) {
    for (size_t g = 0; g < count; g++)
        for (const struct option_spec *spec = groups[g].table; spec->name; spec++)
            if (strcmp(spec->name, name) == 0) return 0;
    struct nearest nearest = {.word = name};
    for (size_t g = 0; g < count; g++)
        for (const struct option_spec *spec = groups[g].table; spec->name; spec++)
            nearest_offer(&nearest, spec->name);
    return error_set(err, -EINVAL, "unknown %s '%s'; the nearest is '%s'", reading->noun,
                     excerpt(span_of(name)).text, nearest.best);
}

int options_read(struct option_reading *reading, const struct option_group *groups, size_t count,
                 struct error *err) {
    if (!(reading->resolved = json_object())) return error_memory(err);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)reading->given, name, value) {
        reading->culprit = name;
        if (!reading->partial) TRY(check_known(reading, name, groups, count, err));
    }
    for (size_t g = 0; g < count; g++)
        for (const struct option_spec *spec = groups[g].table; spec->name; spec++)
            TRY(read_one(reading, spec, groups[g].target, err));
    return 0;
}

void options_print(FILE *out, const struct option_spec *table) {
    for (; table->name; table++) {
        fprintf(out, "  %-16s %s", table->name, table->help);
        if (table->initial) fprintf(out, " [%s]", table->initial);
        fputc('\n', out);
    }
}

int options_assign(json_t *given, const char *assignment, struct error *err) {
    const char *equals = strchr(assignment, '=');
    if (!equals || !text_valid(span_of(assignment)))
        return error_set(err, -EINVAL, "expected name=value, not '%s'",
                         excerpt(span_of(assignment)).text);
    char *name = strndup(assignment, (size_t)(equals - assignment));
    int rc = name && json_object_set_new(given, name, json_string(equals + 1)) == 0
                 ? 0
                 : error_memory(err);
    free(name);
    return rc;
}

void options_print_values(FILE *out, const char *indent, const json_t *values) {
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)values, name, value) {
        char *json = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        const char *text = json ? json : json_string_value(value);
        fprintf(out, "%s%s: ", indent, excerpt(span_of(name)).text);
        text_print(out, span_of(text ? text : ""));
        fputc('\n', out);
        free(json);
    }
}
