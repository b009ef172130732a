/* encoder: writes encoder.json, which has everything that another program needs to encode the rows
 * of a click log as the daemon does. See docs/clicks.md. */
#include <string.h>

#include "ctl/export/format.h"

static bool has_lookup(const struct export *export, const json_t *name) {
    const json_t *lookups = json_object_get(export->info, "lookups");
    for (size_t i = 0; i < json_array_size(lookups); i++)
        if (json_equal(json_array_get(lookups, i), name)) return true;
    return false;
}

static bool has_type(const json_t *field, const char *type) {
    return strcmp(command_text_in(field, "type"), type) == 0;
}

/* Turns a field of the dataset's info into a field of the encoder, in place. */
static int convert_field(const struct export *export, json_t *field, struct error *err) {
    json_object_del(field, "unknown");
    json_object_del(field, "used");
    json_object_del(field, "batch_columns");
    bool may_have_dictionary = has_type(field, "categorical") || has_type(field, "lists");
    if (!may_have_dictionary || !has_lookup(export, json_object_get(field, "name"))) return 0;
    json_t *values;
    TRY(export_lookup(export, command_text_in(field, "name"), &values, err));
    json_array_remove(values, 0); /* id 0 stands for any unknown value */
    return json_object_set_new(field, "values", values) < 0 ? error_memory(err) : 0;
}

/* The earliest version of the file that can hold the fields, so that most programs can read it. */
static int version_for(const json_t *fields) {
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        if (has_type(field, "lists") || json_object_get(field, "capacity")) return 2;
    }
    return 1;
}

static int write_all(struct export *export, struct error *err) {
    const json_t *info = export->info;
    json_t *fields = json_object_get(info, "fields");
    for (size_t i = 0; i < json_array_size(fields); i++)
        TRY(convert_field(export, json_array_get(fields, i), err));

    json_t *deep_dim = json_object_get(info, "deep_dim");
    json_t *wide_dim = json_object_get(info, "wide_dim");
    json_t *dense = json_object_get(info, "dense");
    json_t *dense_transform = json_object_get(info, "dense_transform");
    json_t *encoder =
        json_pack("{ss si sO sO sO sO sO}", "format", "feederd-encoder", "version",
                  version_for(fields), "deep_dim", deep_dim, "wide_dim", wide_dim, "dense", dense,
                  "dense_transform", dense_transform, "fields", fields);
    return export_json(export, "encoder.json", encoder, err);
}

const struct export_format encoder_format = {
    .name = "encoder",
    .kind = "clicks",
    .mark = {.file_name = "encoder.json", .text = "feederd-encoder"},
    .write = write_all,
};
