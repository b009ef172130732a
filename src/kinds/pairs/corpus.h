/* corpus: the distinct texts of a pairs dataset, tokenized, in file order. Words, categories and
 * names are numbered by first appearance. categorized.h and ready/ each fill one. */
#pragma once
#include "kinds/pairs/text_block.h"

struct item {
    uint64_t start; /* in corpus.tokens */
    uint64_t hash;  /* of split_seed and the text */
    uint32_t length, category, name;
    uint8_t split;     /* that of its files, unless holdout has moved it */
    bool repeats_text; /* an item of train has the same text, as only ready pairs allow */
};

struct corpus {
    struct numbering words, categories;
    struct strtab names;
    struct array tokens; /* uint32_t */
    struct item *items;
    uint32_t count;
    struct array item_room; /* the memory behind items */
    struct source_totals totals;
    uint64_t empty; /* rows that are left out, as a text of theirs has no token */
};

/* Appends an item, which may move the others. */
int corpus_add_item(struct corpus *corpus, struct item item, struct error *err);

/* The same for an item whose tokens are not yet in the corpus. It gets them and its hash from text.
 */
int corpus_add_text(struct corpus *corpus, struct item item, struct tokenized_text text,
                    struct error *err);

void corpus_free(struct corpus *corpus);

static inline const uint32_t *corpus_tokens(const struct corpus *corpus, const struct item *item) {
    return (const uint32_t *)corpus->tokens.data + item->start;
}

/* A request for columns of running text. example is as for kind_request. */
struct source_request corpus_request(const struct index_job *job,
                                     const struct source_column *columns, size_t count,
                                     const char *example);

/* The column that the key 'id' names. If it is also a text it may be empty, and its row is then
 * left out rather than bad. */
struct source_column corpus_id_column(const struct pairs_settings *settings, bool is_text);

/* Names the rows of a split's files by their id, or else by their number, which counts bad rows. */
struct row_namer {
    size_t id_column;   /* or NO_COLUMN */
    uint64_t first_row; /* the number of the block's first row; set it to 0 for each split */
    size_t skipped;     /* the block's bad rows so far */
    char digits[24];
};

/* Take a block's rows in ascending order. The name lasts until the next call. */
struct span row_namer_name(struct row_namer *namer, const struct source_block *block, size_t row);
void row_namer_end_block(struct row_namer *namer, const struct source_block *block);
