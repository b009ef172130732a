/* histories: each user's distinct items in order of time, divided among the splits. */
#pragma once
#include "kinds/interactions/events.h"

struct history {
    uint64_t start;              /* in histories.entries */
    uint32_t sizes[SPLIT_COUNT]; /* its items are train's, then valid's, then test's */
    uint32_t overlap;            /* rows of split files that repeat one of its training pairs */
};

struct histories {
    struct history *users; /* by the numbers in events */
    uint64_t *entries;     /* items, by the numbers in events */
};

/* Call histories_free after success or failure. */
int histories_build(struct histories *histories, const struct events *events,
                    const struct interactions_cut *cut, size_t threads, struct error *err);
void histories_free(struct histories *histories);

static inline uint64_t history_size(const struct history *history) {
    return (uint64_t)history->sizes[SPLIT_TRAIN] + history->sizes[SPLIT_VALID] +
           history->sizes[SPLIT_TEST];
}
