/* corpus: the distinct texts of a pairs dataset, tokenized, in file order. Words, categories and
 * names are numbered by first appearance. */
#pragma once
#include "kinds/common/numbering.h"
#include "kinds/pairs/pairs.h"

struct item {
    uint64_t start; /* in corpus.tokens */
    uint64_t hash;  /* of split_seed and the text */
    uint32_t length, category, name;
    enum split split; /* that of its files, unless holdout has moved it */
};

struct corpus {
    struct numbering words, categories;
    struct strtab names;
    struct array tokens; /* uint32_t */
    struct item *items;
    uint32_t count;
    struct array item_room; /* the memory behind items */
    struct source_totals totals;
    /* Rows that are left out: */
    uint64_t empty;     /* without a token */
    uint64_t repeats;   /* of a text in the same split's files */
    uint64_t overlap;   /* of a text in an earlier split's files */
    uint64_t conflicts; /* those of the last two that give the text another category */
};

/* Fills a zeroed corpus. Call corpus_free after success or failure. */
int corpus_read(struct corpus *corpus, const struct index_job *job, struct error *err);
void corpus_free(struct corpus *corpus);

static inline const uint32_t *corpus_tokens(const struct corpus *corpus, const struct item *item) {
    return (const uint32_t *)corpus->tokens.data + item->start;
}
