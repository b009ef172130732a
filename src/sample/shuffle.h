/* shuffle: the order of one epoch. It is either a permutation of all the samples, or a shuffle by
 * blocks, which reads the data in long runs.
 *
 * For that, the samples are cut into blocks of neighbours, of which the last may be short. The full
 * blocks are permuted, and the short one is put in at a drawn place. That is the *block order*. It
 * is cut into as few windows as window_blocks allows, whose numbers of blocks differ by at most
 * one, and the samples of each window are permuted.
 *
 * Saved states depend on every result. A shuffle owns no memory, and never changes after
 * shuffle_init. */
#pragma once
#include "sample/permutation.h"

struct shuffle {
    uint64_t size;
    struct permutation permutation; /* of the samples, or of the full blocks */

    uint64_t block_size; /* 0 for a permutation of all the samples, which needs no more fields */
    uint64_t short_size; /* of the short block, or 0 if there is none */
    uint64_t
        short_place; /* the blocks before it in the block order; all of them if there is none */
    uint64_t least_blocks;   /* in a window */
    uint64_t larger_windows; /* so many of the first windows have one more */
    uint64_t window_key;
};

/* size is at most PERMUTATION_LIMIT, and above 0 if block_size is. This is cheap enough to do for
 * every few samples. */
void shuffle_init(struct shuffle *shuffle, uint64_t key, uint64_t size, uint64_t block_size,
                  uint64_t window_blocks);

/* Writes the samples at the positions [first, first + count), which must all be below size. */
void shuffle_range(const struct shuffle *shuffle, uint64_t first, size_t count, uint64_t *samples);

/* The rest is only for a shuffle by blocks. */

/* Like shuffle_range, for the block order. A window has the same positions in both orders. */
void shuffle_block_order(const struct shuffle *shuffle, uint64_t first, size_t count,
                         uint64_t *samples);

/* The first position of the window that has this one. */
uint64_t shuffle_window_start(const struct shuffle *shuffle, uint64_t position);
