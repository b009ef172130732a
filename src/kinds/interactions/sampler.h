/* sampler: which items a stream's negatives come from, and the drawing of them for training. */
#pragma once
#include "kinds/interactions/interactions.h"

/* Applies the options sampler, alpha and candidates to a stream whose sets are open. */
int sampler_plan(struct kind_plan *plan, struct interactions_plan *stream, struct error *err);

/* For training: whether the user has every item that can be drawn. */
static inline bool sampler_is_saturated(const struct interactions_plan *plan, uint32_t user) {
    return plan->saturated_count && pairset_row_size(plan->sets, user) == plan->drawable;
}

/* For training: whether the user's negatives are logged ones. */
static inline bool sampler_draws_logged(const struct interactions_plan *plan, uint32_t user) {
    return plan->sampler == SAMPLER_LOGGED && pairset_row_size(&plan->logged, user) > 0;
}

/* Draws a training negative for each of up to SAMPLE_BLOCK numbers. No user may be saturated. */
void sampler_draw(const struct interactions_plan *plan, uint64_t key, const uint32_t *users,
                  const uint64_t *numbers, size_t count, uint32_t *items);

/* Fills the column negative_logged, if the stream has it, for rows that have these users. */
void sampler_fill_logged(const struct interactions_plan *plan, const struct row_block *rows,
                         const uint32_t *users);
