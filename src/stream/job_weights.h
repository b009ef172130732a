/* job_weights: compares the mixtures of two ranks of a job, by the states at which they opened. A
 * state may come from a client, so any of its fields may be wrong or missing. */
#pragma once
#include <jansson.h>
#include <stdbool.h>

/* Whether the two are meant to be one mixture, as opposed to two that the job uses side by side. */
bool job_weights_share_a_part(const json_t *first, const json_t *second);

/* NULL if the two can give the same row at every position. Otherwise what is wrong, and the remedy.
 * Ranks change their weights, and load their states, one after another. So one may be behind. */
const char *job_weights_compare(const json_t *joining, const json_t *open);
