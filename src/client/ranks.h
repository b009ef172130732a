/* ranks: finds out which rank of how many a stream is, from its options and the environment.
 * It keeps no state. */
#pragma once
#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

/* Turns the user's options, an object of texts, into those for the daemon. It removes "shard". A
 * sharded stream gets a missing "rank" or "world_size" from RANK or WORLD_SIZE, and any other
 * stream loses both options. The rank "auto" counts as missing, and may also come from MPI or
 * Slurm.
 *
 * Sets *rank, to 0 if there is none or if it is one that the daemon will refuse. */
int ranks_resolve(json_t *options, size_t *rank, struct error *err);
