/* pairs: texts that are paired by category. This header is shared by the files of this kind.
 *
 * A text is an item. Items are numbered one split after another, each in file order. For each split
 * the index has:
 *   <split>.tokens      uint32_t: the token ids of one item after another
 *   <split>.starts      uint64_t: where each item's tokens start, and one more entry for the end
 *
 * For each split but infer, it also has:
 *   <split>.categories  uint32_t: each item's category
 *   <split>.members     uint32_t: the items, sorted by category
 *   <split>.groups      struct pairs_group: the categories that can be paired */
#pragma once
#include "kinds/kind.h"

enum { TOKEN_PAD, TOKEN_UNKNOWN, TOKEN_RESERVED = 4 };

enum pairs_tokenizer { TOKENIZER_TREEBANK, TOKENIZER_WHITESPACE };

struct pairs_settings {
    const json_t *text, *labels, *vocab_path;
    const char *category, *id;
    int64_t tokenizer, max_words, min_count, split_seed;
    int64_t fractions[SPLIT_COUNT]; /* valid_fraction and test_fraction */
    bool lowercase;
};

/* A category with two or more items, as a range of the split's members. */
struct pairs_group {
    uint32_t first, size;
};

enum pairs_shape { SHAPE_PAIRS, SHAPE_ITEMS };
enum pairs_pad { PAD_MAX_LENGTH, PAD_LONGEST };
enum pairs_unknown { UNKNOWN_UNK, UNKNOWN_DROP };

/* A row of pairs has two texts. A row of items has only the left one. */
enum pairs_side { SIDE_LEFT, SIDE_RIGHT, PAIRS_SIDES };

struct pairs_plan {
    /* The stream's options. */
    int64_t shape, pairs, positive_share, max_length, pad, unknown;

    /* The index of each column that the stream has. */
    struct {
        size_t tokens[PAIRS_SIDES], length[PAIRS_SIDES], item[PAIRS_SIDES];
        size_t label, category;
    } columns;

    uint64_t samples;
    uint64_t positives;  /* how many of the samples pair two items of one category */
    uint32_t first_item; /* the dataset's number for the split's first item */

    /* The arrays of the stream's split. */
    const uint32_t *tokens, *categories, *members;
    const uint64_t *starts;
    const struct pairs_group *groups;
    uint32_t group_count;
};

int pairs_index(const struct index_job *job, struct error *err);
int pairs_plan(struct kind_plan *plan, struct error *err);
void pairs_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                       int64_t *lengths);
void pairs_fill(const void *context, const struct row_block *rows);
