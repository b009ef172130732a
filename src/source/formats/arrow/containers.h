/* containers: opens the Parquet or Arrow files in a reader's input, through the loadable module.
 * The input may be several whole files, one after another, as a pipe or cat brings them. Each is
 * called a container here. Only the thread that cuts the reader may use this. */
#pragma once
#include "source/formats/arrow/mapping.h"
#include "source/formats/arrow/module.h"

/* All zeros has no containers. */
struct arrow_containers {
    const struct arrow_module *module;
    bool is_parquet;
    struct arrow_options options;
    struct reader *object; /* the reader, while it has an object that is to be opened in place */
    struct mapping input;  /* empty for an object that is read in place */
    size_t next_offset;    /* of the container after the open one */
    void *file;            /* the module's handle for the open container, or NULL */
};

/* Call arrow_containers_free even after a failure. */
int arrow_containers_init(struct arrow_containers *containers, struct reader *reader,
                          bool is_parquet, struct error *err);
void arrow_containers_free(struct arrow_containers *containers);

static inline bool arrow_containers_has_next(const struct arrow_containers *containers) {
    return containers->object || containers->next_offset < containers->input.size;
}

/* Closes the open container, and opens the next. On success the caller must release
 * contents->schema. */
int arrow_containers_open_next(struct arrow_containers *containers, struct arrow_contents *contents,
                               struct error *err);

/* Fails with the error for a damaged file. cause may be NULL. */
int arrow_containers_explain_damage(const struct arrow_containers *containers, const char *cause,
                                    struct error *err);

/* The bytes that each container starts with. All but a stream also end with them. */
#define PARQUET_MAGIC "PAR1"
#define ARROW_FILE_MAGIC "ARROW1"
#define FEATHER_1_MAGIC "FEA1"
#define ARROW_STREAM_MAGIC "\xFF\xFF\xFF\xFF"
