/* sort: a stable radix sort of key-value records, linear in their number. */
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
