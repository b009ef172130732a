#include "kinds/tokens/pieces.h"

#include <assert.h>

#include "kinds/tokens/row_table.h"

static uint64_t document_with_token(const struct tokens_plan *plan, uint64_t token) {
    uint64_t low = plan->directory[token / DIRECTORY_STEP];
    uint64_t high = plan->directory[token / DIRECTORY_STEP + 1];
    while (low < high) {
        uint64_t middle = low + (high - low + 1) / 2;
        if (plan->starts[middle] <= token)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* The last long document whose rows start at or before this one, or NULL. */
static const struct long_document *long_document_before(const struct row_table *table,
                                                        uint64_t row) {
    uint64_t low = 0;
    uint64_t high = table ? table->long_count : 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (table->long_documents[middle].first_row <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &table->long_documents[low - 1] : NULL;
}

/* For a row that has a piece of one document, and nothing else. *skipped gets the number of the
 * document's tokens that are in earlier rows. */
static uint64_t document_of_row(const struct tokens_plan *plan, uint64_t row, uint64_t *skipped) {
    const struct long_document *before = long_document_before(plan->table, row);
    uint64_t document = row;
    *skipped = 0;
    if (before) {
        uint64_t further = row - before->first_row;
        bool is_its_own = further < before->rows;
        document = is_its_own ? before->document : before->document + 1 + further - before->rows;
        *skipped = is_its_own ? further * (uint64_t)plan->sequence_length : 0;
    }
    assert(document < plan->document_count);
    return document;
}

static struct pieces single_piece_of(const struct tokens_plan *plan, uint64_t row) {
    uint64_t width = (uint64_t)plan->sequence_length;
    uint64_t skipped;
    uint64_t document = document_of_row(plan, row, &skipped);
    uint64_t first = plan->starts[document] + skipped;
    uint64_t end = MIN(first + width, plan->starts[document + 1]);
    return (struct pieces){.plan = plan, .document = document, .next = first, .end = end};
}

struct pieces pieces_of(const struct tokens_plan *plan, uint64_t sample) {
    const struct row_table *table = plan->table;
    if (plan->packing == PACKING_CONCAT) {
        struct piece window = window_of(plan, sample);
        return (struct pieces){.plan = plan,
                               .document = document_with_token(plan, window.first),
                               .next = window.first,
                               .end = window.first + window.length};
    }
    if (!table || sample < table->first_bin_row) return single_piece_of(plan, sample);
    const uint32_t *start = &table->bin_starts[sample - table->first_bin_row];
    struct pieces pieces = {.plan = plan,
                            .bin_next = table->bin_documents + start[0],
                            .bin_end = table->bin_documents + start[1]};
    for (const uint32_t *document = pieces.bin_next; document < pieces.bin_end; document++)
        __builtin_prefetch(&plan->starts[*document]);
    return pieces;
}

void pieces_locate_starts(const struct tokens_plan *plan, uint64_t sample, struct pages *pages) {
    if (plan->packing == PACKING_CONCAT) {
        struct piece window = window_of(plan, sample);
        uint64_t first = plan->directory[window.first / DIRECTORY_STEP];
        uint64_t last = plan->directory[(window.first + window.length - 1) / DIRECTORY_STEP + 1];
        PAGES_WANT(pages, plan->starts, first, last - first + 2);
    } else if (!plan->table || sample < plan->table->first_bin_row) {
        uint64_t skipped;
        PAGES_WANT(pages, plan->starts, document_of_row(plan, sample, &skipped), 2);
    } else {
        struct pieces bin = pieces_of(plan, sample);
        for (const uint32_t *document = bin.bin_next; document < bin.bin_end; document++)
            PAGES_WANT(pages, plan->starts, *document, 2);
    }
}

static struct piece piece_in_bin(const struct tokens_plan *plan, uint64_t document) {
    uint64_t length = length_in_bin(plan, document);
    bool is_the_end = plan->overflow == OVERFLOW_SPLIT;
    uint64_t first = is_the_end ? plan->starts[document + 1] - length : plan->starts[document];
    return (struct piece){.document = document, .first = first, .length = length};
}

bool pieces_next(struct pieces *pieces, struct piece *piece) {
    const struct tokens_plan *plan = pieces->plan;
    if (pieces->bin_next != pieces->bin_end) {
        *piece = piece_in_bin(plan, *pieces->bin_next++);
        if (pieces->bin_next != pieces->bin_end)
            __builtin_prefetch((const char *)plan->tokens +
                               plan->starts[*pieces->bin_next] * plan->token_size);
        return true;
    }
    if (pieces->next == pieces->end) return false;
    uint64_t document_end = plan->starts[pieces->document + 1];
    uint64_t end = MIN(pieces->end, document_end);
    *piece = (struct piece){.document = pieces->document,
                            .first = pieces->next,
                            .length = end - pieces->next,
                            .goes_on = end < document_end && plan->overflow == OVERFLOW_SPLIT};
    pieces->document++;
    pieces->next = end;
    return true;
}
