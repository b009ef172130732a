/* The AVX-512 versions of the kernels. Each handles whole vectors, and leaves what remains, and any
 * rare case, to a simpler version. Only the functions marked AVX512 are compiled for that
 * instruction set, so the program still runs on a CPU without it.
 *
 * They ask for VPOPCNTDQ, which leaves out the first CPUs with AVX-512. Those lower their clock
 * when they use it, which would slow down a trainer on the same machine. */
#include "sample/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "sample/draw.h"

#define AVX512 __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,avx512vpopcntdq,popcnt")))

/* Several vectors go through a chain of dependent steps side by side, to keep the CPU busy. */
enum {
    LANES = 16,     /* 32-bit values in a vector */
    WIDE_LANES = 8, /* 64-bit values in a vector */
    CHAINS = 4,
    STRIDE = LANES * CHAINS,
};

AVX512 static inline __m512i each32(uint32_t value) {
    return _mm512_set1_epi32((int)value);
}

AVX512 static inline __m512i each64(uint64_t value) {
    return _mm512_set1_epi64((long long)value);
}

AVX512 static inline __m512i lane_numbers(void) {
    return _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

/* A mask as an ordinary number. GCC 12 may spill the result of a comparison as one byte, and then
 * load it as four. The empty assembly stops that, by moving the byte to a register first. */
static inline unsigned bits_of(__mmask8 lanes) {
    __asm__("" : "+r"(lanes));
    return lanes;
}

/* The hash of feistel_round, before it is scaled to a size. */
AVX512 static inline __m512i round_hash(__m512i half, uint32_t key) {
    __m512i hash = _mm512_mullo_epi32(half ^ each32(key), each32(FEISTEL_MIX_1));
    return _mm512_mullo_epi32(hash ^ _mm512_srli_epi32(hash, 15), each32(FEISTEL_MIX_2));
}

/* The upper 32 bits of each lane times size. The even and the odd lanes are multiplied apart. */
AVX512 static inline __m512i multiply_high(__m512i a, __m512i size) {
    enum { EVEN_LANES = 0x5555 };
    __m512i even = _mm512_mul_epu32(a, size);
    __m512i odd = _mm512_mul_epu32(_mm512_shuffle_epi32(a, _MM_PERM_CDAB), size);
    return _mm512_mask_shuffle_epi32(odd, EVEN_LANES, even, _MM_PERM_CDAB);
}

/* Stores high << low_bits | low for eight values, and walks on with any that is out of range. */
AVX512 static inline void store_walked(const struct feistel *network, __m256i high, __m256i low,
                                       uint64_t *values) {
    __m512i joined = _mm512_sllv_epi64(_mm512_cvtepu32_epi64(high), each64(network->low_bits)) |
                     _mm512_cvtepu32_epi64(low);
    _mm512_storeu_si512(values, joined);
    unsigned too_large = bits_of(_mm512_cmpge_epu64_mask(joined, each64(network->size)));
    for (; __builtin_expect(too_large, 0); too_large &= too_large - 1) {
        uint64_t *value = &values[__builtin_ctz(too_large)];
        *value = feistel_walk(network, *value);
    }
}

/* feistel_walk for STRIDE consecutive positions. Compare feistel_pass. */
AVX512 static void permute_stride(const struct feistel *network, uint64_t first, uint64_t *values) {
    uint32_t low_mask = (UINT32_C(1) << network->low_bits) - 1;
    __m512i high_size = each32(network->high_size);
    __m512i unused_bits = each32(32 - network->low_bits);

    /* Split each position into its halves, carrying from the low half into the high one. */
    __m512i low[CHAINS], high[CHAINS];
#pragma GCC unroll 4
    for (uint32_t c = 0; c < CHAINS; c++) {
        __m512i sum = _mm512_add_epi32(each32((first & low_mask) + c * LANES), lane_numbers());
        __m512i carry = _mm512_srlv_epi32(sum, each32(network->low_bits));
        low[c] = sum & each32(low_mask);
        high[c] = _mm512_add_epi32(each32((uint32_t)(first >> network->low_bits)), carry);
    }

    for (uint32_t round = 0; round < network->rounds; round += 2) {
#pragma GCC unroll 4
        for (size_t c = 0; c < CHAINS; c++) {
            __m512i hash = round_hash(low[c], network->round_keys[round]);
            __m512i sum = _mm512_add_epi32(high[c], multiply_high(hash, high_size));
            /* sum mod high_size: if sum is the smaller, the difference wraps and is huge. */
            high[c] = _mm512_min_epu32(sum, _mm512_sub_epi32(sum, high_size));
        }
#pragma GCC unroll 4
        for (size_t c = 0; c < CHAINS; c++) {
            __m512i hash = round_hash(high[c], network->round_keys[round + 1]);
            low[c] =
                _mm512_add_epi32(low[c], _mm512_srlv_epi32(hash, unused_bits)) & each32(low_mask);
        }
    }

#pragma GCC unroll 4
    for (size_t c = 0; c < CHAINS; c++) {
        store_walked(network, _mm512_castsi512_si256(high[c]), _mm512_castsi512_si256(low[c]),
                     values + c * LANES);
        store_walked(network, _mm512_extracti64x4_epi64(high[c], 1),
                     _mm512_extracti64x4_epi64(low[c], 1), values + c * LANES + WIDE_LANES);
    }
}

AVX512 static void permute(const struct feistel *network, uint64_t first, size_t count,
                           uint64_t *values) {
    size_t at = 0;
    for (; at + STRIDE <= count; at += STRIDE) permute_stride(network, first + at, values + at);
    if (at < count) kernels_avx2()->permute(network, first + at, count - at, values + at);
}

/* The lower 64 bits of each chosen lane times a constant, and 0 in the others. On some CPUs the
 * plain instruction waits for the old value of its destination register. The masked form, which
 * zeroes that first, does not. */
AVX512 static inline __m512i multiply64(__m512i a, uint64_t constant, __mmask8 lanes) {
    return _mm512_maskz_mullo_epi64(lanes, a, each64(constant));
}

/* Makes the first attempt of draw_below for up to eight samples at a time. If any of them is
 * rejected, plain C draws them all again. */
AVX512 static void draw(uint64_t key, const uint64_t *samples, size_t count, uint32_t bound,
                        uint32_t *values) {
    __m512i reject_below = each64(-bound % bound);
    for (size_t at = 0; at < count; at += WIDE_LANES) {
        size_t used = count - at < WIDE_LANES ? count - at : WIDE_LANES;
        __mmask8 lanes = (__mmask8)((1U << used) - 1);
        __m512i x = multiply64(_mm512_maskz_loadu_epi64(lanes, samples + at), DRAW_STEP, lanes);
        x = _mm512_add_epi64(x, each64(key));
        x = multiply64(x ^ _mm512_srli_epi64(x, 30), DRAW_MIX_1, lanes);
        x = multiply64(x ^ _mm512_srli_epi64(x, 27), DRAW_MIX_2, lanes);
        x ^= _mm512_srli_epi64(x, 31);

        __m512i products = _mm512_mul_epu32(_mm512_srli_epi64(x, 32), each64(bound));
        __m256i results = _mm512_cvtepi64_epi32(_mm512_srli_epi64(products, 32));
        _mm256_mask_storeu_epi32(values + at, lanes, results);
        if (bits_of(
                _mm512_mask_cmplt_epu64_mask(lanes, products & each64(UINT32_MAX), reject_below)))
            kernels_scalar.draw(key, samples + at, used, bound, values + at);
    }
}

static void search_hashed(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                          size_t count, bool *found) {
    kernels_avx2()->search_hashed(set, rows, columns, count, found);
}

AVX512 static inline void store_found(bool *found, __mmask16 lanes) {
    _mm_storeu_si128((__m128i *)found, _mm_maskz_set1_epi8(lanes, 1));
}

AVX512 static void search_bitmap(const struct pairset *set, const uint32_t *rows,
                                 const uint32_t *columns, size_t count, bool *found) {
    const uint32_t *table = set->table;
    uint64_t stride = pairset_bitmap_stride(set);
    bool indexes_fit = set->rows * stride <= INT32_MAX;
    size_t at = 0;
    for (; indexes_fit && at + LANES <= count; at += LANES) {
        __m512i column = _mm512_loadu_si512(columns + at);
        __m512i row_start =
            _mm512_mullo_epi32(_mm512_loadu_si512(rows + at), each32((uint32_t)stride));
        __m512i index = _mm512_add_epi32(row_start, _mm512_srli_epi32(column, 5));
        __m512i word = _mm512_i32gather_epi32(index, table, sizeof *table);
        __m512i bit = _mm512_rolv_epi32(each32(1), column); /* rotates by column % 32 */
        store_found(found + at, _mm512_test_epi32_mask(word, bit));
    }
    kernels_scalar.search_bitmap(set, rows + at, columns + at, count - at, found + at);
}

/* Up to this many members, comparing with each one is faster than a binary search. */
enum { LINEAR_SEARCH_LIMIT = 64 };

/* search_sorted for STRIDE values. */
AVX512 static inline void search_stride(const uint32_t *members, uint32_t size,
                                        const uint32_t *values, bool *found) {
    __m512i wanted[CHAINS];
    __mmask16 unequal[CHAINS];
#pragma GCC unroll 4
    for (size_t c = 0; c < CHAINS; c++) {
        wanted[c] = _mm512_loadu_si512(values + c * LANES);
        unequal[c] = UINT16_MAX;
    }
    if (size <= LINEAR_SEARCH_LIMIT) {
        for (uint32_t i = 0; i < size; i++) {
#pragma GCC unroll 4
            for (size_t c = 0; c < CHAINS; c++)
                unequal[c] =
                    _mm512_mask_cmpneq_epi32_mask(unequal[c], wanted[c], each32(members[i]));
        }
    } else {
        __m512i base[CHAINS] = {0}; /* each lane's index in its binary search */
        for (uint32_t remaining = size; remaining > 1; remaining -= remaining / 2) {
            uint32_t half = remaining / 2;
#pragma GCC unroll 4
            for (size_t c = 0; c < CHAINS; c++) {
                __m512i middle = _mm512_i32gather_epi32(base[c], members + half, sizeof *members);
                __mmask16 goes_up = _mm512_cmple_epu32_mask(middle, wanted[c]);
                base[c] = _mm512_mask_add_epi32(base[c], goes_up, base[c], each32(half));
            }
        }
#pragma GCC unroll 4
        for (size_t c = 0; c < CHAINS; c++) {
            __m512i nearest = _mm512_i32gather_epi32(base[c], members, sizeof *members);
            unequal[c] = _mm512_cmpneq_epi32_mask(wanted[c], nearest);
        }
    }
#pragma GCC unroll 4
    for (size_t c = 0; c < CHAINS; c++) store_found(found + c * LANES, (__mmask16)~unequal[c]);
}

AVX512 static void search_sorted(const uint32_t *members, uint32_t size, const uint32_t *values,
                                 size_t count, bool *found) {
    size_t at = 0;
    for (; at + STRIDE <= count; at += STRIDE)
        search_stride(members, size, values + at, found + at);
    if (at < count)
        kernels_avx2()->search_sorted(members, size, values + at, count - at, found + at);
}

/* Compare run_index_find. An entry is read as one word, whose upper half is its starts. */
AVX512 static void find_runs(const struct run_index *table, const uint64_t *indexes, size_t count,
                             uint32_t *runs) {
    _Static_assert(RUN_INDEX_PLACES == 1 << 5, "an index is shifted by 5 to give its entry");
    size_t at = 0;
    for (; at + WIDE_LANES <= count; at += WIDE_LANES) {
        __m512i index = _mm512_loadu_si512(indexes + at);
        __m512i entry = _mm512_i64gather_epi64(_mm512_srli_epi64(index, 5), table, sizeof *table);
        __m256i first_run = _mm512_cvtepi64_epi32(entry);
        __m256i starts = _mm512_cvtepi64_epi32(_mm512_srli_epi64(entry, 32));
        __m256i later_elements = _mm512_cvtepi64_epi32(~index & each64(RUN_INDEX_PLACES - 1));
        __m256i started = _mm256_popcnt_epi32(_mm256_sllv_epi32(starts, later_elements));
        _mm256_storeu_si256((__m256i *)(runs + at), _mm256_add_epi32(first_run, started));
    }
    kernels_scalar.find_runs(table, indexes + at, count - at, runs + at);
}

/* The scalar kernel's division, from two 32-bit multiplications. It needs samples below UINT32_MAX.
 */
AVX512 static inline __m512i divide(__m512i samples, uint64_t reciprocal) {
    __m512i next = _mm512_add_epi64(samples, each64(1));
    __m512i low = _mm512_mul_epu32(next, each64(reciprocal));
    __m512i high = _mm512_mul_epu32(next, each64(reciprocal >> 32));
    return _mm512_srli_epi64(_mm512_add_epi64(high, _mm512_srli_epi64(low, 32)), 32);
}

/* Writes a whole vector, of which only the chosen lanes count. Returns the list's new length. */
AVX512 static inline size_t append_lanes(uint32_t *list, size_t length, __m256i values,
                                         __mmask8 lanes) {
    _mm256_storeu_si256((__m256i *)(list + length), _mm256_maskz_compress_epi32(lanes, values));
    return length + (size_t)__builtin_popcount(bits_of(lanes));
}

AVX512 static void find_groups(const uint64_t *samples, size_t count, uint32_t group_size,
                               uint64_t *groups, struct group_lists *lists) {
    uint64_t reciprocal = UINT64_MAX / group_size;
    __m256i indexes = _mm512_castsi512_si256(lane_numbers());
    size_t firsts = 0;
    size_t others = 0;
    size_t at = 0;
    for (; at + WIDE_LANES <= count; at += WIDE_LANES) {
        __m512i sample = _mm512_loadu_si512(samples + at);
        if (bits_of(_mm512_cmpge_epu64_mask(sample, each64(UINT32_MAX)))) break;
        __m512i group = divide(sample, reciprocal);
        _mm512_storeu_si512(groups + at, group);
        __mmask8 is_first =
            _mm512_cmpeq_epi64_mask(_mm512_mul_epu32(group, each64(group_size)), sample);
        firsts = append_lanes(lists->firsts, firsts, indexes, is_first);
        others = append_lanes(lists->others, others, indexes, (__mmask8)~is_first);
        indexes = _mm256_add_epi32(indexes, _mm256_set1_epi32(WIDE_LANES));
    }
    lists->first_count = firsts;
    lists->other_count = others;
    if (at < count) kernels_scalar.find_groups(samples, count, group_size, groups, lists);
}

const struct kernels *kernels_avx512(void) {
    static const struct kernels avx512 = {
        .name = "avx512",
        .permute = permute,
        .draw = draw,
        .search_hashed = search_hashed,
        .search_bitmap = search_bitmap,
        .search_sorted = search_sorted,
        .find_runs = find_runs,
        .find_groups = find_groups,
    };
    bool supported = __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                     __builtin_cpu_supports("avx512vl") &&
                     __builtin_cpu_supports("avx512vpopcntdq");
    return supported && kernels_avx2() ? &avx512 : NULL;
}
#else
const struct kernels *kernels_avx512(void) {
    return NULL;
}
#endif
