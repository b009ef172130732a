/* field_rows: encodes the fields of a side table, or of the events themselves, into rows in memory.
 *
 * A finished row is ready to be copied into a batch. It has these words: the id of each categorical
 * and hashed field, offset so that the fields can share an embedding table; each dense value; the
 * length of each list; and then the lists' ids. A hashed field has one more id than its size, for
 * a user or an item that has no row. field_columns.h serves the rows. */
#pragma once
#include "kinds/encoder/fitting.h"

struct field_rows {
    const struct index_job *job;
    struct encoder encoder;
    struct row_format format; /* its columns are what to ask the source for */
    struct fitting fitting;
    bool is_fitted;
    struct drafts drafts[THREAD_LIMIT]; /* each worker's block; its rows, once they are fitted */
    struct array words;                 /* uint32_t: the rows, once the encoder is fitted */
    size_t count;                       /* of the rows so far */
};

/* Checks the settings of some fields. On failure *culprit is the config key at fault. */
int field_rows_check(const struct encoder_settings *settings, const char **culprit,
                     struct error *err);

/* The extra columns follow those of the fields. Call field_rows_free after success or failure. */
int field_rows_init(struct field_rows *rows, const struct encoder_settings *settings,
                    struct row_extras extras, const struct index_job *job, struct error *err);
void field_rows_free(struct field_rows *rows);

/* For a source_sink. */
int field_rows_prepare(struct field_rows *rows, size_t worker, const struct source_block *block,
                       struct error *err);
int field_rows_commit(struct field_rows *rows, size_t worker, const struct source_block *block,
                      struct error *err);

/* Fits the dictionaries on the rows so far, unless that has been done. */
int field_rows_fit(struct field_rows *rows, struct error *err);

/* What field_rows_append takes in place of a row's number. */
#define FIELD_ROW_UNKNOWN SIZE_MAX
#define FIELD_ROW_PADDING (SIZE_MAX - 1)

/* Appends one finished row to the array that is being written. The encoder must be fitted. */
int field_rows_append(struct field_rows *rows, size_t number, struct error *err);

/* Writes the fields' sizes, and their dictionaries as the lookups "<owner>.<field>". Describes them
 * in the info, under info_name. The batch's columns will have names that start with prefix. */
int field_rows_describe(const struct field_rows *rows, const char *owner, const char *info_name,
                        const char *prefix, struct error *err);
