/* row_table: which documents each sample has, for the packings that cannot work it out.
 *
 * Under "whole", the first samples are the full rows that long documents are split into. Each later
 * one is a bin of documents, or of what those rows have left of them. Under "none", samples are in
 * the order of the documents, and the table lists only the long ones. */
#pragma once
#include "kinds/tokens/tokens.h"

/* A document of more than sequence_length tokens. */
struct long_document {
    uint64_t document;
    uint64_t first_row;
    uint64_t rows; /* that it has to itself; 0 if it is dropped */
};

/* It is one block of memory. */
struct row_table {
    uint64_t rows;
    const struct long_document *long_documents;
    uint64_t long_count;
    uint64_t first_bin_row;
    const uint32_t *bin_starts; /* where each bin's documents start, and one more for the end */
    const uint32_t *bin_documents;
};

/* Sets the table of a plan whose options and arrays are in place, if its packing needs one. Streams
 * share it. Sets the number of samples in any case. */
int row_table_get(struct kind_plan *plan, struct error *err);

/* How many of a document's tokens go into a bin. They are its last under overflow="split". */
static inline uint64_t length_in_bin(const struct tokens_plan *plan, uint64_t document) {
    uint64_t length = document_length(plan, document);
    uint64_t width = (uint64_t)plan->sequence_length;
    if (length <= width) return length;
    if (plan->overflow == OVERFLOW_SPLIT) return length % width;
    return plan->overflow == OVERFLOW_TRUNCATE ? width : 0;
}
