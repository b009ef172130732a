/* file_part: takes one source file through the reading by way of its part. If the store has the
 * part, its frames stand in for the file's chunks. Otherwise the file is read, and the part is
 * written on the way. source.c calls these steps among its own three: cut, parse and commit. */
#pragma once
#include "source/parts/feature_state.h"
#include "source/parts/part_store.h"
#include "source/sink.h"

enum file_mode {
    FILE_PLAIN,    /* it is read, and has no part */
    FILE_RECORDED, /* it is read, and its part is written */
    FILE_REPLAYED, /* its part is read */
    /* A shard has these two for the files that it makes no part of: */
    FILE_PEEKED, /* its first chunk is read, because later files depend on its columns */
    FILE_PASSED, /* it is not opened */
};

/* All zeros is a plain file. */
struct file_part {
    enum file_mode mode;
    const struct source_request *request;
    const struct source_sink *sink;
    const struct source_file *source;
    struct part part;
    json_t *summary; /* has "findings", and "features" for the changes to their state */
    struct feature_state features_before;

    /* For writing. The lock guards is_dropped and the creation of the file. */
    pthread_mutex_t lock;
    bool is_dropped; /* the part cannot be written, and the reading goes on without it */
};

/* A worker and the memory that it has for one block. */
struct part_worker {
    size_t number;
    struct source_block *block;
    struct array *bytes;
};

/* Chooses the mode of files->items[index], for a request that has parts. Files begin one at a time,
 * in order. Call file_part_end after success or failure. */
int file_part_begin(struct file_part *file, const struct source_request *request,
                    const struct source_sink *sink, const struct source_files *files, size_t index,
                    struct part_worker worker, struct error *err);

/* Whether a later file would get a new part, or be read for lack of one, as things stand. */
bool file_part_is_wanted(const struct source_request *request, const struct source_files *files,
                         size_t index);

/* For FILE_REPLAYED: has the sink load a frame. Several threads may call this at once. */
int file_part_load(const struct file_part *file, size_t frame, struct part_worker worker,
                   struct error *err);

/* The next three are for FILE_RECORDED. */

/* Has the sink save a block, and writes that. Several threads may call this at once. */
int file_part_save(struct file_part *file, struct part_worker worker, struct part_frame *frame,
                   struct error *err);

/* Call this when the file has been cut to its end, before the next one begins. */
int file_part_end_cutting(struct file_part *file, struct error *err);

/* Finishes the part and puts it in the store, once all its frames are listed. A failure is only
 * noted there. This may take long, and may run beside the reading of later files. */
void file_part_keep(struct file_part *file, json_t *findings);

/* Releases all that the struct holds, and discards a part that was not kept. */
void file_part_end(struct file_part *file);
