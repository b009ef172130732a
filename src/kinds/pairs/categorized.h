/* categorized: reads files of texts with categories, from which pairs are later drawn. */
#pragma once
#include "kinds/pairs/corpus.h"

/* The rows that are left out because they repeat a text. */
struct repeated_rows {
    uint64_t repeats;   /* of a text in the same split's files */
    uint64_t overlap;   /* of a text in an earlier split's files */
    uint64_t conflicts; /* those of both that give the text another category */
};

/* Fills a zeroed corpus and zeroed counts. Call corpus_free after success or failure. */
int categorized_read(struct corpus *corpus, struct repeated_rows *repeated,
                     const struct index_job *job, struct error *err);
