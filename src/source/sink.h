/* sink: where the blocks of rows go that are read from a list of files. */
#pragma once
#include "source/rows/block.h"

/* Receives a block of at least one row. worker is the number of the calling thread, which is below
 * the request's thread count. A negative result stops the reading. */
typedef int source_sink_fn(void *context, size_t worker, const struct source_block *block,
                           struct error *err);

/* What a sink needs for a request that has parts. For the blocks of a file that has a part, save or
 * load and then finish take the place of prepare. They all run for several blocks at once. */
struct part_steps {
    /* Does as much of prepare as depends on no other file, and appends the result to bytes, in the
     * manner of source/rows/packed.h. */
    int (*save)(void *context, size_t worker, const struct source_block *block, struct array *bytes,
                struct error *err);
    /* Takes that result, and leaves the worker as save did. The block has only its path, its number
     * of rows and which columns are present, and load adds whatever else the later steps use. The
     * bytes last as long as the block. It fails with -EBADMSG on any that save cannot have made and
     * that could do harm. It may be called just to check them, so it changes nothing else. */
    int (*load)(void *context, size_t worker, struct source_block *block, struct span *bytes,
                struct error *err);
    source_sink_fn *finish; /* does the rest of prepare; may be NULL */
};

/* Each block passes through prepare and then commit on the same worker, and that worker gets no
 * other block in between. */
struct source_sink {
    void *context;
    source_sink_fn *prepare; /* runs for several blocks at once; may be NULL */
    source_sink_fn *commit;  /* runs for one block at a time, in file order */
    struct part_steps part_steps;
};
