#include "kinds/tokens/best_fit.h"

#include <assert.h>
#include <stdlib.h>

#include "base/sort.h"

/* The bins that have room, as a stack for each amount of it. Bins are numbered from 1 here. */
struct open_bins {
    uint32_t capacity;
    uint32_t *top;     /* [capacity + 1]: the last bin that came to have this room, or 0 */
    uint32_t *below;   /* for each bin: the next in its stack, or 0 */
    uint64_t *is_used; /* a bit for each amount of room: whether its stack has a bin */
    uint32_t count;
};

static void push_bin(struct open_bins *open, uint32_t bin, uint32_t room) {
    open->below[bin] = open->top[room];
    open->top[room] = bin;
    open->is_used[room / 64] |= UINT64_C(1) << (room % 64);
}

static uint32_t pop_bin(struct open_bins *open, uint32_t room) {
    uint32_t bin = open->top[room];
    open->top[room] = open->below[bin];
    if (!open->top[room]) open->is_used[room / 64] &= ~(UINT64_C(1) << (room % 64));
    return bin;
}

/* The least room from this much up that a bin has, or the capacity, which is that of a new bin. */
static uint32_t least_room_from(const struct open_bins *open, uint32_t room) {
    while (room < open->capacity) {
        uint64_t bits = open->is_used[room / 64] >> (room % 64);
        if (bits) return room + (uint32_t)__builtin_ctzll(bits);
        room += 64 - room % 64;
    }
    return open->capacity;
}

/* Finds bins for so many items of one length. A bin that was the best fit stays so for as long as
 * it holds another, and after that the search goes on from where it was. */
static void place_items(struct open_bins *open, uint32_t length, uint32_t count, uint32_t *bin_of) {
    uint32_t found_room = length;
    for (uint32_t placed = 0; placed < count;) {
        found_room = least_room_from(open, found_room);
        uint32_t bin = found_room < open->capacity ? pop_bin(open, found_room) : ++open->count;
        uint32_t room = found_room;
        for (; room >= length && placed < count; room -= length) bin_of[placed++] = bin - 1;
        push_bin(open, bin, room);
    }
}

/* Gives bin_of an entry for each place in by_length, but for those of the items of length 0. */
static bool place_all(const struct groups *by_length, uint32_t longest, uint32_t capacity,
                      uint32_t *bin_of, uint32_t *bin_count) {
    struct open_bins open = {
        .capacity = capacity,
        .top = array_zeroed((size_t)capacity + 1, sizeof *open.top),
        .below = array_zeroed((size_t)by_length->starts[longest] + 1, sizeof *open.below),
        .is_used = array_zeroed(capacity / 64 + 1, sizeof *open.is_used),
    };
    bool has_memory = open.top && open.below && open.is_used;
    for (uint32_t group = 0; has_memory && group < longest; group++) {
        uint32_t first = by_length->starts[group];
        place_items(&open, longest - group, by_length->starts[group + 1] - first, bin_of + first);
    }
    *bin_count = open.count;
    free(open.top);
    free(open.below);
    free(open.is_used);
    return has_memory;
}

bool best_fit_pack(struct bins *bins, const uint32_t *lengths, uint32_t count, uint32_t capacity) {
    *bins = (struct bins){0};
    uint32_t *keys = array_zeroed(count, sizeof *keys);
    if (!keys) return false;
    uint32_t longest = 0;
    for (uint32_t i = 0; i < count; i++) longest = MAX(longest, lengths[i]);
    assert(longest <= capacity);
    for (uint32_t i = 0; i < count; i++) keys[i] = longest - lengths[i];

    struct error err;
    struct groups by_length, by_bin = {0};
    bool is_done = sort_groups(&by_length, keys, 1, count, (size_t)longest + 1, &err) == 0 &&
                   place_all(&by_length, longest, capacity, keys, &bins->count) &&
                   sort_groups(&by_bin, keys, 1, by_length.starts[longest], bins->count, &err) == 0;
    for (uint32_t i = 0; is_done && i < by_length.starts[longest]; i++)
        by_bin.places[i] = by_length.places[by_bin.places[i]];
    bins->starts = by_bin.starts;
    bins->items = by_bin.places;
    groups_free(&by_length);
    free(keys);
    return is_done;
}

void bins_free(struct bins *bins) {
    free(bins->starts);
    free(bins->items);
}
