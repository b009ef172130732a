/* describe: the info of a mixture. Loop thread only. */
#pragma once
#include "batch/mixture/mixture.h"
#include "batch/version.h"

/* It has what the infos of all parts have in common, the mixture's fingerprint, "parts" and
 * "warnings". sizes has each part's samples, and samples is the number in an epoch of the mixture.
 * NULL if out of memory. */
json_t *describe_mixture(const struct mixture *mixture, struct version *const *versions,
                         const uint64_t *sizes, uint64_t samples);

/* The same without a stream's options. It goes by the train split's sizes in the parts' infos. */
json_t *describe_mixture_roughly(const struct mixture *mixture, struct version *const *versions);
