#include "sample/shuffle.h"

#include <assert.h>

#include "base/array.h"
#include "sample/draw.h"

/* What a draw key is for. Saved states depend on these numbers. */
enum { KEY_BLOCKS, KEY_SHORT_PLACE, KEY_WINDOWS };

/* Listing a window's blocks takes vector instructions, and finding each sample's alone does not. So
 * the list is made if there are at most BLOCKS_PER_SAMPLE blocks for each sample that is wanted. */
enum { MOST_LISTED_BLOCKS = 1024, BLOCKS_PER_SAMPLE = 8 };

/* A block's place is the number of blocks before it in the block order. */
struct window {
    uint64_t number;
    uint64_t first_place, end_place;
    uint64_t first, end; /* its positions */
};

void shuffle_init(struct shuffle *shuffle, uint64_t key, uint64_t size, uint64_t block_size,
                  uint64_t window_blocks) {
    shuffle->size = size;
    shuffle->block_size = block_size;
    if (!block_size) {
        permutation_init(&shuffle->permutation, key, size);
        return;
    }
    assert(size > 0 && window_blocks > 0);
    uint64_t full_blocks = size / block_size;
    permutation_init(&shuffle->permutation, draw_key(key, KEY_BLOCKS), full_blocks);
    shuffle->short_size = size % block_size;
    shuffle->short_place = full_blocks;
    if (shuffle->short_size)
        shuffle->short_place = draw_below_wide(draw_key(key, KEY_SHORT_PLACE), 0, full_blocks + 1);

    uint64_t blocks = divide_up(size, block_size);
    uint64_t windows = divide_up(blocks, window_blocks);
    shuffle->least_blocks = blocks / windows;
    shuffle->larger_windows = blocks % windows;
    shuffle->window_key = draw_key(key, KEY_WINDOWS);
}

/* The position in the block order at which the block at a place starts. */
static uint64_t start_of(const struct shuffle *shuffle, uint64_t place) {
    if (place <= shuffle->short_place) return place * shuffle->block_size;
    return (place - 1) * shuffle->block_size + shuffle->short_size;
}

/* The place of the block that has a position of the block order. */
static uint64_t place_of(const struct shuffle *shuffle, uint64_t position) {
    uint64_t short_end = shuffle->short_place * shuffle->block_size + shuffle->short_size;
    if (position >= short_end) position += shuffle->block_size - shuffle->short_size;
    return position / shuffle->block_size;
}

/* The number, in the data, of the block at a place. */
static uint64_t block_at(const struct shuffle *shuffle, uint64_t place) {
    if (place == shuffle->short_place) return shuffle->permutation.size;
    uint64_t block = place - (place > shuffle->short_place);
    permutation_apply(&shuffle->permutation, 1, &block);
    return block;
}

static struct window window_with(const struct shuffle *shuffle, uint64_t position) {
    assert(shuffle->block_size && position < shuffle->size);
    uint64_t place = place_of(shuffle, position);
    uint64_t least = shuffle->least_blocks;
    uint64_t larger = shuffle->larger_windows;
    bool is_larger = place < larger * (least + 1);
    struct window window = {.number = is_larger ? place / (least + 1) : (place - larger) / least};
    window.first_place = window.number * least + MIN(window.number, larger);
    window.end_place = window.first_place + least + is_larger;
    window.first = start_of(shuffle, window.first_place);
    window.end = start_of(shuffle, window.end_place);
    return window;
}

/* Writes block_at for each of a window's places. */
static void list_blocks(const struct shuffle *shuffle, struct window window, uint64_t *blocks) {
    uint64_t short_place = shuffle->short_place;
    uint64_t place = window.first_place;
    if (place <= short_place && short_place < window.end_place) {
        permutation_range(&shuffle->permutation, place, short_place - place, blocks);
        blocks += short_place - place;
        *blocks++ = block_at(shuffle, short_place);
        place = short_place + 1;
    }
    permutation_range(&shuffle->permutation, place - (place > short_place),
                      window.end_place - place, blocks);
}

/* Replaces each of count offsets into a window, in the block order, by the sample there. */
static void find_samples(const struct shuffle *shared, struct window window, size_t count,
                         uint64_t *offsets) {
    const struct shuffle copy = *shared; /* stores to offsets cannot alias it */
    const struct shuffle *shuffle = &copy;
    uint64_t blocks[MOST_LISTED_BLOCKS];
    uint64_t block_count = window.end_place - window.first_place;
    bool is_listed = block_count <= MIN(MOST_LISTED_BLOCKS, BLOCKS_PER_SAMPLE * count);
    if (is_listed) list_blocks(shuffle, window, blocks);
    for (size_t i = 0; i < count; i++) {
        uint64_t position = window.first + offsets[i];
        uint64_t place = place_of(shuffle, position);
        uint64_t block = is_listed ? blocks[place - window.first_place] : block_at(shuffle, place);
        offsets[i] = block * shuffle->block_size + (position - start_of(shuffle, place));
    }
}

void shuffle_range(const struct shuffle *shuffle, uint64_t first, size_t count, uint64_t *samples) {
    if (!shuffle->block_size) {
        permutation_range(&shuffle->permutation, first, count, samples);
        return;
    }
    for (size_t done = 0; done < count;) {
        struct window window = window_with(shuffle, first + done);
        size_t taken = MIN(count - done, window.end - (first + done));
        struct permutation within;
        permutation_init(&within, draw_key(shuffle->window_key, window.number),
                         window.end - window.first);
        permutation_range(&within, first + done - window.first, taken, samples + done);
        find_samples(shuffle, window, taken, samples + done);
        done += taken;
    }
}

void shuffle_block_order(const struct shuffle *shuffle, uint64_t first, size_t count,
                         uint64_t *samples) {
    assert(shuffle->block_size && first + count <= shuffle->size);
    for (size_t done = 0; done < count;) {
        uint64_t position = first + done;
        uint64_t place = place_of(shuffle, position);
        uint64_t sample =
            block_at(shuffle, place) * shuffle->block_size + (position - start_of(shuffle, place));
        size_t taken = MIN(count - done, start_of(shuffle, place + 1) - position);
        for (size_t i = 0; i < taken; i++) samples[done + i] = sample + i;
        done += taken;
    }
}

uint64_t shuffle_window_start(const struct shuffle *shuffle, uint64_t position) {
    return window_with(shuffle, position).first;
}
