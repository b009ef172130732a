/* sort: stable sorts that take linear time. */
#pragma once
#include <stdint.h>

#include "base/array.h"

struct keyed {
    uint64_t key, value;
};

/* Room for count records and as many again, which sort_keyed needs. NULL if out of memory. */
struct keyed *sort_room(struct array *room, size_t count, struct error *err);

/* Sorts records[0..count) by key, using records[count..2 * count) as scratch. */
void sort_keyed(struct keyed *records, size_t count);

/* The places 0 to count - 1, ordered by their group, which for place i is keys[i * stride]. */
struct groups {
    uint32_t *places;
    uint32_t *starts; /* in places: [number of groups + 1] */
};

/* Call groups_free after success or failure. */
int sort_groups(struct groups *groups, const uint32_t *keys, size_t stride, uint32_t count,
                size_t group_count, struct error *err);
void groups_free(struct groups *groups);
