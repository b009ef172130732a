/* part: the file format of a part, which is what has been made of one source file.
 *
 *   frames   one for each block of rows, in any order, since threads write them side by side
 *   table    a struct part_frame for each, in the order of the rows
 *   summary  JSON: whatever is said of the source file as a whole
 *   trailer  the part's key, the sizes of the table and the summary, and a checksum of those
 *
 * Every byte that is used is under a checksum, so a part is never synced: one that a power cut has
 * torn is simply built again. A part that is cut, altered or another's fails with -EBADMSG. */
#pragma once
#include <jansson.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/hash.h"

struct part_frame {
    uint64_t offset, size;
    uint64_t checksum;
};

/* {.fd = fd, .key = key} is a part that is ready to be written or opened. It owns fd. */
struct part {
    int fd; /* -1 for none */
    struct digest key;
    struct array frames;          /* struct part_frame */
    atomic_uint_least64_t length; /* while it is written: the bytes that frames have taken */
};

static inline size_t part_frame_count(const struct part *part) {
    return part->frames.size / sizeof(struct part_frame);
}

/* Closes the file. The part keeps its key, and may be used again. */
void part_close(struct part *part);

/* Writes bytes, and says where they are. Several threads may call this at once. */
int part_write_frame(struct part *part, const struct array *bytes, struct part_frame *frame,
                     struct error *err);

/* Enters a written frame as the next in the table. */
int part_list_frame(struct part *part, struct part_frame frame, struct error *err);

/* Writes all that follows the frames. */
int part_finish(struct part *part, const json_t *summary, struct error *err);

/* Reads and checks all but the frames. The caller releases *summary, which is NULL on failure. */
int part_open(struct part *part, json_t **summary, struct error *err);

/* Replaces the content of bytes by a frame's, and checks it. Several threads may call this. */
int part_read_frame(const struct part *part, size_t number, struct array *bytes, struct error *err);
