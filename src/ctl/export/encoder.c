/* encoder: all that it takes to encode a click log's rows. See docs/clicks.md. */
#include <string.h>

#include "ctl/export/export.h"

/* Turns a field of the info into one of the encoder. */
static int complete_field(const struct export *export, json_t *field, struct error *err) {
    json_object_del(field, "unknown");
    if (strcmp(command_text_in(field, "type"), "categorical") != 0) return 0;
    json_t *values;
    TRY(export_lookup(export, command_text_in(field, "name"), &values, err));
    json_array_remove(values, 0); /* the name of the unknown value */
    return json_object_set_new(field, "values", values) < 0 ? error_memory(err) : 0;
}

static int write_all(struct export *export, struct error *err) {
    const json_t *info = export->info;
    json_t *fields = json_object_get(info, "fields");
    for (size_t i = 0; i < json_array_size(fields); i++)
        TRY(complete_field(export, json_array_get(fields, i), err));
    return export_json(export, "encoder.json",
                       json_pack("{sssisOsOsOsOsO}", "format", "feederd-encoder", "version", 1,
                                 "deep_dim", json_object_get(info, "deep_dim"), "wide_dim",
                                 json_object_get(info, "wide_dim"), "dense",
                                 json_object_get(info, "dense"), "dense_transform",
                                 json_object_get(info, "dense_transform"), "fields", fields),
                       err);
}

const struct export_format encoder_format = {
    "encoder", "clicks", {"encoder.json", "feederd-encoder"}, .write = write_all};
