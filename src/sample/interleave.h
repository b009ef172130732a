/* interleave: spreads a part of an epoch's samples evenly among the rest, so that any range of
 * sample numbers has the two sorts in nearly the same proportion. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Of total samples, part are in the part. Returns whether this sample is one of them, and sets
 * *rank to its index within the part if so, and within the rest if not.
 *
 * The first n samples hold floor(n * part / total) of the part, so a sample is in the part exactly
 * when that number goes up from n = sample to n = sample + 1. */
static inline bool interleave(uint64_t sample, uint64_t part, uint64_t total, uint64_t *rank) {
    __uint128_t scaled = (__uint128_t)sample * part;
    uint64_t earlier_in_part = (uint64_t)(scaled / total);
    uint64_t remainder = (uint64_t)scaled - earlier_in_part * total;
    bool in_part = remainder + part >= total;
    *rank = in_part ? earlier_in_part : sample - earlier_in_part;
    return in_part;
}
