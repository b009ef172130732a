/* token_corpus: the documents of a tokens dataset in file order, while it is being indexed. The
 * tokens wait in a scratch file, since their width and their splits are known only at the end. So
 * memory grows only with the number of documents. Not thread-safe. */
#pragma once
#include "base/spool.h"
#include "kinds/tokens/tokens.h"

/* A marked token is its id, plus this bit unless it is a target. */
#define NOT_TARGET (UINT32_C(1) << 31)

struct token_corpus {
    uint64_t document_count, token_count;
    struct array starts; /* uint64_t for each document, and one more for the end of the last */
    struct array splits; /* uint8_t for each document */
    uint32_t highest_id;
    bool has_marks; /* some token is no target */

    /* The tokens so far: narrow_count of 16 bits, then marked ones, and last those in waiting. */
    struct spool spool;
    uint64_t narrow_count;
    struct array waiting;
    struct array buffer; /* for tokens on their way to or from the spool */

    enum split split;               /* of the files that are being read */
    int64_t fractions[SPLIT_COUNT]; /* of the training documents that go to each other split */
    hasher_t *hasher;               /* of the open document; NULL if nothing is held out */
};

/* Call token_corpus_free after success or failure. */
int token_corpus_init(struct token_corpus *corpus, const struct index_job *job, struct error *err);
void token_corpus_free(struct token_corpus *corpus);

/* Adds marked tokens to the open document. */
int token_corpus_append(struct token_corpus *corpus, const uint32_t *tokens, size_t count,
                        struct error *err);

/* Ends the open document, unless it has no tokens. */
int token_corpus_end_document(struct token_corpus *corpus, struct error *err);

/* Call this once after the last document. highest_id and has_marks are right only then. */
int token_corpus_finish(struct token_corpus *corpus, struct error *err);

/* Replaces the content of out by count marked tokens, from the one with the number first on. */
int token_corpus_read(struct token_corpus *corpus, uint64_t first, size_t count, struct array *out,
                      struct error *err);

/* Gives back the disk space of the tokens before the one with this number. */
void token_corpus_forget(struct token_corpus *corpus, uint64_t end);

static inline uint64_t token_corpus_start(const struct token_corpus *corpus, uint64_t document) {
    return ((const uint64_t *)corpus->starts.data)[document];
}

static inline enum split token_corpus_split(const struct token_corpus *corpus, uint64_t document) {
    return ((const uint8_t *)corpus->splits.data)[document];
}

/* Writes count marked tokens, whose ids are below 2^16, as those ids. */
static inline void narrow_tokens(uint16_t *restrict out, const uint32_t *restrict tokens,
                                 size_t count) {
    for (size_t i = 0; i < count; i++) out[i] = (uint16_t)tokens[i];
}
