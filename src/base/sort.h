/* sort: stable sorts by integer keys, which take linear time. There is no global state. */
#pragma once
#include <stdint.h>

#include "base/array.h"

struct keyed {
    uint64_t key, value;
};

/* Grows buffer to hold count records and the scratch space that sort_keyed needs behind them.
 * Returns the first record, or NULL with err filled if out of memory. */
struct keyed *sort_room(struct array *buffer, size_t count, struct error *err);

/* Sorts records[0..count) by key, using records[count..2 * count) as scratch space. */
void sort_keyed(struct keyed *records, size_t count);

/* The indexes of some items, ordered by group. Those of group g are places[starts[g]] up to, but
 * not including, places[starts[g + 1]], and are ascending. */
struct groups {
    uint32_t *places; /* [number of items] */
    uint32_t *starts; /* [number of groups + 1] */
};

/* Groups the items 0 to count - 1. The group of item i is keys[i * stride], which must be below
 * group_count. Call groups_free after success or failure. */
int sort_groups(struct groups *groups, const uint32_t *keys, size_t stride, uint32_t count,
                size_t group_count, struct error *err);
void groups_free(struct groups *groups);
