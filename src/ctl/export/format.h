/* format: what an export format has to provide, and the helpers with which it reads the dataset and
 * writes its files. A new format is one file here and one entry in the table in export.c. */
#pragma once
#include <signal.h>

#include "ctl/command.h"
#include "ctl/export/staging.h"

/* One export in progress. command_export owns it and everything in it. */
struct export {
    const struct invocation *call;
    const struct export_format *format;
    json_t *info;           /* the daemon's description of the dataset */
    struct staging staging; /* the format writes its files through this */

    /* The options that every request carries, NULL-terminated: how to reach the daemon, and last
     * fingerprint_option, so that all of the export comes from one version of the data. */
    const char **connection;
    char fingerprint_option[64];

    const volatile sig_atomic_t *interrupted; /* true once a signal has asked us to stop */
};

struct export_format {
    const char *name;         /* as given to --format */
    const char *kind;         /* the only kind of dataset that the format can hold */
    struct staging_mark mark; /* recognises a folder that holds an earlier export */
    int (*write)(struct export *export, struct error *err);

    /* Whether the user may give stream options. They apply only to the train split, except those
     * listed as "name=" in options_for_all_splits, which is NULL-terminated or NULL. */
    bool takes_options;
    const char *const *options_for_all_splits;
};

extern const struct export_format paddle_format, encoder_format, jsonl_format;

/* The length of a NULL-terminated list of options. */
size_t export_count_options(const char *const *options);

/* Whether the dataset has any rows in a split. */
bool export_has_split(const struct export *export, const char *split);

/* Fetches a lookup as an array of names, indexed by id. The caller releases *names. */
int export_lookup(const struct export *export, const char *name, json_t **names, struct error *err);

/* Adds a file that holds value, and releases value. NULL is reported as out of memory. */
int export_json(struct export *export, const char *file_name, json_t *value, struct error *err);

/* Writes the first rows of a batch; the rest are padding. The caller checks out for errors. */
typedef void export_rows_fn(FILE *out, const feeder_batch_t *batch, size_t rows);

/* Writes one epoch of a split, by default unshuffled, to the file last added. format_options is
 * NULL-terminated, and has the stream options that the format depends on, which the user may
 * therefore not give. */
int export_split(struct export *export, const char *split, const char *const *format_options,
                 export_rows_fn *write_rows, struct error *err);

/* Writes a number in decimal. This is faster than fprintf, and numbers are most of an export. */
void export_number(FILE *out, uint32_t number);

/* Whether the user has given a stream option, whose name is written as in "layout=". */
bool export_has_option(const struct export *export, const char *name);
