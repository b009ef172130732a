/* split_arrays: writes one split of a corpus as the arrays that tokens.h describes. */
#pragma once
#include "kinds/tokens/token_corpus.h"

struct split_counts {
    uint64_t documents, tokens, targets;
    uint64_t longest; /* the number of tokens in the longest document */
};

/* Writes nothing for a split without documents. Train must come last, as it uses the corpus up. */
int split_arrays_write(struct token_corpus *corpus, enum split split, store_writer_t *writer,
                       struct split_counts *counts, struct error *err);
