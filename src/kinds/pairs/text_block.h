/* text_block: the texts of one block of rows, on their way to token numbers. Each worker has one.
 *
 * While the block is prepared, clear it, write each text with any number of appends and an end, and
 * tokenize them. When it is committed, call text_block_commit and then text_block_get. */
#pragma once
#include "kinds/common/numbering.h"
#include "kinds/pairs/pairs.h"

/* Set the first three fields, and leave the others zero. */
struct text_block {
    const struct index_job *job;
    struct numbering *words; /* shared by all workers; unused with a pretrained tokenizer */
    size_t worker;

    struct array salted;    /* split_seed, and then the text in hand */
    struct array bytes;     /* of the finished texts */
    struct array entries;   /* struct text_entry for each of them */
    struct array spans;     /* the words, or the texts for a pretrained tokenizer */
    struct array numbers;   /* uint32_t: of the words */
    struct encoded encoded; /* by a pretrained tokenizer */
};

struct tokenized_text {
    struct digest digest;   /* of split_seed and the text */
    const uint32_t *tokens; /* numbers of words, or a pretrained tokenizer's ids */
    uint32_t length;
};

int text_block_clear(struct text_block *block, struct error *err);
int text_block_append(struct text_block *block, struct span part, struct error *err);
int text_block_end(struct text_block *block, struct error *err);
int text_block_tokenize(struct text_block *block, struct error *err);

/* Workers must call this one at a time, in file order. */
int text_block_commit(struct text_block *block, struct error *err);

/* The result is valid until the block is cleared. */
struct tokenized_text text_block_get(const struct text_block *block, size_t index);

void text_block_free(struct text_block *block);
