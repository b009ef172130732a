#include "kinds/encoder/encoder.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "source/settings.h"

/* In bytes. A categorical field's name becomes part of the names of arrays in the index. */
enum { NAME_LIMIT = 256 };
/* A list's name becomes part of the names of a batch's columns, which are shorter. */
enum { LIST_NAME_LIMIT = 100 };
/* The most that the lists' max_length may sum to. Every row has room for that many ids. */
enum { LIST_WORD_LIMIT = 1 << 16 };

const char *const field_type_names[FIELD_TYPES] = {"categorical", "hour",  "bucketized", "hashed",
                                                   "crossed",     "dense", "lists"};
const char *const field_group_names[GROUP_COUNT] = {"deep", "wide", "dense", "list"};
const char *const dense_transform_names[] = {"none", "log1p", NULL};

static int refuse_name(const struct field *field, struct error *err) {
    const char *expected =
        field->type == FIELD_CROSSED ? "two or more columns, as in device_id*site_id" : "a column";
    return error_set(err, -EINVAL, "'%s' must name %s", field_name(field), expected);
}

static int add_column(struct field *field, struct span name, struct error *err) {
    name = span_trim(name);
    if (!name.size) return refuse_name(field, err);
    if (json_array_append_new(field->columns, json_stringn(name.data, name.size)) < 0)
        return error_memory(err);
    return 0;
}

/* A field's name is that of its column. If it is crossed, it is several of those, joined by '*'. */
static int list_columns(struct field *field, struct error *err) {
    const char *rest = field_name(field);
    if (field->type == FIELD_CROSSED) {
        const char *star = strchr(rest, '*');
        if (!star) return refuse_name(field, err);
        while (star) {
            TRY(add_column(field, (struct span){rest, (size_t)(star - rest)}, err));
            rest = star + 1;
            star = strchr(rest, '*');
        }
    }
    return add_column(field, span_of(rest), err);
}

static bool has_field(const struct encoder *encoder, enum field_type type, const char *name) {
    for (size_t i = 0; i < encoder->count; i++) {
        const struct field *field = &encoder->fields[i];
        if (field->type == type && strcasecmp(field_name(field), name) == 0) return true;
    }
    return false;
}

int encoder_add(struct encoder *encoder, enum field_type type, const char *name, uint32_t size,
                struct error *err) {
    assert(!encoder->count || encoder->fields[encoder->count - 1].type <= type);
    if (encoder->count == ENCODER_FIELD_LIMIT)
        return error_set(err, -E2BIG, "more than %d fields, the limit", ENCODER_FIELD_LIMIT);
    int name_limit = type == FIELD_LIST ? LIST_NAME_LIMIT : NAME_LIMIT;
    if (strlen(name) > (size_t)name_limit)
        return error_set(err, -E2BIG, "the name '%s' is longer than %d bytes, the limit",
                         excerpt(span_of(name)).text, name_limit);
    if (has_field(encoder, type, name))
        return error_set(err, -EINVAL, "'%s' is listed twice under %s; keep one", name,
                         field_type_names[type]);

    if (!encoder->fields) {
        encoder->fields = array_zeroed(ENCODER_FIELD_LIMIT, sizeof *encoder->fields);
        if (!encoder->fields) return error_memory(err);
    }
    struct field *field = &encoder->fields[encoder->count++];
    *field = (struct field){
        .type = type, .name = json_string(name), .columns = json_array(), .size = size};
    field->first_word = encoder->count - 1;
    if (type == FIELD_CATEGORICAL) field->dictionary_owner = field;
    if (!field->name || !field->columns) return error_memory(err);
    return list_columns(field, err);
}

struct list_settings {
    int64_t max_length;
    const char *separator;
    int64_t size;
    const char *share;
};

static const struct option_spec list_table[] = {
    {OPTION(struct list_settings, max_length), OPTION_INT, .required = true,
     .help = "how many of a row's last values to keep", .min = 1, .max = LIST_WORD_LIMIT},
    {OPTION(struct list_settings, separator), OPTION_TEXT},
    {OPTION(struct list_settings, size), OPTION_INT, .min = 1, .max = INT32_MAX},
    {OPTION(struct list_settings, share), OPTION_TEXT},
    {0},
};

/* Gives a list the ids of the first field before it that has this name and ids to share. */
static int share_ids(const struct encoder *encoder, struct field *list, const char *name,
                     struct error *err) {
    for (const struct field *field = encoder->fields; field < list; field++) {
        bool has_ids = field->type == FIELD_CATEGORICAL || field->type == FIELD_HASHED ||
                       field->type == FIELD_LIST;
        if (!has_ids || strcasecmp(field_name(field), name) != 0) continue;
        list->shared = field;
        list->dictionary_owner = field->dictionary_owner;
        list->size = field->size;
        return 0;
    }
    return error_set(err, -EINVAL,
                     "there is no field '%s' to share; name one under categorical or hashed, or "
                     "an earlier list",
                     excerpt(span_of(name)).text);
}

/* The lists' ids follow the one word that each field has, so a new list moves them all. */
static int place_lists(struct encoder *encoder, struct error *err) {
    size_t words = 0;
    for (size_t f = 0; f < encoder->count; f++) {
        struct field *field = &encoder->fields[f];
        if (field->type != FIELD_LIST) continue;
        field->first_word = encoder->count + words;
        words += field->max_length;
    }
    if (words <= LIST_WORD_LIMIT) return 0;
    return error_set(err, -E2BIG,
                     "the lists' max_length sum to %zu, past %d, the limit; lower them", words,
                     LIST_WORD_LIMIT);
}

static int add_list(struct encoder *encoder, const char *name, const struct list_settings *settings,
                    struct error *err) {
    bool hashed = settings->size != OPTION_UNSET;
    if (hashed && settings->share)
        return error_set(err, -EINVAL, "size and share both give it its ids; keep one");
    if (encoder_count(encoder, FIELD_LIST) == ENCODER_LIST_LIMIT)
        return error_set(err, -E2BIG, "more than %d lists, the limit", ENCODER_LIST_LIMIT);
    if (has_field(encoder, FIELD_CATEGORICAL, name))
        return error_set(err, -EINVAL, "it is also under categorical; keep one");

    /* A dictionary starts with only the unknown id. */
    TRY(encoder_add(encoder, FIELD_LIST, name, hashed ? (uint32_t)settings->size : 1, err));
    struct field *list = &encoder->fields[encoder->count - 1];
    list->max_length = (uint32_t)settings->max_length;
    if (settings->separator) {
        list->separator = json_string(settings->separator);
        if (!list->separator) return error_memory(err);
    }
    if (settings->share)
        TRY(share_ids(encoder, list, settings->share, err));
    else if (!hashed)
        list->dictionary_owner = list;
    return place_lists(encoder, err);
}

int encoder_add_list(struct encoder *encoder, const char *name, const json_t *settings,
                     struct error *err) {
    if (!json_is_object(settings))
        return error_set(err, -EINVAL,
                         "the list '%s' must be a map such as {separator: \"|\", max_length: 20}",
                         excerpt(span_of(name)).text);
    struct list_settings list = {0};
    struct option_reading reading = {.noun = "key", .given = settings};
    int rc = options_read(&reading, &(struct option_group){list_table, &list}, 1, err);
    if (!rc) rc = add_list(encoder, name, &list, err);
    json_decref(reading.resolved);
    if (rc < 0) error_prefix(err, "the list '%s': ", excerpt(span_of(name)).text);
    return rc;
}

/* A name may be a range, such as C1..C26. After a success the caller releases *names. */
static int expand_name(const char *name, json_t **names, struct error *err) {
    json_t *given = json_pack("[s]", name);
    if (!given) return error_memory(err);
    int rc = source_expand_names(given, names, err);
    json_decref(given);
    return rc;
}

/* Adds the fields of one entry of a setting. details is the size of the fields, the settings of
 * lists, or NULL. */
static int add_entry(struct encoder *encoder, enum field_type type, const char *name,
                     const json_t *details, struct error *err) {
    uint32_t size = (uint32_t)json_integer_value(details);
    bool has_id_for_unknown = type == FIELD_CATEGORICAL || type == FIELD_BUCKETIZED;
    if (has_id_for_unknown) size++;

    json_t *names;
    TRY(expand_name(name, &names, err));
    int rc = 0;
    for (size_t i = 0; !rc && i < json_array_size(names); i++) {
        const char *column = json_string_value(json_array_get(names, i));
        if (type == FIELD_LIST)
            rc = encoder_add_list(encoder, column, details, err);
        else
            rc = encoder_add(encoder, type, column, size, err);
    }
    json_decref(names);
    return rc;
}

/* A setting is an array of names, an array of [name, size], a map of lists, or NULL. */
static int add_setting(struct encoder *encoder, enum field_type type, const json_t *setting,
                       struct error *err) {
    for (size_t i = 0; i < json_array_size(setting); i++) {
        const json_t *entry = json_array_get(setting, i);
        const json_t *name = json_is_array(entry) ? json_array_get(entry, 0) : entry;
        TRY(add_entry(encoder, type, json_string_value(name), json_array_get(entry, 1), err));
    }
    const char *name;
    json_t *list;
    json_object_foreach ((json_t *)setting, name, list)
        TRY(add_entry(encoder, type, name, list, err));
    return 0;
}

void encoder_resize(struct encoder *encoder, const struct field *owner, uint32_t size) {
    assert(field_owns_dictionary(owner) && size > owner->dictionary.count);
    for (size_t f = 0; f < encoder->count; f++)
        if (encoder->fields[f].dictionary_owner == owner) encoder->fields[f].size = size;
}

static int set_capacity(struct encoder *encoder, const char *name, uint32_t capacity,
                        struct error *err) {
    for (size_t f = 0; f < encoder->count; f++) {
        struct field *field = &encoder->fields[f];
        if (!field_owns_dictionary(field) || strcasecmp(field_name(field), name) != 0) continue;
        if (capacity <= field->dictionary.count)
            return error_set(err, -EINVAL,
                             "'%s' has %zu ids already, and a capacity of %" PRIu32 "; raise that",
                             name, field->dictionary.count + 1, capacity);
        field->capacity = capacity;
        encoder_resize(encoder, field, capacity);
        return 0;
    }
    return error_set(err, -EINVAL,
                     "capacity names '%s', which has no dictionary of its own; name a categorical "
                     "field, or a list without size or share",
                     excerpt(span_of(name)).text);
}

int encoder_set_capacities(struct encoder *encoder, const struct encoder_settings *settings,
                           struct error *err) {
    for (size_t i = 0; i < json_array_size(settings->capacity); i++) {
        const json_t *entry = json_array_get(settings->capacity, i);
        uint32_t capacity = (uint32_t)json_integer_value(json_array_get(entry, 1));
        json_t *names;
        TRY(expand_name(json_string_value(json_array_get(entry, 0)), &names, err));
        int rc = 0;
        for (size_t n = 0; !rc && n < json_array_size(names); n++)
            rc = set_capacity(encoder, json_string_value(json_array_get(names, n)), capacity, err);
        json_decref(names);
        TRY(rc);
    }
    return encoder_check_sizes(encoder, err);
}

static int check_list_names(const struct encoder *encoder, struct error *err) {
    size_t first_list = encoder->count - encoder_count(encoder, FIELD_LIST);
    for (size_t f = first_list; f < encoder->count; f++) {
        const char *name = field_name(&encoder->fields[f]);
        for (size_t g = first_list; g < encoder->count; g++) {
            const char *other = field_name(&encoder->fields[g]);
            if (!span_starts_with(span_of(other), span_of(name))) continue;
            if (strcmp(other + strlen(name), "_length") != 0) continue;
            return error_set(err, -EINVAL,
                             "the lists '%s' and '%s' would both make the column list_%s; rename "
                             "one",
                             name, other, other);
        }
    }
    return 0;
}

int encoder_from_settings(struct encoder *encoder, const struct encoder_settings *settings,
                          const char **culprit, struct error *err) {
    *encoder = (struct encoder){.transform = TRANSFORM_NONE};
    if (settings->dense_transform != OPTION_UNSET)
        encoder->transform = (enum dense_transform)settings->dense_transform;

    const json_t *const entries[FIELD_TYPES] = {
        [FIELD_CATEGORICAL] = settings->categorical,
        [FIELD_BUCKETIZED] = settings->bucketized,
        [FIELD_HASHED] = settings->hashed,
        [FIELD_CROSSED] = settings->crossed,
        [FIELD_DENSE] = settings->dense,
        [FIELD_LIST] = settings->lists,
    };
    for (enum field_type type = 0; type < FIELD_TYPES; type++) {
        *culprit = field_type_names[type];
        if (type == FIELD_HOUR && settings->hour)
            TRY(encoder_add(encoder, type, settings->hour, HOURS_PER_DAY, err));
        TRY(add_setting(encoder, type, entries[type], err));
        TRY(encoder_check_sizes(encoder, err));
    }

    *culprit = "encoder_grow";
    if (settings->encoder_grow && !settings->encoder_path)
        return error_set(err, -EINVAL,
                         "encoder_grow needs encoder_path; for the first fit, give only capacity");
    *culprit = "capacity";
    bool fields_are_in_file = settings->encoder_path && !encoder->count;
    return fields_are_in_file ? 0 : encoder_set_capacities(encoder, settings, err);
}

int encoder_write_list_names(const struct encoder *encoder, store_writer_t *writer,
                             const char *group, struct error *err) {
    for (size_t f = 0; f < encoder->count; f++) {
        const char *name = field_name(&encoder->fields[f]);
        if (encoder->fields[f].type == FIELD_LIST)
            TRY(store_writer_append(writer, name, strlen(name) + 1, err));
    }
    return store_writer_end(writer, group, "list_names", STORE_CANONICAL, err);
}

void encoder_free(struct encoder *encoder) {
    for (size_t i = 0; i < encoder->count; i++) {
        json_decref(encoder->fields[i].name);
        json_decref(encoder->fields[i].columns);
        json_decref(encoder->fields[i].separator);
        strtab_free(&encoder->fields[i].dictionary);
    }
    free(encoder->fields);
    *encoder = (struct encoder){0};
}

int encoder_check_sizes(const struct encoder *encoder, struct error *err) {
    uint64_t sums[GROUP_COUNT] = {0};
    for (size_t i = 0; i < encoder->count; i++)
        sums[field_group(&encoder->fields[i])] += encoder->fields[i].size;
    for (size_t group = 0; group <= GROUP_WIDE; group++) {
        if (sums[group] > INT32_MAX)
            return error_set(err, -E2BIG,
                             "the sizes of the %s fields sum to %" PRIu64
                             ", past 2^31 - 1, the limit; lower them",
                             field_group_names[group], sums[group]);
    }
    return check_list_names(encoder, err);
}

size_t encoder_count(const struct encoder *encoder, enum field_type type) {
    size_t count = 0;
    for (size_t i = 0; i < encoder->count; i++)
        if (encoder->fields[i].type == type) count++;
    return count;
}

size_t encoder_words(const struct encoder *encoder) {
    size_t words = encoder->count;
    for (size_t i = 0; i < encoder->count; i++) words += encoder->fields[i].max_length;
    return words;
}

bool encoder_needs_fitting(const struct encoder *encoder) {
    for (size_t i = 0; i < encoder->count; i++)
        if (encoder->fields[i].dictionary_owner) return true;
    return encoder_count(encoder, FIELD_BUCKETIZED);
}
