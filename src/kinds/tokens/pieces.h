/* pieces: goes through the pieces of documents that one sample is made of, in their order. */
#pragma once
#include "kinds/tokens/tokens.h"

struct piece {
    uint64_t document;
    uint64_t first; /* the number of its first token in the split */
    uint64_t length;
    bool goes_on; /* the token after its last is of the same document, and in another row */
};

struct pieces {
    const struct tokens_plan *plan;
    /* A row that is not a bin is one run of tokens, of which [next, end) are left. */
    uint64_t document, next, end;
    const uint32_t *bin_next, *bin_end; /* the documents that are left of a bin */
};

struct pieces pieces_of(const struct tokens_plan *plan, uint64_t sample);

/* Names the starts of the documents that a sample's pieces need. Under packing="concat", it reads
 * the directory for that. */
void pieces_locate_starts(const struct tokens_plan *plan, uint64_t sample, struct pages *pages);

/* False after the last. */
bool pieces_next(struct pieces *pieces, struct piece *piece);

/* A sample of packing="concat" as one piece, for a caller that has no use for its documents. */
static inline struct piece window_of(const struct tokens_plan *plan, uint64_t sample) {
    uint64_t first = sample * (uint64_t)plan->sequence_length;
    return (struct piece){
        .first = first, .length = MIN(plan->token_count - first, (uint64_t)plan->sequence_length)};
}
