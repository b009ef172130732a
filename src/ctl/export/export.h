/* export: what the export formats share. All of one export comes from one version of the data. */
#pragma once
#include "ctl/command.h"
#include "ctl/export/staging.h"

struct export {
    const struct invocation *call;
    const struct export_format *format;
    json_t *info;
    struct staging staging;  /* a format writes its files here */
    const char **connection; /* NULL-terminated: the options that say where the data is */
    char fingerprint[64];    /* one of them */
};

struct export_format {
    const char *name, *kind;
    struct staging_mark mark;
    int (*write)(struct export *export, struct error *err);
    bool takes_options;
    /* Those that count for more than train, each as "name=". NULL-terminated, or NULL. */
    const char *const *for_all_splits;
};

extern const struct export_format paddle_format, encoder_format, jsonl_format;

int export_find(const char *name, const struct export_format **format, struct error *err);

bool export_has_split(const struct export *export, const char *split);

/* A list of names, which the caller releases. */
int export_lookup(const struct export *export, const char *name, json_t **names, struct error *err);

/* Adds a file that holds a value, and releases that. It may be NULL for want of memory. */
int export_json(struct export *export, const char *name, json_t *value, struct error *err);

/* Writes a batch's first rows, those that are not padding. */
typedef void export_rows_fn(FILE *out, const feeder_batch_t *batch, size_t rows);

/* Writes one unshuffled epoch of a split to the open file. fixed, which is NULL-terminated, has the
 * options that the format depends on. */
int export_split(struct export *export, const char *split, const char *const *fixed,
                 export_rows_fn *write_rows, struct error *err);

/* Quicker than printf, for the numbers that make up most of an export. */
void export_number(FILE *out, uint32_t number);
