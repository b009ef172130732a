/* request: what a kind asks of a source. */
#pragma once
#include "base/report.h"
#include "source/rows/block.h"
#include "source/settings.h"

/* Asks for a row of float32 features beside the columns. One of these serves all splits. */
struct source_features {
    json_t *listed; /* the names of the feature columns; NULL for all that have no other use */
    size_t most;    /* that there may be; 0 for any number */
    /* Learnt from the first file that has column names: */
    json_t *names;       /* of the features */
    json_t *first_names; /* of all its data columns */
    const char *first_path;
    size_t named_files;
};

static inline void source_features_free(struct source_features *features) {
    json_decref(features->listed);
    json_decref(features->names);
    json_decref(features->first_names);
}

/* Stands for the key 'columns' in a file without a header. One of these serves all splits. */
struct source_usual_columns {
    json_t *names;         /* the request's columns, in its order */
    const char *reordered; /* the last file whose header has another order */
};

/* How to read text files where the dataset's config leaves it open. All zeros suits columns of
 * numbers and ids. */
struct text_defaults {
    const char *format;            /* of any text file; NULL to guess it from the first lines */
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

struct source_request {
    const struct source_settings *settings;
    const struct source_column *columns;
    size_t column_count;
    const char *example; /* a likely value of the key 'columns', for messages */
    size_t threads;
    struct report *report;
    const char *scratch_folder;
    struct source_features *features; /* NULL for none */
    /* For delimited text: */
    bool unlabelled;          /* so a row with nothing in it is still a row */
    const json_t *with_label; /* unlabelled: the key 'columns' before the label left it, or NULL */
    struct source_usual_columns *usual; /* NULL if files need a header or the key 'columns' */
    struct text_defaults defaults;
    struct first_line_hook first_line; /* all zeros for none */
};
