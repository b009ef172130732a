/* Tests of src/sample: that its results are exact, evenly distributed and the same on any CPU. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "sample/draw.h"
#include "sample/kernels.h"
#include "sample/negatives.h"
#include "sample/pairset_build.h"
#include "sample/permutation.h"
#include "unit.h"

/* A chi-square test, turned into a normal z-score by the Wilson-Hilferty approximation. It fails at
 * five standard deviations on either side, so counts that are too even fail too. */
static void assert_uniform(const uint32_t *counts, size_t cells, const char *what, uint64_t size) {
    if (cells < 2) return;
    double total = 0;
    for (size_t i = 0; i < cells; i++) total += counts[i];
    double expected = total / (double)cells;
    double chi_square = 0;
    for (size_t i = 0; i < cells; i++) chi_square += pow(counts[i] - expected, 2) / expected;
    double freedom = (double)cells - 1;
    double variance = 2 / (9 * freedom);
    double z = (cbrt(chi_square / freedom) - (1 - variance)) / sqrt(variance);
    if (fabs(z) > 5)
        fail_msg("%s at size %lu: chi-square %.1f on %.0f degrees", what, size, chi_square,
                 freedom);
}

enum { KERNEL_SETS = 3 };

/* The scalar, AVX2 or AVX-512 kernels. The scalar ones stand in for those that the CPU lacks. */
static const struct kernels *kernels_for(int set) {
    const struct kernels *sets[KERNEL_SETS] = {&kernels_scalar, kernels_avx2(), kernels_avx512()};
    return sets[set] ? sets[set] : &kernels_scalar;
}

static uint64_t value_at(const struct permutation *permutation, uint64_t position) {
    uint64_t value;
    permutation_range(permutation, position, 1, &value);
    return value;
}

UNIT(permutation_visits_each_value_once) {
    kernels_choose();
    for (uint64_t size = 1; size < 300000; size += size < 600 ? 1 : size / 3) {
        struct permutation permutation;
        bool *seen = calloc(size, 1);
        permutation_init(&permutation, size, size);
        for (uint64_t first = 0; first < size; first += SAMPLE_BLOCK) {
            uint64_t values[SAMPLE_BLOCK];
            size_t count = MIN(size - first, SAMPLE_BLOCK);
            permutation_range(&permutation, first, count, values);
            for (size_t i = 0; i < count; i++) {
                if (values[i] >= size || seen[values[i]])
                    fail_msg("size %lu: bad value at %lu", size, first + i);
                seen[values[i]] = true;
            }
        }
        free(seen);
    }
}

/* Numbers the size! orders of distinct values from 0, by their Lehmer code. */
static uint64_t rank_of_order(const uint64_t *values, size_t size) {
    uint64_t rank = 0;
    for (size_t i = 0; i < size; i++) {
        rank *= size - i;
        for (size_t j = i + 1; j < size; j++) rank += values[j] < values[i];
    }
    return rank;
}

UNIT(tiny_permutations_are_all_equally_likely) {
    enum { LARGEST = 7 };
    uint64_t orders = 1;
    for (uint64_t size = 1; size <= LARGEST; size++) {
        orders *= size;
        uint32_t *counts = calloc(orders, sizeof *counts);
        for (uint64_t epoch = 0; epoch < 40 * orders + 1000; epoch++) {
            struct permutation permutation;
            uint64_t values[LARGEST];
            permutation_init(&permutation, draw_key(size, epoch), size);
            permutation_range(&permutation, 0, size, values);
            counts[rank_of_order(values, size)]++;
        }
        assert_uniform(counts, orders, "orders", size);
        free(counts);
    }
}

/* A weak network shows in pairs of positions that share a half, not in single ones. */
UNIT(pairs_of_positions_are_independent) {
    static const uint64_t sizes[] = {8, 9, 10, 64, 65, 100, 128, 129};
    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        uint64_t size = sizes[s];
        for (uint64_t other = 1; other < size && other <= 16; other *= 16) {
            size_t cells = size * (size - 1);
            uint32_t *counts = calloc(cells, sizeof *counts);
            for (uint64_t epoch = 0; epoch < 20 * cells; epoch++) {
                struct permutation permutation;
                permutation_init(&permutation, draw_key(size, epoch), size);
                uint64_t a = value_at(&permutation, 0);
                uint64_t b = value_at(&permutation, other);
                counts[a * (size - 1) + b - (b > a)]++; /* b is never a */
            }
            assert_uniform(counts, cells, "pairs", size);
            free(counts);
        }
    }
}

UNIT(neighbours_in_a_long_epoch_are_unrelated) {
    enum { BINS = 64 };
    static const uint64_t sizes[] = {4970845, UINT64_C(1) << 27, 99308851, UINT64_C(3) << 40};
    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        uint32_t coarse[BINS * BINS] = {0};
        uint32_t fine[BINS * BINS] = {0};
        struct permutation permutation;
        permutation_init(&permutation, s, sizes[s]);
        for (uint64_t position = 0; position < 200000; position += 2) {
            uint64_t a = value_at(&permutation, position);
            uint64_t b = value_at(&permutation, position + 1);
            coarse[a * BINS / sizes[s] * BINS + b * BINS / sizes[s]]++;
            fine[a % BINS * BINS + b % BINS]++;
        }
        assert_uniform(coarse, COUNT_OF(coarse), "high bits", sizes[s]);
        assert_uniform(fine, COUNT_OF(fine), "low bits", sizes[s]);
    }
}

/* With this bound, a plain multiply would make every third value twice as likely. */
UNIT(draws_have_no_bias_at_awkward_bounds) {
    uint32_t counts[3] = {0};
    for (uint64_t sample = 0; sample < 90000; sample++)
        counts[draw_below(1, sample, UINT32_C(3) << 30) % 3]++;
    assert_uniform(counts, 3, "residues", 3);
}

static void compare_with_scalar(const struct kernels *vector) {
    if (!vector) {
        skip();
        return;
    }
    for (uint64_t trial = 0; trial < 3000; trial++) {
        uint64_t size = 600 + (draw_word(1, trial) >> (3 + trial % 60));
        size_t count = trial % SAMPLE_BLOCK + 1;
        uint64_t first = trial % 2 ? size - count : draw_word(2, trial) % (size - count);
        struct permutation permutation;
        permutation_init(&permutation, trial, size);
        uint64_t samples[SAMPLE_BLOCK], vector_samples[SAMPLE_BLOCK];
        kernels_scalar.permute(&permutation.network, first, count, samples);
        vector->permute(&permutation.network, first, count, vector_samples);
        assert_memory_equal(samples, vector_samples, count * sizeof *samples);

        uint32_t bound = 1 + (uint32_t)(draw_word(3, trial) >> (33 + trial % 31));
        uint32_t draws[SAMPLE_BLOCK], vector_draws[SAMPLE_BLOCK];
        kernels_scalar.draw(trial, samples, count, bound, draws);
        vector->draw(trial, samples, count, bound, vector_draws);
        assert_memory_equal(draws, vector_draws, count * sizeof *draws);
    }
}

UNIT(avx2_gives_the_scalar_results) {
    compare_with_scalar(kernels_avx2());
}

UNIT(avx512_gives_the_scalar_results) {
    compare_with_scalar(kernels_avx512());
}

static void check_groups(const struct kernels *tested, const uint64_t *samples, size_t count,
                         uint32_t group_size) {
    uint64_t groups[SAMPLE_BLOCK];
    struct group_lists lists;
    tested->find_groups(samples, count, group_size, groups, &lists);
    size_t firsts = 0;
    size_t others = 0;
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(groups[i], samples[i] / group_size);
        if (samples[i] % group_size == 0)
            assert_int_equal(lists.firsts[firsts++], i);
        else
            assert_int_equal(lists.others[others++], i);
    }
    assert_int_equal(lists.first_count, firsts);
    assert_int_equal(lists.other_count, others);
}

/* The samples lie on both sides of 2^32, where the vector kernel must give up. */
UNIT(groups_are_found_as_by_division) {
    for (uint64_t trial = 0; trial < 2000; trial++) {
        uint32_t group_size = 1 + draw_below(1, trial, trial % 2 ? 10 : 10001);
        uint64_t top = (UINT64_C(1) << (12 + trial % 24)) + trial % 3 - 1;
        size_t count = trial % 3 ? SAMPLE_BLOCK : 1 + draw_below(2, trial, SAMPLE_BLOCK);
        uint64_t samples[SAMPLE_BLOCK];
        for (size_t i = 0; i < count; i++)
            samples[i] = i % 2 ? top - i : draw_below_wide(trial, i, top);
        for (int kernel_set = 0; kernel_set < KERNEL_SETS; kernel_set++)
            check_groups(kernels_for(kernel_set), samples, count, group_size);
    }
}

UNIT(a_run_index_gives_each_element_its_run) {
    enum { ELEMENTS = SAMPLE_BLOCK };
    for (uint64_t trial = 0; trial < 300; trial++) {
        struct run_index table[ELEMENTS / RUN_INDEX_PLACES] = {0};
        uint64_t indexes[ELEMENTS];
        uint32_t expected[ELEMENTS], found[ELEMENTS];
        uint32_t longest = 1 + (uint32_t)trial % 100;
        uint32_t first = 0;
        for (uint32_t run = 0; first < ELEMENTS; run++) {
            uint32_t size = MIN(1 + draw_below(trial, run, longest), ELEMENTS - first);
            run_index_enter(table, run, first, size);
            for (uint32_t at = first; at < first + size; at++) {
                indexes[at] = at;
                expected[at] = run;
            }
            first += size;
        }
        for (int kernel_set = 0; kernel_set < KERNEL_SETS; kernel_set++) {
            kernels_for(kernel_set)->find_runs(table, indexes, ELEMENTS, found);
            assert_memory_equal(found, expected, sizeof found);
        }
    }
}

enum { ROWS = 24 };

/* Row 0 is empty and row 1 lacks only two columns; the others are sparse or, if dense, half full.
 */
static bool member(uint32_t row, uint32_t column, bool dense) {
    if (row == 0) return false;
    if (row == 1) return column != 3 && column != 70;
    return draw_below(row, column, dense ? 2 : 40 * row) == 0;
}

/* Only the first ROWS rows have members. Columns go in descending, so that the build has to sort.
 */
static struct pairset make_set(uint32_t rows, uint32_t columns, bool dense) {
    struct pair *pairs = calloc((size_t)ROWS * columns, sizeof *pairs);
    size_t count = 0;
    for (uint32_t row = 0; row < ROWS; row++)
        for (uint32_t column = columns; column-- > 0;)
            if (member(row, column, dense)) pairs[count++] = (struct pair){row, column};
    struct pairset set = {.rows = rows, .columns = columns};
    struct error err;
    assert_int_equal(pairset_build(&set, pairs, count, true, 3, &err), 0);
    free(pairs);
    assert_int_equal(pairset_uses_bitmap(&set), dense);
    return set;
}

static void check_probes_in_blocks(const struct pairset *set, bool dense) {
    for (size_t count = 1; count <= SAMPLE_BLOCK; count += 7) {
        uint32_t rows[SAMPLE_BLOCK], columns[SAMPLE_BLOCK];
        for (size_t i = 0; i < count; i++) {
            rows[i] = draw_below(count, 2 * i, ROWS);
            columns[i] = draw_below(count, 2 * i + 1, set->columns);
        }
        bool found[SAMPLE_BLOCK];
        pairset_probe(set, rows, columns, count, found);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(found[i], member(rows[i], columns[i], dense));
    }
}

UNIT(pair_sets_are_exact_as_bitmap_and_as_hash_set) {
    for (int variant = 0; variant < 2 * KERNEL_SETS; variant++) {
        bool dense = variant % 2;
        kernels = kernels_for(variant / 2);
        struct pairset set = make_set(600, dense ? 100 : 5000, dense);
        for (uint32_t row = 0; row < ROWS; row++) {
            uint32_t absent = 0;
            for (uint32_t column = 0; column < set.columns; column++) {
                bool found;
                pairset_probe(&set, &row, &column, 1, &found);
                assert_int_equal(found, member(row, column, dense));
                assert_int_equal(pairset_has(&set, row, column), found);
                if (!found) assert_int_equal(pairset_absent(&set, row, absent++), column);
            }
        }
        check_probes_in_blocks(&set, dense);
        pairset_free(&set);
    }
}

UNIT(a_row_of_any_size_is_probed_exactly) {
    enum { MEMBER_LIMIT = 300, COLUMNS = 3 * MEMBER_LIMIT + 5 };
    uint32_t members[MEMBER_LIMIT], columns[COLUMNS];
    for (uint32_t i = 0; i < MEMBER_LIMIT; i++) members[i] = 3 * i + 1;
    for (uint32_t i = 0; i < COLUMNS; i++) columns[i] = i * 7 % COLUMNS;
    for (int kernel_set = 0; kernel_set < KERNEL_SETS; kernel_set++) {
        kernels = kernels_for(kernel_set);
        for (uint64_t size = 0; size <= MEMBER_LIMIT; size++) {
            bool found[COLUMNS];
            uint64_t offsets[] = {0, size};
            struct pairset set = {
                .rows = 1, .columns = COLUMNS, .offsets = offsets, .members = members};
            pairset_probe_row(&set, 0, columns, COLUMNS, found);
            for (size_t i = 0; i < COLUMNS; i++)
                assert_int_equal(found[i], columns[i] % 3 == 1 && columns[i] / 3 < size);
        }
    }
}

UNIT(negatives_are_uniform_over_what_a_row_lacks) {
    enum { COLUMNS = 100 };
    struct pairset set = make_set(ROWS, COLUMNS, true);
    for (uint32_t row = 0; row < 4; row++) {
        uint32_t counts[COLUMNS] = {0};
        uint32_t rows[SAMPLE_BLOCK], drawn[SAMPLE_BLOCK];
        uint64_t samples[SAMPLE_BLOCK];
        for (uint64_t block = 0; block < 100; block++) {
            for (size_t i = 0; i < SAMPLE_BLOCK; i++) {
                rows[i] = row;
                samples[i] = block * SAMPLE_BLOCK + i;
            }
            negatives_draw(&set, NULL, 9, rows, samples, SAMPLE_BLOCK, drawn);
            for (size_t i = 0; i < SAMPLE_BLOCK; i++) counts[drawn[i]]++;
        }
        size_t absent = 0;
        for (uint32_t column = 0; column < COLUMNS; column++) {
            if (member(row, column, true))
                assert_int_equal(counts[column], 0);
            else
                counts[absent++] = counts[column];
        }
        assert_uniform(counts, absent, "negatives", row);
    }
    pairset_free(&set);
}

UNIT(weights_lay_the_absent_columns_end_to_end) {
    enum { COLUMNS = 300 };
    uint32_t counts[COLUMNS];
    for (uint32_t i = 0; i < COLUMNS; i++) counts[i] = i % 5 ? 1 + 9000 / (1 + i * 7 % 101) : 0;
    struct pairset set = make_set(ROWS, COLUMNS, true);
    struct weights *weights = weights_new(&set, counts, 0.75);
    for (uint32_t row = 0; row < ROWS; row++) {
        uint64_t point = 0;
        for (uint32_t column = 0; column < COLUMNS; column++) {
            if (member(row, column, true) || !counts[column]) continue;
            assert_int_equal(weights_absent(weights, &set, row, point), column);
            point += weights_of(weights, column);
            assert_int_equal(weights_absent(weights, &set, row, point - 1), column);
        }
        assert_int_equal(point, weights->lacked[row]);
    }

    /* The probability of each column, by the alias table, must follow its weight. */
    double probabilities[COLUMNS] = {0};
    for (uint32_t i = 0; i < COLUMNS; i++) {
        double keeps_column = weights->aliases[i].threshold / 0x1p31;
        probabilities[i] += keeps_column / COLUMNS;
        probabilities[weights->aliases[i].other] += (1 - keeps_column) / COLUMNS;
    }
    for (uint32_t i = 0; i < COLUMNS; i++) {
        double power = pow((double)counts[i] / counts[1], 0.75);
        assert_true(fabs((double)weights_of(weights, i) / (double)weights_of(weights, 1) - power) <
                    1e-12);
        assert_true(fabs(probabilities[i] / probabilities[1] - power) < 1e-7 &&
                    (counts[i] || probabilities[i] == 0));
    }
    free(weights);
    pairset_free(&set);
}

UNIT_MAIN(cmocka_unit_test(weights_lay_the_absent_columns_end_to_end),
          cmocka_unit_test(permutation_visits_each_value_once),
          cmocka_unit_test(tiny_permutations_are_all_equally_likely),
          cmocka_unit_test(pairs_of_positions_are_independent),
          cmocka_unit_test(neighbours_in_a_long_epoch_are_unrelated),
          cmocka_unit_test(draws_have_no_bias_at_awkward_bounds),
          cmocka_unit_test(avx2_gives_the_scalar_results),
          cmocka_unit_test(avx512_gives_the_scalar_results),
          cmocka_unit_test(groups_are_found_as_by_division),
          cmocka_unit_test(a_run_index_gives_each_element_its_run),
          cmocka_unit_test(pair_sets_are_exact_as_bitmap_and_as_hash_set),
          cmocka_unit_test(a_row_of_any_size_is_probed_exactly),
          cmocka_unit_test(negatives_are_uniform_over_what_a_row_lacks))
