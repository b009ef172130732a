/* paddle: writes a click log as the text files of PaddlePaddle's wide-and-deep CTR example. A line
 * has the deep ids, the wide ids as "id:1" and, except in infer.txt, the label, with tabs between.
 */
#include <string.h>

#include "base/log.h"
#include "ctl/export/format.h"

static void write_ids(FILE *out, const struct feeder_column *column, size_t row, bool sparse) {
    const uint32_t *ids = (const uint32_t *)column->data + row * column->shape[1];
    for (size_t i = 0; i < column->shape[1]; i++) {
        if (i) putc_unlocked(' ', out);
        export_number(out, ids[i]);
        if (sparse) fputs_unlocked(":1", out);
    }
}

/* labels is NULL for lines without a label. */
static void write_rows(FILE *out, const feeder_batch_t *batch, size_t rows, const float *labels) {
    const struct feeder_column *deep = feeder_batch_column(batch, "deep");
    const struct feeder_column *wide = feeder_batch_column(batch, "wide");
    for (size_t row = 0; row < rows; row++) {
        write_ids(out, deep, row, false);
        putc_unlocked('\t', out);
        write_ids(out, wide, row, true);
        if (labels) fputs_unlocked(labels[row] > 0 ? "\t1" : "\t0", out);
        putc_unlocked('\n', out);
    }
}

static void write_labelled(FILE *out, const feeder_batch_t *batch, size_t rows) {
    write_rows(out, batch, rows, feeder_batch_column(batch, "label")->data);
}

static void write_unlabelled(FILE *out, const feeder_batch_t *batch, size_t rows) {
    write_rows(out, batch, rows, NULL);
}

static int write_file(struct export *export, const char *name, const char *split,
                      export_rows_fn *write, struct error *err) {
    static const char *const options[] = {"offsets=true", NULL};
    TRY(staging_add(&export->staging, name, err));
    if (export_has_split(export, split)) return export_split(export, split, options, write, err);
    log_write(LOG_WARNING, "%s is empty, as the dataset has no %s rows", name, split);
    return 0;
}

static void warn_of_omissions(const struct export *export) {
    if (json_array_size(json_object_get(export->info, "dense")))
        log_write(LOG_WARNING, "the format paddle has no place for dense features; to keep them, "
                               "list them under bucketized");
    const json_t *fields = json_object_get(export->info, "fields");
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        if (strcmp(command_text_in(field, "type"), "lists") == 0)
            log_write(LOG_WARNING, "the format paddle has no place for the list '%s'",
                      command_text_in(field, "name"));
    }
    if (json_object_get(export->info, "targets"))
        log_write(LOG_WARNING, "the format paddle has no place for targets");
    if (json_object_get(export->info, "weight"))
        log_write(LOG_WARNING, "the format paddle has no place for the rows' weights");
    if (export_has_split(export, "valid"))
        log_write(LOG_WARNING, "the format paddle has no place for the valid split");
    if (export_has_option(export, "keep_negatives="))
        log_write(LOG_WARNING, "the format paddle has no place for weights, so train.txt "
                               "overstates the click rate");
}

static int write_all(struct export *export, struct error *err) {
    const json_t *info = export->info;
    if (!json_object_size(json_object_get(info, "clicks")))
        return error_set(err, -EINVAL,
                         "the format paddle needs a label, and the dataset has only targets; name "
                         "the column of clicks in its key 'label' too");
    if (export_has_option(export, "layout="))
        return error_set(err, -EINVAL, "the format paddle has its own layout; leave out layout");
    warn_of_omissions(export);
    TRY(write_file(export, "train.txt", "train", write_labelled, err));
    TRY(write_file(export, "test.txt", "test", write_labelled, err));
    const char *infer_split = json_object_get(info, "infer_fingerprint") ? "infer" : "test";
    TRY(write_file(export, "infer.txt", infer_split, write_unlabelled, err));
    TRY(staging_add(&export->staging, "data.meta.txt", err));
    fprintf(export->staging.file, "dnn_input_dim: %lld\nlr_input_dim: %lld",
            json_integer_value(json_object_get(info, "deep_dim")),
            json_integer_value(json_object_get(info, "wide_dim")));
    return 0;
}

const struct export_format paddle_format = {
    .name = "paddle",
    .kind = "clicks",
    .mark = {.file_name = "data.meta.txt", .text = "dnn_input_dim: "},
    .write = write_all,
    .takes_options = true,
};
