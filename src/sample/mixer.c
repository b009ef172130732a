#include "sample/mixer.h"

#include <assert.h>

#include "base/array.h"
#include "sample/draw.h"

static const double MOST_DRIFT = 2; /* in rows */

/* Removes and returns the lightest of the roots, and the first of those if several are. */
static uint16_t take_lightest(const struct mixer *mixer, uint16_t *roots, size_t *count) {
    size_t best = 0;
    for (size_t i = 1; i < *count; i++)
        if (mixer->nodes[roots[i]].weight < mixer->nodes[roots[best]].weight) best = i;
    uint16_t node = roots[best];
    (*count)--;
    for (size_t i = best; i < *count; i++) roots[i] = roots[i + 1];
    return node;
}

/* A node's children have lower numbers than the node. */
static void build_tree(struct mixer *mixer, const uint64_t *weights, uint64_t key) {
    uint16_t roots[MIXER_PART_LIMIT];
    size_t count = 0;
    for (size_t part = 0; part < mixer->part_count; part++) {
        mixer->nodes[part] = (struct mixer_node){.weight = weights[part]};
        if (weights[part]) roots[count++] = (uint16_t)part;
    }
    assert(count > 0);
    for (size_t node = mixer->part_count; count > 1; node++) {
        uint16_t left = take_lightest(mixer, roots, &count);
        uint16_t right = take_lightest(mixer, roots, &count);
        mixer->nodes[node] = (struct mixer_node){
            .weight = mixer->nodes[left].weight + mixer->nodes[right].weight,
            .draw_key = draw_key(key, node - mixer->part_count),
            .left = left,
            .right = right,
        };
        mixer->nodes[node].draw_rows =
            divide_up(mixer->nodes[node].weight, mixer->nodes[left].weight);
        roots[count++] = (uint16_t)node;
    }
    mixer->root = roots[0];
}

/* Whether every part below a node stays within the bound, if the node's own count is off by up to
 * drift. A child inherits its share of that. Rounding adds under 1 with a drawn offset, and at most
 * 1/2 without. With no drawn offset at all, the drift in a Huffman tree stays below 1.68. */
static bool keeps_bound(const struct mixer *mixer, size_t number, double drift) {
    if (number < mixer->part_count) return drift <= MOST_DRIFT;
    const struct mixer_node *node = &mixer->nodes[number];
    double rounding = node->draws_offset ? 1 : 0.5;
    const size_t children[] = {node->left, node->right};
    for (size_t i = 0; i < 2; i++) {
        double share = (double)mixer->nodes[children[i]].weight / (double)node->weight;
        if (!keeps_bound(mixer, children[i], drift * share + rounding)) return false;
    }
    return true;
}

void mixer_init(struct mixer *mixer, const uint64_t *weights, size_t part_count, uint64_t key) {
    assert(part_count > 0 && part_count <= MIXER_PART_LIMIT);
    mixer->part_count = part_count;
    build_tree(mixer, weights, key);
    for (size_t node = mixer->root; node >= part_count; node--) {
        mixer->nodes[node].draws_offset = true;
        mixer->nodes[node].draws_offset = keeps_bound(mixer, mixer->root, 0);
    }
    assert(keeps_bound(mixer, mixer->root, 0));
}

struct division {
    uint64_t left; /* how many of the rows went left */
    bool next_goes_left;
};

/* The quotient must fit 64 bits. Most weights are small, and spare the slow division. */
static inline uint64_t divide(__uint128_t value, uint64_t divisor) {
    return value >> 64 ? (uint64_t)(value / divisor) : (uint64_t)value / divisor;
}

/* The offsets after so many of a node's rows, and after one more. They differ by no more than the
 * weight of its left side. */
static inline void find_offsets(const struct mixer_node *node, uint64_t rows, uint64_t offsets[2]) {
    offsets[0] = node->weight / 2;
    offsets[1] = node->weight / 2;
    if (!node->draws_offset) return;
    uint64_t draw = rows / node->draw_rows;
    uint64_t further = rows % node->draw_rows;
    __uint128_t from = draw_below_wide(node->draw_key, draw, node->weight);
    __uint128_t to = draw_below_wide(node->draw_key, draw + 1, node->weight);
    for (uint64_t i = 0; i < 2; i++)
        offsets[i] =
            divide(from * (node->draw_rows - further - i) + to * (further + i), node->draw_rows);
}

/* Of a node's first so many rows. */
static inline struct division divide_rows(const struct mixer *mixer, const struct mixer_node *node,
                                          uint64_t rows) {
    uint64_t left_weight = mixer->nodes[node->left].weight;
    uint64_t offsets[2];
    find_offsets(node, rows, offsets);
    __uint128_t scaled = (__uint128_t)rows * left_weight + offsets[0];
    uint64_t left = divide(scaled, node->weight);
    uint64_t remainder = (uint64_t)scaled - left * node->weight;
    assert(left_weight + offsets[1] >= offsets[0]);
    return (struct division){left,
                             remainder + left_weight + offsets[1] - offsets[0] >= node->weight};
}

struct mixed_row mixer_locate(const struct mixer *mixer, uint64_t row) {
    size_t number = mixer->root;
    uint64_t earlier = row;
    while (number >= mixer->part_count) {
        const struct mixer_node *node = &mixer->nodes[number];
        struct division division = divide_rows(mixer, node, earlier);
        number = division.next_goes_left ? node->left : node->right;
        earlier = division.next_goes_left ? division.left : earlier - division.left;
    }
    return (struct mixed_row){number, earlier};
}

static void add_counts_below(const struct mixer *mixer, size_t number, uint64_t rows,
                             uint64_t *counts) {
    if (number < mixer->part_count) {
        counts[number] += rows;
        return;
    }
    const struct mixer_node *node = &mixer->nodes[number];
    uint64_t left = divide_rows(mixer, node, rows).left;
    add_counts_below(mixer, node->left, left, counts);
    add_counts_below(mixer, node->right, rows - left, counts);
}

void mixer_add_counts(const struct mixer *mixer, uint64_t rows, uint64_t *counts) {
    add_counts_below(mixer, mixer->root, rows, counts);
}
