#include "sample/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#include "sample/draw.h"
#include "sample/prefetch.h"

#define AVX2 __attribute__((target("avx2")))

/* The rounds form one long chain, so several vectors go through them side by side. */
enum { LANES = 8, CHAINS = 4, STRIDE = LANES * CHAINS };

AVX2 static inline __m256i spread(uint32_t value) {
    return _mm256_set1_epi32((int)value);
}

AVX2 static inline __m256i spread64(uint64_t value) {
    return _mm256_set1_epi64x((long long)value);
}

AVX2 static inline __m256i round_hash(__m256i half, __m256i key) {
    __m256i hash = _mm256_mullo_epi32(half ^ key, spread(PERMUTATION_MIX_1));
    return _mm256_mullo_epi32(hash ^ _mm256_srli_epi32(hash, 15), spread(PERMUTATION_MIX_2));
}

/* The upper 32 bits of each lane's product. */
AVX2 static inline __m256i multiply_high(__m256i a, __m256i size) {
    __m256i even = _mm256_srli_epi64(_mm256_mul_epu32(a, size), 32);
    return _mm256_blend_epi32(even, _mm256_mul_epu32(_mm256_srli_epi64(a, 32), size), 0xAA);
}

AVX2 static inline void store_joined(uint64_t *out, __m128i high, __m128i low, __m128i low_bits) {
    __m256i joined =
        _mm256_sll_epi64(_mm256_cvtepu32_epi64(high), low_bits) | _mm256_cvtepu32_epi64(low);
    _mm256_storeu_si256((__m256i *)out, joined);
}

AVX2 static void permute_stride(const struct permutation *p, uint64_t first, uint64_t *values) {
    uint32_t low_mask = (UINT32_C(1) << p->low_bits) - 1;
    __m256i mask = spread(low_mask), high_size = spread(p->high_size);
    __m256i low_bits = spread(p->low_bits), unused_bits = spread(32 - p->low_bits);
    __m256i low[CHAINS], high[CHAINS];
#pragma GCC unroll 4
    for (uint32_t c = 0; c < CHAINS; c++) {
        __m256i sum = _mm256_add_epi32(spread((first & low_mask) + c * LANES),
                                       _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        low[c] = sum & mask;
        high[c] = _mm256_add_epi32(spread((uint32_t)(first >> p->low_bits)),
                                   _mm256_srlv_epi32(sum, low_bits));
    }
    for (uint32_t round = 0; round < p->rounds; round += 2) {
        __m256i high_key = spread(p->keys[round]), low_key = spread(p->keys[round + 1]);
#pragma GCC unroll 4
        for (size_t c = 0; c < CHAINS; c++) {
            __m256i sum =
                _mm256_add_epi32(high[c], multiply_high(round_hash(low[c], high_key), high_size));
            high[c] = _mm256_min_epu32(sum, _mm256_sub_epi32(sum, high_size));
        }
#pragma GCC unroll 4
        for (size_t c = 0; c < CHAINS; c++)
            low[c] = _mm256_add_epi32(
                         low[c], _mm256_srlv_epi32(round_hash(high[c], low_key), unused_bits)) &
                     mask;
    }
    __m128i shift = _mm_cvtsi32_si128((int)p->low_bits);
    __m256i in_last_row = {0}; /* of the rectangle, which alone reaches past size */
#pragma GCC unroll 4
    for (size_t c = 0; c < CHAINS; c++) {
        store_joined(values + c * LANES, _mm256_castsi256_si128(high[c]),
                     _mm256_castsi256_si128(low[c]), shift);
        store_joined(values + c * LANES + 4, _mm256_extracti128_si256(high[c], 1),
                     _mm256_extracti128_si256(low[c], 1), shift);
        in_last_row |= _mm256_cmpeq_epi32(high[c], spread(p->high_size - 1));
    }
    if (!_mm256_movemask_epi8(in_last_row)) return;
    for (size_t i = 0; i < STRIDE; i++)
        if (values[i] >= p->size) values[i] = permutation_walk(p, values[i]);
}

AVX2 static void permute(const struct permutation *p, uint64_t first, size_t count,
                         uint64_t *values) {
    size_t at = 0;
    for (; at + STRIDE <= count; at += STRIDE) permute_stride(p, first + at, values + at);
    kernels_scalar.permute(p, first + at, count - at, values + at);
}

/* The lower 64 bits of each lane times a constant. */
AVX2 static inline __m256i multiply64(__m256i a, uint64_t constant) {
    __m256i low = spread64(constant), high = spread64(constant >> 32);
    __m256i cross = _mm256_add_epi64(_mm256_mul_epu32(_mm256_srli_epi64(a, 32), low),
                                     _mm256_mul_epu32(a, high));
    return _mm256_add_epi64(_mm256_mul_epu32(a, low), _mm256_slli_epi64(cross, 32));
}

AVX2 static void draw(uint64_t key, const uint64_t *samples, size_t count, uint32_t bound,
                      uint32_t *values) {
    __m256i uneven = spread64(-bound % bound),
            upper_halves = _mm256_setr_epi32(1, 3, 5, 7, 0, 0, 0, 0);
    size_t at = 0;
    for (; at + 4 <= count; at += 4) {
        __m256i x = _mm256_loadu_si256((const __m256i *)(samples + at));
        x = _mm256_add_epi64(spread64(key), multiply64(x, DRAW_STEP));
        x = multiply64(x ^ _mm256_srli_epi64(x, 30), DRAW_MIX_1);
        x = multiply64(x ^ _mm256_srli_epi64(x, 27), DRAW_MIX_2);
        __m256i product =
            _mm256_mul_epu32(_mm256_srli_epi64(x ^ _mm256_srli_epi64(x, 31), 32), spread64(bound));
        _mm_storeu_si128(
            (__m128i *)(values + at),
            _mm256_castsi256_si128(_mm256_permutevar8x32_epi32(product, upper_halves)));
        if (_mm256_movemask_epi8(_mm256_cmpgt_epi64(uneven, product & spread64(UINT32_MAX))))
            kernels_scalar.draw(key, samples + at, 4, bound, values + at);
    }
    kernels_scalar.draw(key, samples + at, count - at, bound, values + at);
}

/* Hashing a later pair hides the wait for a bucket. The few that overflow are put off, as a branch
 * on what a bucket holds would stop the reads behind it. */
AVX2 static void search(const struct pairset *shared, const uint32_t *rows, const uint32_t *columns,
                        size_t count, bool *found) {
    const struct pairset set = *shared; /* a copy that stores to found cannot alias */
    const uint32_t *homes[SAMPLE_BLOCK];
    uint16_t unsure[SAMPLE_BLOCK] = {0};
    size_t left = 0;
    for (size_t i = 0, asked = 0; i < count; i++) {
        for (; asked < MIN(i + 2 * PREFETCH_AHEAD, count); asked++) {
            uint64_t bucket = pairset_home_bucket(&set, rows[asked], columns[asked]);
            __builtin_prefetch(homes[asked] = set.table + bucket * PAIRSET_BUCKET);
        }
        __m256i equal = _mm256_cmpeq_epi32(_mm256_loadu_si256((const __m256i *)homes[i]),
                                           spread(columns[i] + 1));
        found[i] = _mm256_movemask_epi8(equal);
        unsure[left] = (uint16_t)i;
        left += homes[i][PAIRSET_BUCKET - 1] != 0;
    }
    for (size_t i = 0; i < left; i++) __builtin_prefetch(homes[unsure[i]] + PAIRSET_BUCKET);
    for (const uint16_t *at = unsure; at < unsure + left; at++)
        kernels_scalar.search(&set, rows + *at, columns + *at, 1, found + *at);
}

/* Comparing with each member is quicker than halving, up to this many. */
enum { FEW_MEMBERS = 96 };

/* Members and values are below 2^31, so signed comparisons do. */
AVX2 static inline void search_stride(const uint32_t *members, uint32_t size,
                                      const uint32_t *values, bool *found) {
    __m256i wanted[CHAINS], equal[CHAINS] = {0}, base[CHAINS] = {0};
    memcpy(wanted, values, sizeof wanted);
    if (size <= FEW_MEMBERS) {
        for (uint32_t i = 0; i < size; i++)
            for (size_t c = 0; c < CHAINS; c++)
                equal[c] |= _mm256_cmpeq_epi32(wanted[c], spread(members[i]));
    } else {
        for (uint32_t left = size; left > 1; left -= left / 2) {
            for (size_t c = 0; c < CHAINS; c++) {
                __m256i middle =
                    _mm256_i32gather_epi32((const int *)members + left / 2, base[c], 4);
                base[c] = _mm256_add_epi32(base[c], ~_mm256_cmpgt_epi32(middle, wanted[c]) &
                                                        spread(left / 2));
            }
        }
        for (size_t c = 0; c < CHAINS; c++)
            equal[c] = _mm256_cmpeq_epi32(wanted[c],
                                          _mm256_i32gather_epi32((const int *)members, base[c], 4));
    }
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
AVX2 static void find_runs(const struct run_index *table, const uint64_t *places, size_t count,
                           uint32_t *runs) {
    for (size_t i = 0; i < count; i++) runs[i] = run_index_find(table, places[i]);
}

const struct kernels *kernels_avx2(void) {
    static const struct kernels avx2 = {"avx2", permute, draw, search, search_sorted, find_runs};
    return __builtin_cpu_supports("avx2") ? &avx2 : NULL;
}
#else
const struct kernels *kernels_avx2(void) {
    return NULL;
}
#endif
