/* documents: turns a block of rows into documents of marked tokens (see token_corpus.h). Each of
 * the indexer's threads does so with a struct of its own. */
#pragma once
#include "kinds/tokens/content.h"
#include "kinds/tokens/vocabulary.h"

/* What all threads read, and none changes. */
struct document_rules {
    const struct index_job *job;
    struct content content;
    struct token_vocabulary vocabulary;
};

/* All zeros has no documents. */
struct documents {
    struct array tokens; /* uint32_t */
    /* size_t: the places among the tokens where a document starts. Any tokens before the first
     * place go on from the block before. */
    struct array starts;
    size_t empty_count; /* of rows without tokens, which are left out */

    struct encoded encoded[2]; /* scratch: for each column of text */
};

/* Replaces the documents by those of a block. It is for a sink's prepare. */
int documents_of_block(struct documents *documents, const struct document_rules *rules,
                       const struct source_block *block, struct error *err);
void documents_free(struct documents *documents);
