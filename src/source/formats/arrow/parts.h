/* parts: opens the Parquet or Arrow files in a reader's input, through the loadable module.
 * The input may be several whole files, one after another, as a pipe or cat brings them. Each is
 * called a part here. Only the thread that cuts the reader may use this. */
#pragma once
#include "source/formats/arrow/mapping.h"
#include "source/formats/arrow/module.h"

/* All zeros has no parts. */
struct arrow_parts {
    const struct arrow_module *module;
    bool is_parquet;
    struct arrow_options options;
    struct reader *object; /* the reader, while it has an object that is to be opened in place */
    struct mapping input;  /* empty for an object that is read in place */
    size_t next_offset;    /* of the part after the open one */
    void *file;            /* the module's handle for the open part, or NULL */
};

/* Call arrow_parts_free even after a failure. */
int arrow_parts_init(struct arrow_parts *parts, struct reader *reader, bool is_parquet,
                     struct error *err);
void arrow_parts_free(struct arrow_parts *parts);

static inline bool arrow_parts_has_next(const struct arrow_parts *parts) {
    return parts->object || parts->next_offset < parts->input.size;
}

/* Closes the open part, and opens the next. On success the caller must release contents->schema. */
int arrow_parts_open_next(struct arrow_parts *parts, struct arrow_contents *contents,
                          struct error *err);

/* Fails with the error for a damaged file. cause may be NULL. */
int arrow_parts_explain_damage(const struct arrow_parts *parts, const char *cause,
                               struct error *err);

/* The bytes that each container starts with. All but a stream also end with them. */
#define PARQUET_MAGIC "PAR1"
#define ARROW_FILE_MAGIC "ARROW1"
#define FEATHER_1_MAGIC "FEA1"
#define ARROW_STREAM_MAGIC "\xFF\xFF\xFF\xFF"
