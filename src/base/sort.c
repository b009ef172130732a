#include "base/sort.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* Up to this many records, an insertion sort is faster than a radix sort. */
enum { INSERTION_LIMIT = 40 };

struct keyed *sort_room(struct array *buffer, size_t count, struct error *err) {
    if (array_reserve(buffer, 2 * count * sizeof(struct keyed), err) < 0) return NULL;
    return buffer->data;
}

static void insertion_sort(struct keyed *records, size_t count) {
    for (size_t i = 1; i < count; i++) {
        struct keyed record = records[i];
        size_t j = i;
        for (; j && records[j - 1].key > record.key; j--) records[j] = records[j - 1];
        records[j] = record;
    }
}

/* A stable counting sort by the byte of the key that starts at bit shift. */
static void sort_by_byte(const struct keyed *from, struct keyed *to, size_t count, unsigned shift) {
    size_t next[256] = {0}; /* first each byte's count, then where its next record goes */
    for (size_t i = 0; i < count; i++) next[(from[i].key >> shift) & 255]++;
    size_t total = 0;
    for (size_t byte = 0; byte < 256; byte++) {
        size_t byte_count = next[byte];
        next[byte] = total;
        total += byte_count;
    }
    for (size_t i = 0; i < count; i++) {
        size_t byte = (from[i].key >> shift) & 255;
        to[next[byte]++] = from[i];
    }
}

/* A radix sort from the lowest byte up, which skips the bytes in which all keys agree. */
void sort_keyed(struct keyed *records, size_t count) {
    if (count <= INSERTION_LIMIT) {
        insertion_sort(records, count);
        return;
    }
    uint64_t varying_bits = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying_bits |= records[i].key ^ records[0].key;
        sorted &= records[i - 1].key <= records[i].key;
    }
    if (sorted) return;

    struct keyed *current = records;
    struct keyed *scratch = records + count;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!((varying_bits >> shift) & 255)) continue;
        sort_by_byte(current, scratch, count, shift);
        struct keyed *result = scratch;
        scratch = current;
        current = result;
    }
    if (current != records) memcpy(records, current, count * sizeof *records);
}

int sort_groups(struct groups *groups, const uint32_t *keys, size_t stride, uint32_t count,
                size_t group_count, struct error *err) {
    uint32_t *indexes = array_zeroed(count, sizeof *indexes);
    uint32_t *starts = array_zeroed(group_count + 1, sizeof *starts);
    *groups = (struct groups){.places = indexes, .starts = starts};
    if (!indexes || !starts) return error_memory(err);

    /* A counting sort. The running sums make starts[g] the end of group g; filling each group from
     * its end then moves starts[g] back to the group's start. */
    for (size_t i = 0; i < count; i++) starts[keys[i * stride]]++;
    assert(starts[group_count] == 0);
    for (size_t group = 0; group < group_count; group++) starts[group + 1] += starts[group];
    for (uint32_t i = count; i-- > 0;) {
        uint32_t group = keys[i * stride];
        indexes[--starts[group]] = i;
    }
    assert(starts[0] == 0 && starts[group_count] == count);
    return 0;
}

void groups_free(struct groups *groups) {
    free(groups->places);
    free(groups->starts);
    *groups = (struct groups){0};
}
