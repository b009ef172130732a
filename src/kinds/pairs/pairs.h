/* pairs: texts that are paired by category. Shared by the files of this kind.
 *
 * Items are numbered split after split, each in file order. For each split the index has
 * "<split>.tokens" (uint32_t ids), "<split>.starts" (uint64_t, in tokens, and one for the end) and,
 * but for infer, "<split>.categories" (uint32_t). "<split>.members" (uint32_t) lists its items by
 * category, and "<split>.groups" (struct pairs_group) the categories that can be paired. */
#pragma once
#include "kinds/kind.h"

enum { TOKEN_PAD, TOKEN_UNKNOWN, TOKEN_RESERVED = 4 };

enum pairs_tokenizer { TOKENIZER_TREEBANK, TOKENIZER_WHITESPACE };

struct pairs_settings {
    const json_t *text, *vocab_path;
    const char *category, *id;
    int64_t tokenizer, max_words, min_count, split_seed;
    int64_t fractions[SPLIT_COUNT]; /* valid_fraction and test_fraction */
    bool lowercase;
};

/* A run of two or more members. */
struct pairs_group {
    uint32_t first, size;
};

enum pairs_shape { SHAPE_PAIRS, SHAPE_ITEMS };
enum pairs_pad { PAD_MAX_LENGTH, PAD_LONGEST };
enum pairs_unknown { UNKNOWN_UNK, UNKNOWN_DROP };

struct pairs_plan {
    int64_t shape, pairs, positive_share, max_length, pad, unknown;

    uint32_t first_item, group_count;
    uint64_t samples, positives;
    const uint32_t *tokens, *categories, *members;
    const uint64_t *starts;
    const struct pairs_group *groups;
};

int pairs_index(const struct index_job *job, struct error *err);
int pairs_plan(struct kind_plan *plan, struct error *err);
void pairs_row_lengths(const void *plan, const struct row_block *rows, size_t length_id,
                       int64_t *sizes);
void pairs_fill(const void *plan, const struct row_block *rows);
