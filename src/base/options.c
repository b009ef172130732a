#include "base/options.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/fraction.h"
#include "base/number.h"

/* A table of units ends with a row whose suffix is NULL. The suffix "" is for a bare number. */
struct unit {
    const char *suffix;
    int64_t scale; /* in bytes or in milliseconds */
};

static const struct unit size_units[] = {
    {"", 1},          {"B", 1},         {"K", 1 << 10},    {"KB", 1 << 10},    {"KiB", 1 << 10},
    {"M", 1 << 20},   {"MB", 1 << 20},  {"MiB", 1 << 20},  {"G", 1 << 30},     {"GB", 1 << 30},
    {"GiB", 1 << 30}, {"T", 1LL << 40}, {"TB", 1LL << 40}, {"TiB", 1LL << 40}, {0}};
static const struct unit duration_units[] = {
    {"", 1000},     {"ms", 1},      {"s", 1000},     {"m", 60000},
    {"min", 60000}, {"h", 3600000}, {"d", 86400000}, {0}};

/* The content of a target's field, of whichever option type. */
union field {
    bool flag;
    int64_t integer;
    double number;
    const void *pointer;
};

/* The index of text in words, ignoring case, or -1. Either argument may be NULL. */
static int64_t find_word(const char *const *words, const char *text) {
    if (!words || !text) return -1;
    for (int64_t i = 0; words[i]; i++)
        if (strcasecmp(words[i], text) == 0) return i;
    return -1;
}

static bool read_bool(const json_t *value, bool *out) {
    static const char *const true_words[] = {"true", "yes", "on", "1", NULL};
    static const char *const false_words[] = {"false", "no", "off", "0", NULL};
    if (json_is_boolean(value)) {
        *out = json_is_true(value);
        return true;
    }
    if (json_is_integer(value)) {
        *out = json_integer_value(value) == 1;
        return *out || json_integer_value(value) == 0;
    }
    *out = find_word(true_words, json_string_value(value)) >= 0;
    return *out || find_word(false_words, json_string_value(value)) >= 0;
}

static bool read_int(const json_t *value, int64_t *out) {
    if (json_is_string(value)) return number_parse_int(span_of(json_string_value(value)), out);
    *out = json_integer_value(value);
    return json_is_integer(value);
}

static bool read_number(const json_t *value, double *out) {
    if (json_is_string(value)) return number_parse(span_of(json_string_value(value)), false, out);
    *out = json_number_value(value);
    return json_is_number(value);
}

static const struct unit *find_unit(const struct unit *units, const char *suffix) {
    for (const struct unit *unit = units; unit->suffix; unit++)
        if (strcasecmp(unit->suffix, suffix) == 0) return unit;
    return NULL;
}

/* Reads a number with an optional unit, such as "1.5 G", and rounds it to the smallest unit. */
static bool read_with_unit(const json_t *value, const struct unit *units, int64_t *out) {
    double amount;
    const char *suffix = "";
    if (json_is_string(value)) {
        const char *text = json_string_value(value);
        struct span digits = {text, strspn(text, "0123456789.")};
        if (!number_parse(digits, false, &amount)) return false;
        suffix = text + digits.size;
        suffix += strspn(suffix, " ");
    } else if (json_is_number(value)) {
        amount = json_number_value(value);
    } else {
        return false;
    }
    const struct unit *unit = find_unit(units, suffix);
    if (!unit) return false;
    amount *= (double)unit->scale;
    if (amount < 0 || amount > 0x1p62) return false;
    *out = (int64_t)(amount + 0.5);
    return true;
}

/* Reads "0660" or "0o660". The leading zero is required, since 660 could be decimal or octal. */
static bool read_mode(const json_t *value, int64_t *out) {
    const char *text = json_string_value(value);
    if (!text || text[0] != '0') return false;
    const char *digits = text[1] == 'o' ? text + 2 : text + 1;
    if (strlen(digits) != 3 || strspn(digits, "01234567") != 3) return false;
    *out = strtol(digits, NULL, 8);
    return true;
}

/* Whether a value is a string that is not empty and has no NUL inside. */
static bool is_text(const json_t *value) {
    size_t size = json_string_length(value);
    return size && strlen(json_string_value(value)) == size;
}

/* Each resolve function returns a new reference to the canonical form of a value, or NULL if the
 * value does not suit the option. */

static json_t *resolve_in_bounds(const struct option_spec *spec, int64_t value) {
    return value >= spec->min && value <= spec->max ? json_integer(value) : NULL;
}

static json_t *resolve_fraction(const struct option_spec *spec, const json_t *value,
                                int64_t *fraction) {
    double number;
    if (!read_number(value, &number) || !fraction_of_double(number, fraction)) return NULL;
    return *fraction >= spec->min ? json_real(number) : NULL;
}

static json_t *resolve_list(const struct option_spec *spec, json_t *value) {
    if (is_text(value)) return json_pack("[O]", value);
    if (!json_is_array(value)) return NULL;
    if (json_array_size(value) == 0 && !spec->may_be_empty) return NULL;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_text(json_array_get(value, i))) return NULL;
    return json_incref(value);
}

/* One member of a map of sizes, as [name, size]. */
static json_t *resolve_named_size(const struct option_spec *spec, const char *name,
                                  const json_t *value) {
    int64_t size;
    if (!*name || !read_int(value, &size)) return NULL;
    return json_pack("[so]", name, resolve_in_bounds(spec, size));
}

/* The order of the map's members matters, and only an array keeps it when the value is stored or
 * sent. */
static json_t *resolve_sizes(const struct option_spec *spec, json_t *map) {
    if (!json_is_object(map)) return NULL;
    json_t *list = json_array();
    const char *name;
    json_t *value;
    json_object_foreach (map, name, value) {
        /* Appending NULL fails. */
        if (json_array_append_new(list, resolve_named_size(spec, name, value)) < 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

/* Resolved values are compared and hashed without regard to the order of an object's members. So
 * the map is paired with its text, which has that order. */
static json_t *resolve_map(json_t *map) {
    if (!json_is_object(map)) return NULL;
    char *text = json_dumps(map, JSON_COMPACT);
    json_t *pair = text ? json_pack("[Os]", map, text) : NULL;
    free(text);
    return pair;
}

/* Also sets *field, whose pointer, if it is one, borrows from the result. */
static json_t *resolve(const struct option_spec *spec, json_t *value, union field *field) {
    int64_t word = find_word(spec->words, json_string_value(value));
    bool flag; /* where true and false are among the words, so is every spelling of them */
    if (word < 0 && read_bool(value, &flag)) word = find_word(spec->words, flag ? "true" : "false");
    if (word >= 0) {
        field->integer = spec->type == OPTION_CHOICE ? word : OPTION_WORD(word);
        return json_string(spec->words[word]);
    }
    switch (spec->type) {
    case OPTION_BOOL:
        if (!read_bool(value, &field->flag)) return NULL;
        return json_boolean(field->flag);
    case OPTION_INT:
        if (!read_int(value, &field->integer)) return NULL;
        return resolve_in_bounds(spec, field->integer);
    case OPTION_SIZE:
        if (!read_with_unit(value, size_units, &field->integer)) return NULL;
        return resolve_in_bounds(spec, field->integer);
    case OPTION_DURATION:
        if (!read_with_unit(value, duration_units, &field->integer)) return NULL;
        return resolve_in_bounds(spec, field->integer);
    case OPTION_MODE:
        if (!read_mode(value, &field->integer)) return NULL;
        return json_integer(field->integer);
    case OPTION_FRACTION: return resolve_fraction(spec, value, &field->integer);
    case OPTION_CHOICE: return NULL; /* the value is none of the words */
    case OPTION_NUMBER:
        if (!read_number(value, &field->number)) return NULL;
        return json_real(field->number);
    case OPTION_TEXT:
        if (!is_text(value)) return NULL;
        field->pointer = json_string_value(value);
        return json_incref(value);
    case OPTION_MAP: field->pointer = value; return resolve_map(value);
    case OPTION_LIST:
    case OPTION_SIZES: {
        json_t *list =
            spec->type == OPTION_LIST ? resolve_list(spec, value) : resolve_sizes(spec, value);
        field->pointer = list;
        return list;
    }
    }
    return NULL;
}

static void append_bounds(char *out, size_t capacity, const struct option_spec *spec) {
    const char *unit = "";
    if (spec->type == OPTION_SIZE) unit = " bytes";
    if (spec->type == OPTION_DURATION) unit = " ms";
    text_append(out, capacity, ", from %" PRId64 "%s to ", spec->min, unit);
    if (spec->max == INT64_MAX)
        text_append(out, capacity, "2^63 - 1%s", unit);
    else
        text_append(out, capacity, "%" PRId64 "%s", spec->max, unit);
}

static void append_words(char *out, size_t capacity, const struct option_spec *spec) {
    for (size_t i = 0; spec->words[i]; i++) {
        if (spec->type == OPTION_CHOICE)
            text_append(out, capacity, "%s %s", i ? "," : "", spec->words[i]);
        else
            text_append(out, capacity, ", or %s", spec->words[i]);
    }
}

/* The error for a value that does not suit an option, which says what would. */
static int refuse_value(const struct option_spec *spec, const json_t *value, struct error *err) {
    static const char *const type_descriptions[] = {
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
        [OPTION_MAP] = "a map such as {name: value}",
    };
    char expected[256] = "";
    text_append(expected, sizeof expected, "%s", type_descriptions[spec->type]);
    if (spec->type == OPTION_FRACTION)
        text_append(expected, sizeof expected, spec->min ? " and above 0" : " and at least 0");
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_is_null(json_array_get(value, i)))
            return error_set(err, -EINVAL, "%s has a null; if that is a word, put it in quotes",
                             spec->name);
    if (spec->max) append_bounds(expected, sizeof expected, spec);
    if (spec->words) append_words(expected, sizeof expected, spec);
    return error_set(err, -EINVAL, "%s must be %s, not %s", spec->name, expected,
                     options_show(value).text);
}

/* What a field holds if there is no value and no default. */
static union field unset_field(enum option_type type) {
    switch (type) {
    case OPTION_BOOL: return (union field){.flag = false};
    case OPTION_NUMBER: return (union field){.number = NAN};
    case OPTION_TEXT:
    case OPTION_LIST:
    case OPTION_MAP:
    case OPTION_SIZES: return (union field){.pointer = NULL};
    default: return (union field){.integer = OPTION_UNSET};
    }
}

static void store_field(const struct option_spec *spec, void *target, union field field) {
    if (!target) return;
    size_t size = spec->type == OPTION_BOOL ? sizeof field.flag : sizeof field;
    memcpy((char *)target + spec->offset, &field, size);
}

/* Checks a value, and enters it in reading->resolved and in the target. */
static int accept_value(struct option_reading *reading, const struct option_spec *spec,
                        json_t *value, void *target, struct error *err) {
    union field field = {.integer = 0};
    json_t *resolved = resolve(spec, value, &field);
    if (!resolved) return refuse_value(spec, value, err);
    if (json_object_set_new(reading->resolved, spec->name, resolved) < 0) return error_memory(err);
    store_field(spec, target, field);
    return 0;
}

static int read_option(struct option_reading *reading, const struct option_spec *spec, void *target,
                       struct error *err) {
    assert(spec->type != OPTION_CHOICE || spec->words);
    reading->culprit = spec->name;
    json_t *given = json_object_get(reading->given, spec->name);
    if (given && !json_is_null(given)) return accept_value(reading, spec, given, target, err);

    const char *default_text = json_is_null(given) && spec->if_null ? spec->if_null : spec->initial;
    if (default_text) {
        json_t *default_value = json_string(default_text);
        if (!default_value) return error_memory(err);
        int rc = accept_value(reading, spec, default_value, target, err);
        json_decref(default_value);
        return rc;
    }
    if (spec->required)
        return error_set(err, -EINVAL, "the %s '%s' is required: %s", reading->noun, spec->name,
                         spec->help);
    store_field(spec, target, unset_field(spec->type));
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
    reading->resolved = json_object();
    if (!reading->resolved) return error_memory(err);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)reading->given, name, value) {
        reading->culprit = name;
        if (!reading->partial) TRY(check_known(reading, name, groups, count, err));
    }
    for (size_t g = 0; g < count; g++)
        for (const struct option_spec *spec = groups[g].table; spec->name; spec++)
            TRY(read_option(reading, spec, groups[g].target, err));
    return 0;
}

void options_print(FILE *out, const struct option_spec *table) {
    for (const struct option_spec *spec = table; spec->name; spec++) {
        if (!spec->help) continue;
        fprintf(out, "  %-16s %s", spec->name, spec->help);
        if (spec->initial) fprintf(out, " [%s]", spec->initial);
        fputc('\n', out);
    }
}

int options_assign(json_t *given, const char *assignment, struct error *err) {
    const char *equals = strchr(assignment, '=');
    if (!equals || !text_valid(span_of(assignment)))
        return error_set(err, -EINVAL, "expected name=value, not '%s'",
                         excerpt(span_of(assignment)).text);
    char *name = strndup(assignment, (size_t)(equals - assignment));
    if (!name) return error_memory(err);
    int rc = json_object_set_new(given, name, json_string(equals + 1));
    free(name);
    return rc < 0 ? error_memory(err) : 0;
}

struct excerpt options_show(const json_t *value) {
    /* With 15 digits, 0.1 is shown as the user wrote it. */
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    struct excerpt shown = excerpt(span_of(text ? text : "nothing"));
    free(text);
    return shown;
}

/* Prints a string without quotes, and any other value as JSON. */
static void print_value(FILE *out, const json_t *value) {
    if (json_is_string(value)) {
        text_print(out, span_of(json_string_value(value)));
        return;
    }
    char *json = json_dumps(value, JSON_ENCODE_ANY);
    if (json) text_print(out, span_of(json));
    free(json);
}

void options_print_values(FILE *out, const char *indent, const json_t *values) {
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)values, name, value) {
        fprintf(out, "%s%s: ", indent, excerpt(span_of(name)).text);
        print_value(out, value);
        fputc('\n', out);
    }
}
