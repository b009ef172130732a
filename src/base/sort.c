#include "base/sort.h"

#include <stdlib.h>
#include <string.h>

enum { INSERTION_LIMIT = 40 };

struct keyed *sort_room(struct array *room, size_t count, struct error *err) {
    return array_reserve(room, 2 * count * sizeof(struct keyed), err) < 0 ? NULL : room->data;
}

static void insertion_sort(struct keyed *records, size_t count) {
    for (size_t i = 1; i < count; i++) {
        struct keyed record = records[i];
        size_t j = i;
        for (; j && records[j - 1].key > record.key; j--) records[j] = records[j - 1];
        records[j] = record;
    }
}

static void sort_by_byte(const struct keyed *from, struct keyed *to, size_t count, unsigned shift) {
    size_t starts[256] = {0};
    for (size_t i = 0; i < count; i++) starts[(from[i].key >> shift) & 255]++;
    for (size_t byte = 0, total = 0; byte < 256; byte++) {
        size_t here = starts[byte];
        starts[byte] = total;
        total += here;
    }
    for (size_t i = 0; i < count; i++) to[starts[(from[i].key >> shift) & 255]++] = from[i];
}

void sort_keyed(struct keyed *records, size_t count) {
    if (count <= INSERTION_LIMIT) {
        insertion_sort(records, count);
        return;
    }
    uint64_t varying = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= records[i].key ^ records[0].key;
        sorted &= records[i - 1].key <= records[i].key;
    }
    if (sorted) return;
    struct keyed *from = records, *to = records + count;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!((varying >> shift) & 255)) continue;
        sort_by_byte(from, to, count, shift);
        struct keyed *done = to;
        to = from;
        from = done;
    }
    if (from != records) memcpy(records, from, count * sizeof *records);
}

int sort_groups(struct groups *groups, const uint32_t *keys, size_t stride, uint32_t count,
                size_t group_count, struct error *err) {
    uint32_t *places = groups->places = array_zeroed(count, sizeof *places);
    uint32_t *starts = groups->starts = array_zeroed(group_count + 1, sizeof *starts);
    if (!places || !starts) return error_memory(err);
    for (size_t i = 0; i < count; i++) starts[keys[i * stride]]++;
    for (size_t group = 0; group < group_count; group++) starts[group + 1] += starts[group];
    for (uint32_t i = count; i--;) places[--starts[keys[i * stride]]] = i;
    return 0;
}

void groups_free(struct groups *groups) {
    free(groups->places);
    free(groups->starts);
    *groups = (struct groups){0};
}
