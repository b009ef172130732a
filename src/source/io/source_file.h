/* source_file: a file that a dataset reads, as it was when it was listed. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#include "source/io/objects/object_store.h"

struct source_file {
    char *path; /* or the URL of an object */
    /* A FIFO that is still to appear has only its type, and an object only its type and size. */
    struct stat status;
    struct object_version version; /* of an object */
    bool is_named;    /* the config names this very file, not a folder or a glob that has it */
    bool is_index;    /* Megatron's .idx, which has no rows of its own but is read with its .bin */
    bool has_index;   /* it was listed with such an index */
    bool is_left_out; /* used only while the lists are being made */
};

struct source_files {
    struct source_file *items;
    size_t count;
};

bool source_file_is_object(const struct source_file *file);

/* A digest that changes whenever the file's content does, and does not depend on its name. It is of
 * an object's size and ETag, or of a local file's size, mtime and ctime. */
struct digest source_file_stamp(const struct source_file *file);

/* Adds the file's name, and what its stamp is made of, to a running digest. */
void source_file_add_to_stamp(const struct source_file *file, struct digest *stamp);

/* Fails with -ESTALE if a regular file or an object has changed or gone since it was listed. A pipe
 * always passes. For an object this is a request, which can fail in other ways. */
int source_file_check_unchanged(const struct source_file *file, struct error *err);

/* Whether that check fails. */
bool source_file_changed(const struct source_file *file);

/* After a failed read: whether an object could not be fetched or has changed, so that its content
 * is not at fault. The ranges of two versions may look like any kind of damage, so if it has
 * changed, that becomes the error. Always false for a local file. */
bool source_file_is_to_blame(const struct source_file *file, struct error *err);
