/* timelines: each user's events in order of time, divided among the splits. Unless repeats are
 * kept, a user has one event for each item. */
#pragma once
#include "kinds/interactions/indexing/events.h"

struct timeline {
    uint64_t start;              /* in timelines.entries */
    uint32_t sizes[SPLIT_INFER]; /* its items are train's, then valid's, then test's */
    uint32_t overlap;            /* rows of split files that repeat one of its training events */
};

struct timelines {
    struct timeline *users; /* by the user's number in events */
    /* One for each item of each user. Read it with the two functions below. While a user's timeline
     * is being built, its entries hold that user's row numbers instead, which saves memory. */
    uint64_t *entries;
    uint64_t *rows;   /* the row in events of each entry; NULL unless the events have values */
    uint64_t repeats; /* the rows of 'path' whose user has an earlier one with the same item */
};

/* The item's number in events. */
static inline uint32_t timeline_entry_item(uint64_t entry) {
    return (uint32_t)entry;
}

/* The entry's position in time among all of its user's. That is also its position in the timeline,
 * unless the splits overlap in time. */
static inline uint32_t timeline_entry_rank(uint64_t entry) {
    return (uint32_t)(entry >> 32);
}

/* Call timelines_free after success or failure. */
int timelines_build(struct timelines *timelines, const struct events *events,
                    const struct interactions_cut *cut, const struct index_job *job,
                    struct error *err);
void timelines_free(struct timelines *timelines);

static inline uint64_t timeline_size(const struct timeline *timeline) {
    return (uint64_t)timeline->sizes[SPLIT_TRAIN] + timeline->sizes[SPLIT_VALID] +
           timeline->sizes[SPLIT_TEST];
}
