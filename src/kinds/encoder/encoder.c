#include "kinds/encoder/encoder.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "source/settings.h"

/* In bytes. A categorical field's name becomes part of the names of arrays in the index. */
enum { NAME_LIMIT = 256 };

const char *const field_type_names[FIELD_TYPES] = {"categorical", "hour",    "bucketized",
                                                   "hashed",      "crossed", "dense"};
const char *const field_group_names[GROUP_COUNT] = {"deep", "wide", "dense"};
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
    if (strlen(name) > NAME_LIMIT)
        return error_set(err, -E2BIG, "the name '%s' is longer than %d bytes, the limit",
                         excerpt(span_of(name)).text, NAME_LIMIT);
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
    if (!field->name || !field->columns) return error_memory(err);
    return list_columns(field, err);
}

/* Adds the fields of one entry of a setting, which is a name or [name, size]. A name may be a
 * range, such as C1..C26. */
static int add_entry(struct encoder *encoder, enum field_type type, json_t *entry,
                     struct error *err) {
    json_t *name = entry;
    uint32_t size = 0;
    if (json_is_array(entry)) {
        name = json_array_get(entry, 0);
        size = (uint32_t)json_integer_value(json_array_get(entry, 1));
    }
    bool has_id_for_unknown = type == FIELD_CATEGORICAL || type == FIELD_BUCKETIZED;
    if (has_id_for_unknown) size++;

    json_t *given = json_pack("[O]", name);
    if (!given) return error_memory(err);
    json_t *names = NULL;
    int rc = source_expand_names(given, &names, err);
    for (size_t i = 0; !rc && i < json_array_size(names); i++)
        rc = encoder_add(encoder, type, json_string_value(json_array_get(names, i)), size, err);
    json_decref(given);
    json_decref(names);
    return rc;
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
    };
    for (enum field_type type = 0; type < FIELD_TYPES; type++) {
        *culprit = field_type_names[type];
        if (type == FIELD_HOUR && settings->hour)
            TRY(encoder_add(encoder, type, settings->hour, HOURS_PER_DAY, err));
        for (size_t i = 0; i < json_array_size(entries[type]); i++)
            TRY(add_entry(encoder, type, json_array_get(entries[type], i), err));
        TRY(encoder_check_sizes(encoder, err));
    }
    return 0;
}

void encoder_free(struct encoder *encoder) {
    for (size_t i = 0; i < encoder->count; i++) {
        json_decref(encoder->fields[i].name);
        json_decref(encoder->fields[i].columns);
        strtab_free(&encoder->fields[i].dictionary);
    }
    free(encoder->fields);
    *encoder = (struct encoder){0};
}

int encoder_check_sizes(const struct encoder *encoder, struct error *err) {
    uint64_t sums[GROUP_COUNT] = {0};
    for (size_t i = 0; i < encoder->count; i++)
        sums[field_group(&encoder->fields[i])] += encoder->fields[i].size;
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        if (sums[group] > INT32_MAX)
            return error_set(err, -E2BIG,
                             "the sizes of the %s fields sum to %" PRIu64
                             ", past 2^31 - 1, the limit; lower them",
                             field_group_names[group], sums[group]);
    }
    return 0;
}

size_t encoder_count(const struct encoder *encoder, enum field_type type) {
    size_t count = 0;
    for (size_t i = 0; i < encoder->count; i++)
        if (encoder->fields[i].type == type) count++;
    return count;
}

bool encoder_needs_fitting(const struct encoder *encoder) {
    return encoder_count(encoder, FIELD_CATEGORICAL) || encoder_count(encoder, FIELD_BUCKETIZED);
}
