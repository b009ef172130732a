/* request: says which batch of a plan to write. */
#pragma once
#include <stdatomic.h>

#include "sample/order.h"

struct batch_request {
    uint64_t epoch;
    struct order order; /* its positions and, unless it is of a mixture, its samples */
    uint64_t draw_key;
    size_t attribute; /* the index of its value in the plan's attribute */
    /* For a mixture: a count for each part, to which filling adds the rows that it takes from it.
     */
    atomic_uint_fast64_t *part_rows;
};
