/* column: the name, type and shape of one column of a batch. A kind declares its columns with
 * these, and batch/layout.h works out where their bytes go. */
#pragma once
#include <stdint.h>

#include "base/dtype.h"

enum { COLUMN_LIMIT = 1024 };     /* that a kind may declare for one stream */
enum { JAGGED_LIST_LIMIT = 256 }; /* in a jagged column */

/* Beside each type is the array's shape in a batch of B rows. */
enum shape_type {
    SHAPE_VECTOR,  /* [B] */
    SHAPE_MATRIX,  /* [B, width] */
    SHAPE_CUBE,    /* [B, width, depth]: a kind fills it as rows of width x depth values */
    SHAPE_CHUNKED, /* [B / chunk_size, width]: each chunk of neighbouring rows shares one entry */
    SHAPE_TRIMMED, /* [B, length of the batch's longest row], which is from 1 to width */
    SHAPE_RAGGED,  /* [sum of the rows' lengths], and a column "<name>_offsets" of [B + 1] */
    /* [sum of the lengths]: the values of one field in all the rows, then those of the next of
     * width fields. A column "lengths" of [width * B] has their numbers, in the same order. A
     * stream has at most one such column. */
    SHAPE_JAGGED,
    /* [1 + sum of the rows' lengths + padding rows], int32: places in a batch of [B, width] that
     * has been flattened. A kind writes the ends of a row's pieces. Before those comes a 0, and
     * after them the end of each padding row. */
    SHAPE_BOUNDS,
};

/* Make one with the functions below. */
struct column_shape {
    enum shape_type type;
    uint64_t width;
    uint64_t depth;      /* only for SHAPE_CUBE */
    uint64_t chunk_size; /* 1 unless the type is SHAPE_CHUNKED */
    /* For trimmed and ragged columns, the number that the kind's row_lengths is called with.
     * Columns with the same number have rows of the same lengths. So they are trimmed to one width,
     * or share the offsets of the first of them. */
    size_t length_id;
    /* How many of a jagged column's fields are lists. They are the last ones, and list n has the
     * lengths of length_id + n. Each other field has one value in a real row. */
    size_t lists;
};

struct batch_column {
    const char *name; /* must outlive the plan */
    enum dtype dtype;
    struct column_shape shape;
    double pad; /* the value in padding rows, converted to the dtype */
};

static inline struct column_shape shape_vector(void) {
    return (struct column_shape){.type = SHAPE_VECTOR, .width = 1, .chunk_size = 1};
}

static inline struct column_shape shape_matrix(uint64_t width) {
    return (struct column_shape){.type = SHAPE_MATRIX, .width = width, .chunk_size = 1};
}

static inline struct column_shape shape_cube(uint64_t width, uint64_t depth) {
    return (struct column_shape){
        .type = SHAPE_CUBE, .width = width, .depth = depth, .chunk_size = 1};
}

static inline struct column_shape shape_chunked(uint64_t width, uint64_t chunk_size) {
    return (struct column_shape){.type = SHAPE_CHUNKED, .width = width, .chunk_size = chunk_size};
}

static inline struct column_shape shape_trimmed(size_t length_id, uint64_t greatest_width) {
    return (struct column_shape){
        .type = SHAPE_TRIMMED, .width = greatest_width, .chunk_size = 1, .length_id = length_id};
}

static inline struct column_shape shape_ragged(size_t length_id) {
    return (struct column_shape){.type = SHAPE_RAGGED, .chunk_size = 1, .length_id = length_id};
}

static inline struct column_shape shape_jagged(size_t length_id, uint64_t fields, size_t lists) {
    return (struct column_shape){.type = SHAPE_JAGGED,
                                 .width = fields,
                                 .chunk_size = 1,
                                 .length_id = length_id,
                                 .lists = lists};
}

static inline struct column_shape shape_bounds(size_t length_id, uint64_t width) {
    return (struct column_shape){
        .type = SHAPE_BOUNDS, .width = width, .chunk_size = 1, .length_id = length_id};
}
