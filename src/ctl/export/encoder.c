/* encoder: writes encoder.json, which has everything that another program needs to encode the rows
 * of a click log as the daemon does. See docs/clicks.md. */
#include <string.h>

#include "ctl/export/format.h"

/* Turns a field of the dataset's info into a field of the encoder, in place. */
static int convert_field(const struct export *export, json_t *field, struct error *err) {
    json_object_del(field, "unknown");
    if (strcmp(command_text_in(field, "type"), "categorical") != 0) return 0;
    json_t *values;
    TRY(export_lookup(export, command_text_in(field, "name"), &values, err));
    json_array_remove(values, 0); /* id 0 stands for any unknown value */
    return json_object_set_new(field, "values", values) < 0 ? error_memory(err) : 0;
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
    json_t *encoder = json_pack("{ss si sO sO sO sO sO}", "format", "feederd-encoder", "version", 1,
                                "deep_dim", deep_dim, "wide_dim", wide_dim, "dense", dense,
                                "dense_transform", dense_transform, "fields", fields);
    return export_json(export, "encoder.json", encoder, err);
}

const struct export_format encoder_format = {
    .name = "encoder",
    .kind = "clicks",
    .mark = {.file_name = "encoder.json", .text = "feederd-encoder"},
    .write = write_all,
};
