/* interleave: spreads a part of an epoch's samples evenly among the rest. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Whether a sample below total is of the part. *rank is its number among those of its sort. */
static inline bool interleave(uint64_t sample, uint64_t part, uint64_t total, uint64_t *rank) {
    __uint128_t scaled = (__uint128_t)sample * part;
    uint64_t before = (uint64_t)(scaled / total);
    bool of_part = (uint64_t)scaled - before * total + part >= total;
    *rank = of_part ? before : sample - before;
    return of_part;
}
