#include "kinds/encoder/encoder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

/* A categorical field's name is part of the names of its arrays. */
enum { NAME_LIMIT = 256 };

const char *const field_type_names[FIELD_TYPES] = {"categorical", "hour",    "bucketized",
                                                   "hashed",      "crossed", "dense"};

static int list_columns(struct field *field, struct error *err) {
    const char *stops = field->type == FIELD_CROSSED ? "*" : "";
    for (const char *at = field_name(field);; at++) {
        size_t size = strcspn(at, stops);
        struct span name = span_trim((struct span){at, size});
        if (!name.size || (*stops && at == field_name(field) && !at[size]))
            return error_set(err, -EINVAL, "'%s' must name %s", field_name(field),
                             *stops ? "two or more columns, as in device_id*site_id" : "a column");
        if (json_array_append_new(field->columns, json_stringn(name.data, name.size)) < 0)
            return error_memory(err);
        if (!*(at += size)) return 0;
    }
}

int encoder_add(struct encoder *encoder, enum field_type type, const char *name, uint32_t size,
                struct error *err) {
    if (encoder->count == CLICKS_FIELD_LIMIT)
        return error_set(err, -E2BIG, "more than %d fields, the limit", CLICKS_FIELD_LIMIT);
    if (strlen(name) > NAME_LIMIT)
        return error_set(err, -E2BIG, "the name '%s' is longer than %d bytes, the limit",
                         excerpt(span_of(name)).text, NAME_LIMIT);
    for (size_t i = 0; i < encoder->count; i++)
        if (encoder->fields[i].type == type &&
            strcasecmp(field_name(&encoder->fields[i]), name) == 0)
            return error_set(err, -EINVAL, "'%s' is listed twice under %s; keep one", name,
                             field_type_names[type]);
    if (!encoder->fields &&
        !(encoder->fields = array_zeroed(CLICKS_FIELD_LIMIT, sizeof *encoder->fields)))
        return error_memory(err);
    struct field *field = &encoder->fields[encoder->count++];
    *field = (struct field){type, json_string(name), json_array(), .size = size};
    return field->name && field->columns ? list_columns(field, err) : error_memory(err);
}

/* An entry is a name, or [name, size]. A name may be a run, such as C1..C26. */
static int add_entry(struct encoder *encoder, enum field_type type, json_t *entry,
                     struct error *err) {
    json_t *given = json_pack("[O]", json_is_array(entry) ? json_array_get(entry, 0) : entry),
           *names = NULL;
    uint32_t size = (uint32_t)json_integer_value(json_array_get(entry, 1));
    size += type == FIELD_CATEGORICAL || type == FIELD_BUCKETIZED; /* for unknown or missing */
    int rc = given ? source_expand_names(given, &names, err) : error_memory(err);
    for (size_t i = 0; !rc && i < json_array_size(names); i++)
        rc = encoder_add(encoder, type, json_string_value(json_array_get(names, i)), size, err);
    json_decref(given);
    json_decref(names);
    return rc;
}

int encoder_from_keys(struct encoder *encoder, const struct clicks_settings *settings,
                      const char **culprit, struct error *err) {
    const json_t *const lists[FIELD_TYPES] = {settings->categorical, NULL,
                                              settings->bucketized,  settings->hashed,
                                              settings->crossed,     settings->dense};
    *encoder =
        (struct encoder){.transform = (enum dense_transform)MAX(settings->dense_transform, 0)};
    for (enum field_type type = 0; type < FIELD_TYPES; type++) {
        *culprit = field_type_names[type];
        if (type == FIELD_HOUR && settings->hour)
            TRY(encoder_add(encoder, type, settings->hour, HOURS, err));
        for (size_t i = 0; i < json_array_size(lists[type]); i++)
            TRY(add_entry(encoder, type, json_array_get(lists[type], i), err));
        TRY(encoder_check_sizes(encoder, err));
    }
    return 0;
}

int encoder_check_sizes(const struct encoder *encoder, struct error *err) {
    uint64_t sums[GROUP_COUNT] = {0};
    for (size_t i = 0; i < encoder->count; i++)
        sums[field_group(&encoder->fields[i])] += encoder->fields[i].size;
    for (size_t group = 0; group < GROUP_COUNT; group++)
        if (sums[group] > INT32_MAX)
            return error_set(err, -E2BIG,
                             "the sizes of the %s fields sum to %" PRIu64
                             ", past 2^31 - 1, the limit; lower them",
                             clicks_group_names[group], sums[group]);
    return 0;
}

size_t encoder_count(const struct encoder *encoder, enum field_type type) {
    size_t count = 0;
    for (size_t i = 0; i < encoder->count; i++) count += encoder->fields[i].type == type;
    return count;
}

void encoder_free(struct encoder *encoder) {
    for (size_t i = 0; i < encoder->count; i++) {
        json_decref(encoder->fields[i].name);
        json_decref(encoder->fields[i].columns);
        strtab_free(&encoder->fields[i].values);
    }
    free(encoder->fields);
    *encoder = (struct encoder){0};
}
