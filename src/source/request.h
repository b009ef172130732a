/* request: describes which columns a caller wants from a list of files, and how to read them.
 * The caller owns a request and everything that it points to, and keeps them alive while the files
 * are read. Readers change only the fields marked as outputs, and do so one file at a time. */
#pragma once
#include "base/report.h"
#include "source/io/partitions.h"
#include "source/rows/block.h"
#include "source/settings.h"

/* Asks for a row of float32 features beside the columns. Use one of these for all the splits of a
 * dataset, since it carries the order of the features from the first file to the others. */
struct source_features {
    json_t *listed; /* the feature columns' names; NULL for every column that has no other use */
    size_t most;    /* the largest number of features that a sparse row may index; 0 for no limit */
    bool warns_of_rounding; /* of a whole number that float32 cannot hold */

    /* Outputs, from the first file that has column names: */
    json_t *names;          /* the features' names */
    json_t *first_names;    /* the names of all that file's columns, bar a data frame's index */
    const char *first_path; /* that file, borrowed from its struct source_file */
    /* size_t for each feature column: the length of its lists, or 0 if it has single values. It is
     * empty until a format has found a list. */
    struct array list_lengths;
    size_t named_files; /* how many of the files read so far have column names */
};

static inline void source_features_free(struct source_features *features) {
    json_decref(features->listed);
    json_decref(features->names);
    json_decref(features->first_names);
    array_free(&features->list_lengths);
}

/* The order of columns to assume for a delimited file that has no header, when the setting
 * 'columns' is not given either. Use one of these for all the splits of a dataset. */
struct source_usual_columns {
    json_t *names; /* the names of the request's columns, in the request's order */
    /* Output: the path of the last file whose header has another order, or NULL. Once there is such
     * a file, the usual order is no longer assumed. */
    const char *reordered;
};

/* How to read text files where the dataset's config leaves it open. All zeros suits columns of
 * numbers and ids. */
struct text_defaults {
    bool never_libsvm; /* the fields are running text, where "10:30" says nothing of the format */
    const char *const *delimiters; /* tried in order, NULL-terminated; NULL for the usual ones */
    /* A tab in the first line makes the file tab-separated, and quotes in such a file are text. */
    bool literal_tabs;
    /* Quoted fields often hold commas and line ends, so those are no sign of a stray quote. */
    bool commas_in_fields;
    /* A row may be a single field, so such a line above the header is not surely a title. */
    bool single_field_rows;
};

/* Sees the first line of each delimited file before the reader does. If take returns true, the
 * reader skips that line. */
struct first_line_hook {
    bool (*take)(void *context, struct span line);
    void *context;
};

enum document_unit { DOCUMENT_FILE, DOCUMENT_LINE, DOCUMENT_PARAGRAPH };
enum token_dtype { TOKEN_UINT16, TOKEN_UINT32 };

/* For a caller whose rows are documents. Only such a caller can read plain text and token files. */
struct source_documents {
    int64_t unit;  /* the config key 'document': an enum document_unit, or OPTION_UNSET */
    int64_t dtype; /* the config key 'dtype': an enum token_dtype, or OPTION_UNSET */
};

struct source_request {
    const struct source_settings *settings;
    const struct source_column *columns; /* blocks have their columns in this order */
    size_t column_count;
    const char *example;              /* a likely value of the setting 'columns', for messages */
    size_t threads;                   /* how many may read at once; at least 1 */
    struct report *report;            /* receives progress, notes and warnings */
    const char *scratch_folder;       /* for a copy of input that cannot be read as a stream */
    struct source_features *features; /* NULL if no features are wanted */
    /* A column that the config names but that is not read, or NULL. Its absence gets a warning. */
    const struct source_column *unused_column;
    struct survey *survey; /* looks for faults that show only over several files; may be NULL */
    const struct source_documents *documents; /* NULL unless the rows are documents */
    /* Where the files' parts are kept, or NULL if they have none. The sink needs part_steps. */
    struct part_store *parts;
    bool keeps_lines; /* the sink may call source_reject_row; not for a request with features */

    /* For source_read_unlabelled; 0 counts as 1. It does not read the last labelled_only columns.
     * The last label_count of those are labels, which its files are expected to lack. */
    size_t labelled_only;
    size_t label_count;

    /* Set by source_find_columns. The output: for each column, whether the file has it. */
    bool *found_columns;

    /* Set by source_read, in the copy of the request that a reader has. That copy also has a
     * report and a survey of the file's own. */
    const struct cell_rules *rules;
    struct partitions partitions; /* of the reader's file */

    /* The rest is for text formats. */

    /* The rows have no label, so a row whose fields are all empty still counts as a row. */
    bool unlabelled;
    /* Set by source_read_unlabelled: the setting 'columns' as it was before the labels were taken
     * out. NULL if the setting listed none. */
    const json_t *with_label;
    struct source_usual_columns *usual; /* NULL if files need a header or the setting 'columns' */
    struct text_defaults defaults;
    struct first_line_hook first_line; /* all zeros for none */
};
