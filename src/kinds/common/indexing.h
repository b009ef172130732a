/* indexing: the steps that every kind's `index` takes: reading files and filling in the info. */
#pragma once
#include "kinds/kind.h"

/* A request for some columns of the job's files. example is a likely value of the config key
 * 'columns', which messages suggest. */
struct source_request kind_request(const struct index_job *job, const struct source_column *columns,
                                   size_t count, const char *example);

typedef int split_fn(void *context, enum split split, struct error *err);

/* Takes the rows of one split after another. */
struct split_sink {
    void *context;
    split_fn *begin;         /* runs before a split's first block; may be NULL */
    source_sink_fn *prepare; /* runs for several blocks at once; may be NULL */
    source_sink_fn *commit;  /* runs for one block at a time, in file order */
    split_fn *end;           /* runs after its last block, even if it had no rows; may be NULL */
    struct part_steps part_steps; /* only for a request with parts */
};

/* Reads the files of each split that has any, starting with train, and adds to the totals. The
 * files of infer have no labels, so the request's last column is left out for them. For a shard of
 * the parts, the sink is asked only to save blocks. */
int kind_read_splits(const struct index_job *job, const struct source_request *request,
                     const struct split_sink *sink, struct source_totals *totals,
                     struct error *err);

/* Applies the setting 'ids' to a name that comes from a side file, such as a saved map. *name may
 * then point into buffer. */
int kind_spell_id(const struct index_job *job, const char *noun, struct span *name,
                  struct cell_spelling *buffer, struct error *err);

/* The files that one of the kind's own settings names. paths is the value of that setting, whose
 * row in the table must have .paths set. */
const struct source_files *kind_files_of(const struct index_job *job, const json_t *paths);

/* A job for reading a side table: its files take the place of train's, and its input keys that of
 * the dataset's. map is the value of the setting, whose row in the table must have .paths set. */
struct index_job kind_side_job(const struct index_job *job, const json_t *map,
                               struct source_files files[FILE_LISTS]);

/* The content of the one JSON file that such a setting names. The caller releases it. */
int kind_read_json(const struct index_job *job, const json_t *paths, json_t **value,
                   struct error *err);

/* Whether to cut a split out of the training rows, when the setting "<split>_<setting_suffix>"
 * has asked for that. If the split has files of its own, they win, with a warning. */
bool kind_holds_out(const struct index_job *job, enum split split, bool asked,
                    const char *setting_suffix);

/* For a kind's `check`: refuses a valid_fraction and a test_fraction that leave no training rows.
 */
int kind_check_fractions(const int64_t fractions[SPLIT_COUNT], const struct source_settings *source,
                         const char **culprit, struct error *err);

/* Returns the error for a dataset whose training files gave no rows. */
int kind_explain_no_rows(const struct index_job *job, uint64_t bad_rows, struct error *err);

/* Lists a split and its number of rows in the info, and warns if it is empty. */
int kind_add_split(const struct index_job *job, enum split split, uint64_t rows, struct error *err);

/* Adds the members of fields to the info, and releases fields. NULL counts as out of memory, so
 * the result of json_pack needs no check. */
int kind_add_info(const struct index_job *job, json_t *fields, struct error *err);

/* Adds to a field of the info that has a count for each split. The train split must come first. */
int kind_add_split_count(const struct index_job *job, const char *field, enum split split,
                         uint64_t count, struct error *err);
