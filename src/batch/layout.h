/* layout: the arrays that a batch is sent as, and the bytes that each takes.
 *
 * A batch is its arrays end to end, each aligned to WIRE_ALIGNMENT. First come the arrays of fixed
 * size, with the offsets of a ragged column standing where the kind declared that column. Then
 * comes "valid", and last the trimmed and ragged columns, whose size varies from batch to batch.
 * docs/protocol.md describes the same for clients. A jagged column counts as a ragged one that has
 * lengths in place of offsets. A layout is immutable once it is made. */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "kinds/column.h"

enum array_role {
    ARRAY_VALUES,  /* a column of the kind */
    ARRAY_OFFSETS, /* where each row of a ragged column starts */
    ARRAY_LENGTHS, /* the number of values of each field and row of a jagged column */
    ARRAY_VALID,   /* false for padding rows */
};

struct batch_array {
    enum array_role role;
    size_t column; /* its index among the kind's columns, unless the role is ARRAY_VALID */
    enum dtype dtype;
    size_t group; /* its length group, if it belongs to a trimmed or ragged column */
    bool varies;
    bool selected; /* true of all that are left once the layout is made */
    /* The size in bytes. If the array varies, that is this times its group's extent. */
    size_t unit_size;
};

/* The trimmed or ragged columns that have one length_id. In each batch the group has an extent:
 * the width that its columns are trimmed to, or the number of values in each ragged column. */
struct length_group {
    size_t length_id;
    bool ragged;
    uint64_t greatest_width;           /* 0 if it is ragged */
    const struct column_shape *jagged; /* the shape of its one column, if that is jagged */
    bool has_bounds;                   /* its one column has SHAPE_BOUNDS, and so no offsets */
    bool selected;                     /* whether any of its columns is sent */
};

struct batch_layout {
    uint64_t rows;
    const struct batch_column *columns; /* borrowed */
    size_t column_count;
    struct batch_array *arrays; /* in the order sent */
    size_t array_count;
    struct length_group *groups;
    size_t group_count;
    size_t jagged_lists; /* the number of lists in the jagged column, if there is one */
    size_t fixed_size;   /* in bytes, of the arrays whose size is the same in every batch */
    bool varies;         /* whether there are others */
};

/* select is a JSON list of the names of the arrays to send, or NULL for all. "valid" is always
 * sent, and so are the offsets of a ragged column that is. This fails if a name is unknown, or if a
 * batch could be larger than BATCH_LIMIT even without its ragged columns. Call layout_free after
 * success or failure. */
int layout_init(struct batch_layout *layout, const struct batch_column *columns, size_t count,
                uint64_t rows, const json_t *select, struct error *err);
void layout_free(struct batch_layout *layout);

/* The bytes of a batch whose groups have these extents. Past BATCH_LIMIT it is not exact. */
size_t layout_batch_size(const struct batch_layout *layout, const uint64_t *extents);

/* Fails with -E2BIG if a batch of this many bytes is past BATCH_LIMIT. */
int layout_check_size(const struct batch_layout *layout, size_t size, struct error *err);

/* The protocol's list of columns. NULL if out of memory. */
json_t *layout_describe(const struct batch_layout *layout);

/* An array's bytes in a batch whose groups have these extents, without the gap after it. */
static inline size_t layout_array_size(const struct batch_array *array, const uint64_t *extents) {
    return array->varies ? array->unit_size * extents[array->group] : array->unit_size;
}
