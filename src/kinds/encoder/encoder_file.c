#include "kinds/encoder/encoder_file.h"

#include <string.h>
#include <strings.h>

#include "kinds/common/indexing.h"

enum { NEWEST_VERSION = 2 };

static int damaged(const char *what, struct error *err) {
    return error_set(err, -EINVAL, "%s; use the encoder.json that feederctl exports, unchanged",
                     what);
}

static int read_dictionary(struct field *field, const json_t *entry, struct error *err) {
    const json_t *values = json_object_get(entry, "values");
    const json_t *capacity = json_object_get(entry, "capacity");
    if (capacity) {
        if (json_integer_value(capacity) != field->size || json_array_size(values) >= field->size)
            return damaged("its capacity is not its size, or is too small for its values", err);
        field->capacity = field->size;
    } else if (json_array_size(values) + 1 != field->size) {
        return damaged("its size is not that of its values plus 1", err);
    }
    for (uint32_t i = 0; i < json_array_size(values); i++) {
        const char *value = json_string_value(json_array_get(values, i));
        if (!value) return damaged("a value is not text", err);
        uint32_t number;
        TRY(strtab_intern_one(&field->dictionary, span_of(value), &number, err));
        if (number != i) return damaged("a value is there twice", err);
    }
    return 0;
}

static int read_bounds(struct field *field, json_t *entry, struct error *err) {
    bool found = json_unpack(entry, "{s:[F,F!]}", "bounds", &field->low, &field->high) == 0;
    bool finite = isfinite((float)field->low) && isfinite((float)field->high);
    if (!found || !finite || field->low > field->high)
        return damaged("its bounds are not a minimum and a maximum", err);
    return 0;
}

/* Finds a type by name, among those that may come next. Dense fields have a list of their own. */
static int read_type(const struct encoder *encoder, const char *name, enum field_type *type,
                     struct error *err) {
    enum field_type earliest = encoder->count ? encoder->fields[encoder->count - 1].type : 0;
    for (*type = earliest; *type < FIELD_DENSE; (*type)++)
        if (strcmp(name, field_type_names[*type]) == 0) return 0;
    return damaged("its type is unknown or out of order", err);
}

static bool is_possible_size(enum field_type type, json_int_t size) {
    if (type == FIELD_HOUR) return size == HOURS_PER_DAY;
    json_int_t least = type == FIELD_BUCKETIZED ? 2 : 1; /* a bucket, and the id for missing */
    return size >= least && size <= INT32_MAX;
}

/* next_offsets has, for each group, the sum of the sizes of the fields that were read before. */
static int read_field(struct encoder *encoder, json_t *entry, uint64_t next_offsets[GROUP_COUNT],
                      struct error *err) {
    const char *name, *type_name;
    json_int_t size, offset;
    if (json_unpack(entry, "{s:s, s:s, s:I, s:I}", "name", &name, "type", &type_name, "size", &size,
                    "offset", &offset) < 0)
        return damaged("it lacks its name, type, size or offset", err);
    enum field_type type;
    TRY(read_type(encoder, type_name, &type, err));
    if (!is_possible_size(type, size)) return damaged("its size is impossible", err);

    TRY(encoder_add(encoder, type, name, (uint32_t)size, err));
    struct field *field = &encoder->fields[encoder->count - 1];
    if ((uint64_t)offset != next_offsets[field_group(field)])
        return damaged("its offset is not the sum of the sizes before it", err);
    next_offsets[field_group(field)] += field->size;

    if (type == FIELD_CATEGORICAL) return read_dictionary(field, entry, err);
    if (type == FIELD_BUCKETIZED) return read_bounds(field, entry, err);
    return 0;
}

static bool is_list(const json_t *entry) {
    const char *type = json_string_value(json_object_get(entry, "type"));
    return type && strcmp(type, field_type_names[FIELD_LIST]) == 0;
}

/* The file has the size of every list, while a config has only that of a hashed one. */
static int read_list(struct encoder *encoder, json_t *entry, struct error *err) {
    const char *name;
    json_int_t size;
    if (!is_list(entry)) return damaged("its type is unknown or out of order", err);
    if (json_unpack(entry, "{s:s, s:I}", "name", &name, "size", &size) < 0)
        return damaged("it lacks its name or size", err);
    if (!is_possible_size(FIELD_LIST, size)) return damaged("its size is impossible", err);

    json_t *values = json_object_get(entry, "values");
    json_t *share = json_object_get(entry, "share");
    /* clang-format off */
    json_t *settings = json_pack("{s:O*, s:O*, s:O*, s:O*}",
                                 "max_length", json_object_get(entry, "max_length"),
                                 "separator", json_object_get(entry, "separator"),
                                 "share", share,
                                 "size", values || share ? NULL : json_object_get(entry, "size"));
    /* clang-format on */
    if (!settings) return error_memory(err);
    int rc = encoder_add_list(encoder, name, settings, err);
    json_decref(settings);
    TRY(rc);

    struct field *list = &encoder->fields[encoder->count - 1];
    if (list->shared && list->size != size)
        return damaged("its size is not that of the field that it shares", err);
    list->size = (uint32_t)size;
    return field_owns_dictionary(list) ? read_dictionary(list, entry, err) : 0;
}

static int blame_field(size_t index, struct error *err) {
    error_prefix(err, "field %zu: ", index + 1);
    return err->code;
}

static int check_version(json_t *root, struct error *err) {
    const char *format;
    json_int_t version;
    if (json_unpack(root, "{s:s, s:I}", "format", &format, "version", &version) < 0 ||
        strcmp(format, "feederd-encoder") != 0)
        return damaged("this is not an encoder", err);
    if (version < 1 || version > NEWEST_VERSION)
        return error_set(err, -EINVAL,
                         "it has version %lld, and this daemon knows 1 to %d; upgrade feederd",
                         version, NEWEST_VERSION);
    return 0;
}

static int read_transform(struct encoder *encoder, const char *name, struct error *err) {
    for (enum dense_transform transform = 0; dense_transform_names[transform]; transform++) {
        if (strcmp(name, dense_transform_names[transform]) == 0) {
            encoder->transform = transform;
            return 0;
        }
    }
    return damaged("its dense_transform is unknown", err);
}

static int read_encoder(struct encoder *encoder, json_t *root, struct error *err) {
    TRY(check_version(root, err));
    json_t *fields, *dense;
    const char *transform;
    if (json_unpack(root, "{s:o, s:o, s:s}", "fields", &fields, "dense", &dense, "dense_transform",
                    &transform) < 0)
        return damaged("it lacks fields, dense or dense_transform", err);
    TRY(read_transform(encoder, transform, err));

    uint64_t next_offsets[GROUP_COUNT] = {0};
    size_t f = 0;
    for (; f < json_array_size(fields) && !is_list(json_array_get(fields, f)); f++)
        if (read_field(encoder, json_array_get(fields, f), next_offsets, err) < 0)
            return blame_field(f, err);
    for (size_t i = 0; i < json_array_size(dense); i++) {
        const char *name = json_string_value(json_array_get(dense, i));
        if (!name) return damaged("a name in dense is not text", err);
        TRY(encoder_add(encoder, FIELD_DENSE, name, 0, err));
    }
    for (; f < json_array_size(fields); f++)
        if (read_list(encoder, json_array_get(fields, f), err) < 0) return blame_field(f, err);
    if (!encoder->count) return damaged("it has no fields", err);
    return encoder_check_sizes(encoder, err);
}

/* All that a config can say of a field, such as "hashed 'user' of size 1000". */
struct summary {
    char text[512];
};

static struct summary summarize(const struct encoder *encoder, size_t index) {
    struct summary summary = {"no field"};
    if (index >= encoder->count) return summary;
    const struct field *field = &encoder->fields[index];
    snprintf(summary.text, sizeof summary.text, "%s '%s'", field_type_names[field->type],
             field_name(field));
    if (field->type == FIELD_BUCKETIZED) /* a config does not count the id for missing */
        text_append(summary.text, sizeof summary.text, " of size %u", field->size - 1);
    bool is_hashed_list = field->type == FIELD_LIST && !field->dictionary_owner && !field->shared;
    if (field_group(field) == GROUP_WIDE || is_hashed_list)
        text_append(summary.text, sizeof summary.text, " of size %u", field->size);
    if (field->type == FIELD_LIST)
        text_append(summary.text, sizeof summary.text, " with max_length %u", field->max_length);
    if (field->shared)
        text_append(summary.text, sizeof summary.text, " that shares '%s'",
                    field_name(field->shared));
    return summary;
}

static int check_same_fields(const struct encoder *saved, const struct encoder *configured,
                             struct error *err) {
    for (size_t i = 0; i < MAX(saved->count, configured->count); i++) {
        struct summary in_file = summarize(saved, i);
        struct summary in_config = summarize(configured, i);
        if (strcasecmp(in_file.text, in_config.text) != 0)
            return error_set(err, -EINVAL,
                             "it has %s where the config has %s; list the same fields in the "
                             "config, or none",
                             in_file.text, in_config.text);
    }
    return 0;
}

static int check_against_config(const struct encoder *saved, const struct encoder *configured,
                                const struct encoder_settings *settings, struct error *err) {
    if (configured->count) TRY(check_same_fields(saved, configured, err));
    if (settings->dense_transform != OPTION_UNSET && configured->transform != saved->transform)
        return error_set(err, -EINVAL,
                         "it has dense_transform: %s; give the config the same, or none",
                         dense_transform_names[saved->transform]);
    return 0;
}

/* A separator is about the input and not about the ids, so the config may give another. */
static void take_separators(struct encoder *saved, const struct encoder *configured) {
    for (size_t f = 0; f < configured->count; f++) {
        if (!configured->fields[f].separator) continue;
        json_decref(saved->fields[f].separator);
        saved->fields[f].separator = json_incref(configured->fields[f].separator);
    }
}

static void warn_of_new_size(const struct field *field, uint32_t saved_size,
                             const struct index_job *job) {
    if (field->size == saved_size || !field_owns_dictionary(field)) return;
    report_note(
        job->report, LOG_WARNING,
        "capacity changes the size of '%s' from %u in encoder_path to %u, so an embedding "
        "table that was trained with that encoder no longer fits, and later fields' offsets "
        "may move; export the encoder again to keep the new size",
        field_name(field), saved_size, field->size);
}

static int apply_capacities(struct encoder *saved, const struct encoder_settings *settings,
                            const struct index_job *job, struct error *err) {
    uint32_t sizes[ENCODER_FIELD_LIMIT];
    size_t count = saved->count;
    for (size_t f = 0; f < count; f++) sizes[f] = saved->fields[f].size;
    TRY(encoder_set_capacities(saved, settings, err));

    bool any_capacity = false;
    for (size_t f = 0; f < count; f++) {
        warn_of_new_size(&saved->fields[f], sizes[f], job);
        any_capacity |= saved->fields[f].capacity != 0;
    }
    if (settings->encoder_grow && !any_capacity)
        return error_set(err, -EINVAL,
                         "encoder_grow has no field to grow; give those that may a capacity");
    return 0;
}

int encoder_file_load(struct encoder *encoder, const struct encoder_settings *settings,
                      const struct index_job *job, struct error *err) {
    json_t *root;
    TRY(kind_read_json(job, settings->encoder_path, &root, err));
    struct encoder saved = {0};
    int rc = read_encoder(&saved, root, err);
    json_decref(root);
    if (!rc) rc = check_against_config(&saved, encoder, settings, err);
    if (!rc) rc = apply_capacities(&saved, settings, job, err);
    if (!rc) take_separators(&saved, encoder);
    if (rc < 0) error_prefix(err, "%s: ", kind_files_of(job, settings->encoder_path)->items->path);
    encoder_free(encoder);
    *encoder = saved;
    return rc;
}
