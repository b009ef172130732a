/* pairs: pairs of texts. They are drawn by category, or come ready, as the rows of the files. This
 * header is shared by the files of this kind.
 *
 * A text is an item. Items are numbered one split after another, each in file order. For each split
 * the index has:
 *   <split>.tokens      uint32_t: the token ids of one item after another
 *   <split>.starts      uint64_t: where each item's tokens start, and one more entry for the end
 *
 * For each split but infer, it also has:
 *   <split>.categories  uint32_t: each item's category
 *   <split>.members     uint32_t: the items that can be a right side, sorted by category
 *   <split>.groups      struct pairs_group: the categories that can be paired
 *
 * Ready pairs add:
 *   ready.form          struct ready_form
 *   <split>.rows        struct pairs_row
 *   <split>.lists       uint32_t: each row's right items and then its negatives
 *   <split>.is_left     bool: for each item, whether it is the left of some row
 *
 * A pretrained tokenizer adds:
 *   subwords.specials   struct special_tokens */
#pragma once
#include "kinds/kind.h"

/* The ids that a vocabulary of words starts with. */
enum { TOKEN_PAD, TOKEN_UNKNOWN, TOKEN_RESERVED = 4 };

enum pairs_tokenizer { TOKENIZER_TREEBANK, TOKENIZER_WHITESPACE, TOKENIZER_PRETRAINED };

/* The number of words in a vocabulary, unless the key 'max_words' is given. */
enum { DEFAULT_MAX_WORDS = 50000 };

struct pairs_settings {
    const json_t *text, *negative, *labels, *vocab_path;
    const char *category, *left, *right, *label, *id, *tokenizer;
    int64_t max_words, min_count, split_seed;
    int64_t fractions[SPLIT_COUNT]; /* valid_fraction and test_fraction */
    bool lowercase;
};

enum pairs_tokenizer pairs_tokenizer_of(const struct pairs_settings *settings);

/* A category as a range of the split's members. Where pairs are drawn by category, only those with
 * two or more items have one. */
struct pairs_group {
    uint32_t first, size;
};

/* The category of a text that ready pairs have only as a negative. Batches show it as -1. */
#define NO_CATEGORY UINT32_MAX

struct ready_form {
    bool has_labels, has_negatives;
};

/* One ready pair. Its items are numbered within the split. */
struct pairs_row {
    uint64_t first; /* in the split's lists */
    uint32_t left;
    uint32_t rights;    /* how many there are to draw from: at least 1 */
    uint32_t negatives; /* the same, but there may be none */
    float label;
};

/* An item's tokens include those that a pretrained tokenizer puts around a text. */
struct special_tokens {
    uint32_t pad_id;
    uint32_t leading, trailing; /* how many */
};

enum pairs_shape { SHAPE_PAIRS, SHAPE_ITEMS, SHAPE_CONTRASTIVE };
enum pairs_pad { PAD_MAX_LENGTH, PAD_LONGEST };
enum pairs_unknown { UNKNOWN_UNK, UNKNOWN_DROP };

enum { NEGATIVE_LIMIT = 1024 }; /* in a row of a batch */

/* A row of items has only the left side. A row has one text on each of the first two sides, and may
 * have several on the third. */
enum pairs_side { SIDE_LEFT, SIDE_RIGHT, SIDE_NEGATIVE, PAIRS_SIDES };

#define NO_COLUMN SIZE_MAX

/* The index of each column that describes the texts of one side, or NO_COLUMN. */
struct side_columns {
    size_t tokens, length, mask, item, category;
};

struct pairs_plan {
    /* The stream's options. */
    int64_t shape, pairs, positive_share, negatives, max_length, pad, unknown;
    bool masks;

    /* The index of each column, or NO_COLUMN. */
    struct {
        struct side_columns sides[PAIRS_SIDES];
        size_t label, row, is_left;
    } columns;

    uint64_t samples;
    uint64_t positives;     /* how many of the samples pair two items of one category */
    uint32_t first_item;    /* the dataset's number for the split's first item */
    uint32_t first_row;     /* the same for ready pairs */
    uint32_t row_negatives; /* in each row of a batch: the option, or the one of a triplet */
    struct special_tokens specials;

    /* The arrays of the stream's split. */
    const uint32_t *tokens, *categories, *members;
    const uint64_t *starts;
    const struct pairs_group *groups;
    uint32_t item_count, member_count, group_count;

    /* These are NULL unless the pairs are ready. */
    const struct ready_form *form;
    const struct pairs_row *rows;
    const uint32_t *lists;
    const bool *is_left;
};

int pairs_index(const struct index_job *job, struct error *err);
int pairs_verify(const store_t *store, const json_t *info, size_t threads, struct error *err);
int pairs_plan(struct kind_plan *plan, struct error *err);
void pairs_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                       int64_t *lengths);
void pairs_fill(const void *context, const struct row_block *rows);
kind_locate_fn pairs_locate;
