/* The AVX2 versions of the kernels. Each handles whole vectors, and leaves what remains, and any
 * rare case, to the plain C version. Only the functions marked AVX2 are compiled for that
 * instruction set, so the program still runs on a CPU without it. */
#include "sample/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#include "sample/draw.h"
#include "sample/prefetch.h"

#define AVX2 __attribute__((target("avx2")))

/* Each step of a Feistel network or a binary search waits for the step before. So several vectors
 * go through the steps side by side, as independent chains, to keep the CPU busy. */
enum {
    LANES = 8, /* 32-bit values in a vector */
    CHAINS = 4,
    STRIDE = LANES * CHAINS, /* values handled at a time */
};

AVX2 static inline __m256i broadcast32(uint32_t value) {
    return _mm256_set1_epi32((int)value);
}

AVX2 static inline __m256i broadcast64(uint64_t value) {
    return _mm256_set1_epi64x((long long)value);
}

/* The hash of feistel_round, before it is scaled to a size. */
AVX2 static inline __m256i round_hash(__m256i half, __m256i key) {
    __m256i hash = _mm256_mullo_epi32(half ^ key, broadcast32(FEISTEL_MIX_1));
    return _mm256_mullo_epi32(hash ^ _mm256_srli_epi32(hash, 15), broadcast32(FEISTEL_MIX_2));
}

/* The upper 32 bits of each lane times size, which is the same in all lanes. AVX2 gives 64-bit
 * products only of the even lanes, so the odd lanes take a second multiplication. */
AVX2 static inline __m256i multiply_high(__m256i a, __m256i size) {
    enum { ODD_LANES = 0xAA };
    __m256i even = _mm256_srli_epi64(_mm256_mul_epu32(a, size), 32);
    __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64(a, 32), size);
    return _mm256_blend_epi32(even, odd, ODD_LANES);
}

/* Stores high << low_bits | low for four values. */
AVX2 static inline void store_joined(uint64_t *out, __m128i high, __m128i low, __m128i low_bits) {
    __m256i joined =
        _mm256_sll_epi64(_mm256_cvtepu32_epi64(high), low_bits) | _mm256_cvtepu32_epi64(low);
    _mm256_storeu_si256((__m256i *)out, joined);
}

/* feistel_walk for STRIDE consecutive positions. Compare feistel_pass. */
AVX2 static void permute_stride(const struct feistel *network, uint64_t first, uint64_t *values) {
    uint32_t low_mask = (UINT32_C(1) << network->low_bits) - 1;
    __m256i mask = broadcast32(low_mask);
    __m256i high_size = broadcast32(network->high_size);
    __m256i low_bits = broadcast32(network->low_bits);
    __m256i unused_bits = broadcast32(32 - network->low_bits);

    /* Split each position into its halves, carrying from the low half into the high one. */
    __m256i low[CHAINS], high[CHAINS];
#pragma GCC unroll 4
    for (uint32_t c = 0; c < CHAINS; c++) {
        __m256i sum = _mm256_add_epi32(broadcast32((first & low_mask) + c * LANES),
                                       _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        low[c] = sum & mask;
        high[c] = _mm256_add_epi32(broadcast32((uint32_t)(first >> network->low_bits)),
                                   _mm256_srlv_epi32(sum, low_bits));
    }

    for (uint32_t round = 0; round < network->rounds; round += 2) {
        __m256i high_key = broadcast32(network->round_keys[round]);
        __m256i low_key = broadcast32(network->round_keys[round + 1]);
#pragma GCC unroll 4
        for (size_t c = 0; c < CHAINS; c++) {
            __m256i offset = multiply_high(round_hash(low[c], high_key), high_size);
            __m256i sum = _mm256_add_epi32(high[c], offset);
            /* sum mod high_size: if sum is the smaller, the difference wraps and is huge. */
            high[c] = _mm256_min_epu32(sum, _mm256_sub_epi32(sum, high_size));
        }
#pragma GCC unroll 4
        for (size_t c = 0; c < CHAINS; c++) {
            /* Scaling a hash to a power of two is a shift. */
            __m256i offset = _mm256_srlv_epi32(round_hash(high[c], low_key), unused_bits);
            low[c] = _mm256_add_epi32(low[c], offset) & mask;
        }
    }

    /* Only a value with the largest high half can be past size, and so need the cycle walk. */
    __m128i shift = _mm_cvtsi32_si128((int)network->low_bits);
    __m256i has_largest_high = {0};
#pragma GCC unroll 4
    for (size_t c = 0; c < CHAINS; c++) {
        store_joined(values + c * LANES, _mm256_castsi256_si128(high[c]),
                     _mm256_castsi256_si128(low[c]), shift);
        store_joined(values + c * LANES + 4, _mm256_extracti128_si256(high[c], 1),
                     _mm256_extracti128_si256(low[c], 1), shift);
        has_largest_high |= _mm256_cmpeq_epi32(high[c], broadcast32(network->high_size - 1));
    }
    if (!_mm256_movemask_epi8(has_largest_high)) return;
    for (size_t i = 0; i < STRIDE; i++)
        if (values[i] >= network->size) values[i] = feistel_walk(network, values[i]);
}

AVX2 static void permute(const struct feistel *network, uint64_t first, size_t count,
                         uint64_t *values) {
    size_t at = 0;
    for (; at + STRIDE <= count; at += STRIDE) permute_stride(network, first + at, values + at);
    kernels_scalar.permute(network, first + at, count - at, values + at);
}

/* The lower 64 bits of each 64-bit lane times a constant, from three 32-bit multiplications. */
AVX2 static inline __m256i multiply64(__m256i a, uint64_t constant) {
    __m256i low = broadcast64(constant);
    __m256i high = broadcast64(constant >> 32);
    __m256i cross = _mm256_add_epi64(_mm256_mul_epu32(_mm256_srli_epi64(a, 32), low),
                                     _mm256_mul_epu32(a, high));
    return _mm256_add_epi64(_mm256_mul_epu32(a, low), _mm256_slli_epi64(cross, 32));
}

/* draw_word for four samples. */
AVX2 static inline __m256i draw_words(uint64_t key, __m256i samples) {
    __m256i x = _mm256_add_epi64(broadcast64(key), multiply64(samples, DRAW_STEP));
    x = multiply64(x ^ _mm256_srli_epi64(x, 30), DRAW_MIX_1);
    x = multiply64(x ^ _mm256_srli_epi64(x, 27), DRAW_MIX_2);
    return x ^ _mm256_srli_epi64(x, 31);
}

/* Makes the first attempt of draw_below for four samples at a time. If any of the four is rejected,
 * plain C draws all four again. */
AVX2 static void draw(uint64_t key, const uint64_t *samples, size_t count, uint32_t bound,
                      uint32_t *values) {
    __m256i reject_below = broadcast64(-bound % bound);
    __m256i upper_halves = _mm256_setr_epi32(1, 3, 5, 7, 0, 0, 0, 0);
    size_t at = 0;
    for (; at + 4 <= count; at += 4) {
        __m256i words = draw_words(key, _mm256_loadu_si256((const __m256i *)(samples + at)));
        __m256i products = _mm256_mul_epu32(_mm256_srli_epi64(words, 32), broadcast64(bound));
        __m256i results = _mm256_permutevar8x32_epi32(products, upper_halves);
        _mm_storeu_si128((__m128i *)(values + at), _mm256_castsi256_si128(results));
        __m256i rejected = _mm256_cmpgt_epi64(reject_below, products & broadcast64(UINT32_MAX));
        if (_mm256_movemask_epi8(rejected))
            kernels_scalar.draw(key, samples + at, 4, bound, values + at);
    }
    kernels_scalar.draw(key, samples + at, count - at, bound, values + at);
}

/* A bucket is one vector, so one comparison searches it. Hashing and prefetching later pairs hides
 * the wait for each bucket. The few pairs whose home bucket is full are listed and searched again
 * at the end, because a branch on a bucket's content would stall the reads behind it. */
AVX2 static void search_hashed(const struct pairset *shared, const uint32_t *rows,
                               const uint32_t *columns, size_t count, bool *found) {
    const struct pairset set = *shared; /* stores to found cannot alias a copy */
    const uint32_t *homes[SAMPLE_BLOCK];
    uint16_t deferred[SAMPLE_BLOCK] = {0};
    size_t deferred_count = 0;
    size_t prefetched = 0;
    for (size_t i = 0; i < count; i++) {
        for (; prefetched < MIN(i + 2 * PREFETCH_AHEAD, count); prefetched++) {
            uint64_t bucket = pairset_home_bucket(&set, rows[prefetched], columns[prefetched]);
            homes[prefetched] = set.table + bucket * PAIRSET_BUCKET;
            __builtin_prefetch(homes[prefetched]);
        }
        __m256i equal = _mm256_cmpeq_epi32(_mm256_loadu_si256((const __m256i *)homes[i]),
                                           broadcast32(columns[i] + 1));
        found[i] = _mm256_movemask_epi8(equal) != 0;
        /* Append without a branch: always write, and advance only to keep the entry. */
        deferred[deferred_count] = (uint16_t)i;
        deferred_count += pairset_bucket_is_full(homes[i]);
    }
    for (size_t d = 0; d < deferred_count; d++)
        __builtin_prefetch(homes[deferred[d]] + PAIRSET_BUCKET);
    for (size_t d = 0; d < deferred_count; d++) {
        size_t i = deferred[d];
        kernels_scalar.search_hashed(&set, rows + i, columns + i, 1, found + i);
    }
}

/* Up to this many members, comparing with each one is faster than a binary search. */
enum { LINEAR_SEARCH_LIMIT = 96 };

/* search_sorted for STRIDE values. AVX2 compares only signed numbers, which is enough below 2^31.
 */
AVX2 static inline void search_stride(const uint32_t *members, uint32_t size,
                                      const uint32_t *values, bool *found) {
    __m256i wanted[CHAINS];
    __m256i equal[CHAINS] = {0};
    __m256i base[CHAINS] = {0}; /* each lane's index in its binary search */
    memcpy(wanted, values, sizeof wanted);
    if (size <= LINEAR_SEARCH_LIMIT) {
        for (uint32_t i = 0; i < size; i++)
            for (size_t c = 0; c < CHAINS; c++)
                equal[c] |= _mm256_cmpeq_epi32(wanted[c], broadcast32(members[i]));
    } else {
        for (uint32_t remaining = size; remaining > 1; remaining -= remaining / 2) {
            uint32_t half = remaining / 2;
            for (size_t c = 0; c < CHAINS; c++) {
                __m256i middle = _mm256_i32gather_epi32((const int *)members + half, base[c], 4);
                __m256i too_large = _mm256_cmpgt_epi32(middle, wanted[c]);
                base[c] = _mm256_add_epi32(base[c], ~too_large & broadcast32(half));
            }
        }
        for (size_t c = 0; c < CHAINS; c++)
            equal[c] = _mm256_cmpeq_epi32(wanted[c],
                                          _mm256_i32gather_epi32((const int *)members, base[c], 4));
    }

    /* Narrow the 32 results to one byte each. Packing works within each 128-bit half of a vector,
     * so the groups of four bytes then have to be put back in order. */
    __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(equal[0], equal[1]),
                                       _mm256_packs_epi32(equal[2], equal[3]));
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    _mm256_storeu_si256((__m256i *)found, bytes & _mm256_set1_epi8(1));
}

AVX2 static void search_sorted(const uint32_t *members, uint32_t size, const uint32_t *values,
                               size_t count, bool *found) {
    size_t at = 0;
    for (; at + STRIDE <= count; at += STRIDE)
        search_stride(members, size, values + at, found + at);
    kernels_scalar.search_sorted(members, size, values + at, count - at, found + at);
}

/* The same loop as in plain C, but here counting bits is one instruction. */
AVX2 static void find_runs(const struct run_index *table, const uint64_t *indexes, size_t count,
                           uint32_t *runs) {
    for (size_t i = 0; i < count; i++) runs[i] = run_index_find(table, indexes[i]);
}

/* These two gain nothing from AVX2, which cannot pack the chosen lanes of a vector together, and
 * whose gathers are slow on many CPUs. */
static void search_bitmap(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                          size_t count, bool *found) {
    kernels_scalar.search_bitmap(set, rows, columns, count, found);
}

static void find_groups(const uint64_t *samples, size_t count, uint32_t group_size,
                        uint64_t *groups, struct group_lists *lists) {
    kernels_scalar.find_groups(samples, count, group_size, groups, lists);
}

const struct kernels *kernels_avx2(void) {
    static const struct kernels avx2 = {
        .name = "avx2",
        .permute = permute,
        .draw = draw,
        .search_hashed = search_hashed,
        .search_bitmap = search_bitmap,
        .search_sorted = search_sorted,
        .find_runs = find_runs,
        .find_groups = find_groups,
    };
    return __builtin_cpu_supports("avx2") ? &avx2 : NULL;
}
#else
const struct kernels *kernels_avx2(void) {
    return NULL;
}
#endif
