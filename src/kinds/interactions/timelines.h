/* timelines: each user's distinct items in order of time, divided among the splits. */
#pragma once
#include "kinds/interactions/events.h"

struct timeline {
    uint64_t start;              /* in timelines.entries */
    uint32_t sizes[SPLIT_COUNT]; /* its items are train's, then valid's, then test's */
    uint32_t overlap;            /* rows of split files that repeat one of its training pairs */
};

struct timelines {
    struct timeline *users; /* by the numbers in events */
    /* In the low half an item, by its number in events. In the high half its rank: its place in
     * time among the user's, which only split files can make other than its place here. */
    uint64_t *entries;
};

/* Call timelines_free after success or failure. */
int timelines_build(struct timelines *timelines, const struct events *events,
                    const struct interactions_cut *cut, size_t threads, struct error *err);
void timelines_free(struct timelines *timelines);

static inline uint64_t timeline_size(const struct timeline *timeline) {
    return (uint64_t)timeline->sizes[SPLIT_TRAIN] + timeline->sizes[SPLIT_VALID] +
           timeline->sizes[SPLIT_TEST];
}
