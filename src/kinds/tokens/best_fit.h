/* best_fit: packs items into bins by best fit, in decreasing order of length.
 *
 * Items of one length go in their own order. Each goes to the bin with the least room that holds
 * it, and among those to the one that last got an item; or else to a new bin. Saved states depend
 * on these rules. The time is linear in the number of items. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct bins {
    uint32_t count;
    uint32_t *starts; /* [count + 1]: where each bin's items start */
    uint32_t *items;  /* in the order in which they were put in each bin */
};

/* lengths has one for each item, which is at most capacity. An item of length 0 goes in no bin.
 * Returns false if out of memory. Call bins_free either way. */
bool best_fit_pack(struct bins *bins, const uint32_t *lengths, uint32_t count, uint32_t capacity);
void bins_free(struct bins *bins);
