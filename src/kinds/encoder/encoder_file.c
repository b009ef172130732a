#include "kinds/encoder/encoder_file.h"

#include <strings.h>

#include "kinds/common/indexing.h"

enum { ENCODER_VERSION = 1 };

static int damaged(const char *what, struct error *err) {
    return error_set(err, -EINVAL, "%s; use the encoder.json that feederctl exports, unchanged",
                     what);
}

static int read_values(struct field *field, const json_t *values, struct error *err) {
    if (json_array_size(values) + 1 != field->size)
        return damaged("its size is not that of its values plus 1", err);
    for (uint32_t i = 0, number; i < json_array_size(values); i++) {
        const char *value = json_string_value(json_array_get(values, i));
        if (!value) return damaged("a value is not text", err);
        TRY(strtab_intern_one(&field->values, span_of(value), &number, err));
        if (number != i) return damaged("a value is there twice", err);
    }
    return 0;
}

static int read_field(struct encoder *encoder, json_t *entry, uint64_t *offsets,
                      struct error *err) {
    const char *name, *type_name;
    json_int_t size, offset;
    if (json_unpack(entry, "{sssssIsI}", "name", &name, "type", &type_name, "size", &size, "offset",
                    &offset) < 0)
        return damaged("it lacks its name, type, size or offset", err);
    enum field_type type = encoder->count ? encoder->fields[encoder->count - 1].type : 0;
    while (type < FIELD_DENSE && strcmp(type_name, field_type_names[type]) != 0) type++;
    if (type == FIELD_DENSE) return damaged("its type is unknown or out of order", err);
    if (size < 1 + (type == FIELD_BUCKETIZED) || size > INT32_MAX ||
        (type == FIELD_HOUR && size != HOURS))
        return damaged("its size is impossible", err);
    TRY(encoder_add(encoder, type, name, (uint32_t)size, err));
    struct field *field = &encoder->fields[encoder->count - 1];
    if ((uint64_t)offset != offsets[field_group(field)])
        return damaged("its offset is not the sum of the sizes before it", err);
    offsets[field_group(field)] += field->size;
    if (type == FIELD_CATEGORICAL) return read_values(field, json_object_get(entry, "values"), err);
    double *bounds = field->bounds;
    if (type == FIELD_BUCKETIZED &&
        (json_unpack(entry, "{s[FF!]}", "bounds", &bounds[0], &bounds[1]) < 0 ||
         bounds[0] > bounds[1] || !isfinite((float)bounds[0]) || !isfinite((float)bounds[1])))
        return damaged("its bounds are not a minimum and a maximum", err);
    return 0;
}

static int read_encoder(struct encoder *encoder, json_t *root, struct error *err) {
    const char *format, *transform;
    json_int_t version;
    json_t *fields, *dense;
    if (json_unpack(root, "{sssI}", "format", &format, "version", &version) < 0 ||
        strcmp(format, "feederd-encoder") != 0)
        return damaged("this is not an encoder", err);
    if (version != ENCODER_VERSION)
        return error_set(err, -EINVAL,
                         "it has version %lld, and this daemon knows version %d; upgrade feederd",
                         version, ENCODER_VERSION);
    if (json_unpack(root, "{sososs}", "fields", &fields, "dense", &dense, "dense_transform",
                    &transform) < 0)
        return damaged("it lacks fields, dense or dense_transform", err);
    encoder->transform = strcmp(transform, clicks_transform_names[TRANSFORM_LOG1P]) == 0;
    if (strcmp(transform, clicks_transform_names[encoder->transform]) != 0)
        return damaged("its dense_transform is unknown", err);
    uint64_t offsets[GROUP_COUNT] = {0};
    for (size_t i = 0; i < json_array_size(fields); i++) {
        int rc = read_field(encoder, json_array_get(fields, i), offsets, err);
        if (rc < 0) error_prefix(err, "field %zu: ", i + 1);
        TRY(rc);
    }
    for (size_t i = 0; i < json_array_size(dense); i++) {
        const char *name = json_string_value(json_array_get(dense, i));
        TRY(name ? encoder_add(encoder, FIELD_DENSE, name, 0, err)
                 : damaged("a name in dense is not text", err));
    }
    return encoder->count ? encoder_check_sizes(encoder, err) : damaged("it has no fields", err);
}

/* What a config says of a field. */
struct summary {
    char text[400];
};

static struct summary summary_of(const struct encoder *encoder, size_t place) {
    struct summary summary = {"no field"};
    if (place >= encoder->count) return summary;
    const struct field *field = &encoder->fields[place];
    snprintf(summary.text, sizeof summary.text, "%s '%s'", field_type_names[field->type],
             field_name(field));
    if (field->type >= FIELD_BUCKETIZED && field->type <= FIELD_CROSSED)
        text_append(summary.text, sizeof summary.text, " of size %u",
                    field->size - (field->type == FIELD_BUCKETIZED));
    return summary;
}

static int compare(const struct encoder *saved, const struct encoder *own,
                   const struct clicks_settings *settings, struct error *err) {
    for (size_t i = 0; own->count && i < MAX(saved->count, own->count); i++) {
        struct summary theirs = summary_of(saved, i), ours = summary_of(own, i);
        if (strcasecmp(theirs.text, ours.text) != 0)
            return error_set(err, -EINVAL,
                             "it has %s where the config has %s; list the same fields in the "
                             "config, or none",
                             theirs.text, ours.text);
    }
    if (settings->dense_transform == OPTION_UNSET || own->transform == saved->transform) return 0;
    return error_set(err, -EINVAL, "it has dense_transform: %s; give the config the same, or none",
                     clicks_transform_names[saved->transform]);
}

int saved_encoder_load(struct encoder *encoder, const struct index_job *job, struct error *err) {
    const struct clicks_settings *settings = job->settings;
    struct encoder saved = {0};
    json_t *root;
    TRY(kind_read_json(job, settings->encoder_path, &root, err));
    int rc = read_encoder(&saved, root, err);
    json_decref(root);
    if (!rc) rc = compare(&saved, encoder, settings, err);
    if (rc < 0) error_prefix(err, "%s: ", kind_files_of(job, settings->encoder_path)->items->path);
    encoder_free(encoder);
    *encoder = saved;
    return rc;
}
