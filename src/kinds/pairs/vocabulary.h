/* vocabulary: which tokens have ids. They are a pretrained tokenizer's, or the words of a saved
 * vocabulary, or words that are counted in train. */
#pragma once
#include "kinds/pairs/corpus.h"

struct vocabulary {
    const struct subwords_vocabulary *pretrained; /* NULL for words */
    struct strtab words;           /* those after the reserved ones, in order of id */
    int64_t unknown_id;            /* or NO_TOKEN */
    struct span leading, trailing; /* the bytes of the ids that go around each text */
};

/* Starts a zeroed vocabulary, before any text is read. Call vocabulary_free after success or
 * failure. */
int vocabulary_open(struct vocabulary *vocabulary, const struct index_job *job, struct error *err);

/* For a corpus whose items have their splits. Afterwards its tokens are ids. */
int vocabulary_apply(struct vocabulary *vocabulary, struct corpus *corpus,
                     const struct index_job *job, struct error *err);

/* Writes the lookup "token" and a tokenizer's special tokens, and describes them in the info. */
int vocabulary_write(const struct vocabulary *vocabulary, const struct index_job *job,
                     struct error *err);

void vocabulary_free(struct vocabulary *vocabulary);
