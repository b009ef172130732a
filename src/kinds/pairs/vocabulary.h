/* vocabulary: which words have ids. They are counted in train. */
#pragma once
#include "kinds/pairs/corpus.h"

extern const char *const vocabulary_reserved[TOKEN_RESERVED + 1]; /* NULL-terminated */

/* Fills an empty table with the words after the reserved ones, in order of id. */
int vocabulary_count(struct strtab *vocabulary, const struct corpus *corpus,
                     const struct pairs_settings *settings, struct error *err);

/* Replaces the corpus's tokens by their ids. */
int vocabulary_apply(const struct strtab *vocabulary, struct corpus *corpus, struct error *err);
