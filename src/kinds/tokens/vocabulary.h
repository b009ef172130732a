/* vocabulary: what the config and the tokenizer say about a tokens dataset's ids. */
#pragma once
#include "kinds/tokens/tokens.h"

struct token_vocabulary {
    const struct subwords_vocabulary *tokenizer; /* NULL without one */
    int64_t size;                                /* 0 if only the data can say */
    int64_t eos_id, bos_id;                      /* or NO_TOKEN */
};

int token_vocabulary_init(struct token_vocabulary *vocabulary, const struct index_job *job,
                          struct error *err);

/* Fails with -EINVAL unless all of these ready ids are in the vocabulary. */
int token_vocabulary_check(const struct token_vocabulary *vocabulary, const int32_t *ids,
                           size_t count, struct error *err);

/* Writes the facts and the lookup, and adds to the info. highest_id is that of the data. */
int token_vocabulary_write(const struct token_vocabulary *vocabulary, const struct index_job *job,
                           enum tokens_content content, uint32_t highest_id, struct error *err);
