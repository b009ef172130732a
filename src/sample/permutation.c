#include "sample/permutation.h"

#include <assert.h>

#include "sample/draw.h"
#include "sample/kernels.h"

/* Every two rounds divide what is left of any pattern by the size of a half. So below SMALL_SIZE,
 * where the halves are small, it takes FEISTEL_MAX_ROUNDS rounds. */
enum { USUAL_ROUNDS = 8, SMALL_SIZE = 4096 };

/* The "inside-out" Fisher-Yates shuffle, which fills the array as it goes. */
static void init_tiny(struct permutation *p, uint64_t key) {
    for (uint32_t i = 0; i < p->size; i++) {
        uint32_t other = draw_below(key, i, i + 1);
        p->tiny_values[i] = p->tiny_values[other];
        p->tiny_values[other] = (uint8_t)i;
    }
}

static void init_network(struct feistel *network, uint64_t key, uint64_t size) {
    uint64_t largest = size - 1;
    uint32_t bits = (uint32_t)(64 - __builtin_clzll(largest));
    network->size = size;
    network->low_bits = bits / 2;
    network->high_size = (uint32_t)(largest >> network->low_bits) + 1;
    assert((uint64_t)network->high_size << network->low_bits >= size);
    network->rounds = size < SMALL_SIZE ? FEISTEL_MAX_ROUNDS : USUAL_ROUNDS;
    for (uint32_t i = 0; i < network->rounds; i++)
        network->round_keys[i] = (uint32_t)(draw_word(key, i) >> 32);
}

void permutation_init(struct permutation *p, uint64_t key, uint64_t size) {
    assert(size <= PERMUTATION_LIMIT);
    *p = (struct permutation){.size = size};
    if (size <= PERMUTATION_TINY)
        init_tiny(p, key);
    else
        init_network(&p->network, key, size);
}

void permutation_range(const struct permutation *p, uint64_t first, size_t count,
                       uint64_t *values) {
    assert(first + count <= p->size); /* from outside the range, a cycle walk may never end */
    if (p->size <= PERMUTATION_TINY) {
        for (size_t i = 0; i < count; i++) values[i] = p->tiny_values[first + i];
        return;
    }
    kernels->permute(&p->network, first, count, values);
}

void permutation_apply(const struct permutation *p, size_t count, uint64_t *positions) {
    assert(count == 0 || p->size > 0);
    bool tiny = p->size <= PERMUTATION_TINY;
    for (size_t i = 0; i < count; i++)
        positions[i] =
            tiny ? p->tiny_values[positions[i]] : feistel_walk(&p->network, positions[i]);
}
