/* mixer: interleaves parts by weight. For any row it computes which part gives it, and how many
 * rows that part has given before. Among the first n rows, each part's count is within 2 of its
 * share.
 *
 * The parts are the leaves of a Huffman tree. A node of weight W, whose left side has weight w,
 * sends (n * w + offset) / W of its first n rows to the left, where the offset is below W. With a
 * fixed offset the pattern would repeat, and a rank might always get the same part. So wherever the
 * bound of 2 allows, the offset wanders: it is drawn every so many rows, and goes in a straight
 * line between two draws, slowly enough that no count ever falls. The other nodes keep it at W / 2.
 *
 * Saved states depend on every result. A mixer owns no memory, and never changes after mixer_init.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MIXER_PART_LIMIT = 256 };

/* Nodes are numbered with the parts first. */
struct mixer_node {
    uint64_t weight;
    uint64_t draw_key;
    uint64_t draw_rows;   /* from one draw of the offset to the next */
    uint16_t left, right; /* unless it is a part; left is the lighter */
    bool draws_offset;
};

struct mixer {
    size_t part_count;
    size_t root;
    struct mixer_node nodes[2 * MIXER_PART_LIMIT];
};

/* The weights must add up to at least 1 and at most 2^62. A part of weight 0 gives no rows. */
void mixer_init(struct mixer *mixer, const uint64_t *weights, size_t part_count, uint64_t key);

struct mixed_row {
    size_t part;
    uint64_t earlier; /* the rows that the part has given before this one */
};

struct mixed_row mixer_locate(const struct mixer *mixer, uint64_t row);

/* Adds to each part's count the number that it gives of the first so many rows. */
void mixer_add_counts(const struct mixer *mixer, uint64_t rows, uint64_t *counts);
