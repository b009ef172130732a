#include "kinds/interactions/indexing/split_sets.h"

#include <stdlib.h>

#include "kinds/common/pairset_file.h"
#include "sample/pairset_build.h"
#include "sample/run_index.h"

static struct pairset empty_set(const struct split_sets *sets) {
    return (struct pairset){.rows = sets->final_ids->users.count,
                            .columns = sets->final_ids->items.count};
}

/* Copies to out those of count pairs that are in none of the first earlier_splits, each once. out
 * may be pairs. All lists are by user, so they are walked together. */
static int list_new_pairs(const struct split_sets *sets, size_t earlier_splits,
                          const struct pair *pairs, uint64_t *count, struct pair *out,
                          struct error *err) {
    /* For each item, 1 + the latest user who is known to have it. */
    uint32_t *latest_user = array_zeroed(sets->final_ids->items.count, sizeof *latest_user);
    if (!latest_user) return error_memory(err);
    uint64_t next[SPLIT_COUNT] = {0};
    uint64_t kept = 0;
    for (uint64_t i = 0; i < *count; i++) {
        struct pair pair = pairs[i];
        for (size_t split = 0; split < earlier_splits; split++) {
            for (; next[split] < sets->rows[split]; next[split]++) {
                struct pair earlier = sets->pairs[split][next[split]];
                if (earlier.row > pair.row) break;
                if (earlier.row == pair.row) latest_user[earlier.column] = 1 + pair.row;
            }
        }
        if (latest_user[pair.column] == 1 + pair.row) continue;
        latest_user[pair.column] = 1 + pair.row;
        out[kept++] = pair;
    }
    free(latest_user);
    *count = kept;
    return 0;
}

/* This array is canonical, since batches differ by whether repeats are kept even if there are none.
 */
static int write_starts(const struct split_sets *sets, enum split split, struct error *err) {
    store_writer_t *writer = sets->job->writer;
    uint64_t start = 0;
    for (uint64_t user = 0; user <= sets->final_ids->users.count; user++) {
        while (start < sets->rows[split] && sets->pairs[split][start].row < user) start++;
        TRY(store_writer_append(writer, &start, sizeof start, err));
    }
    return store_writer_end(writer, split_names[split], "starts", STORE_CANONICAL, err);
}

int split_sets_write(const struct split_sets *sets, enum split split, struct error *err) {
    const struct interactions_settings *settings = sets->job->settings;
    const char *name = split_names[split];
    bool with_table = split == SPLIT_TRAIN;
    uint64_t count = sets->rows[split];
    if (settings->repeats != REPEATS_KEEP)
        return pairset_file_build(sets->job, name, empty_set(sets), sets->pairs[split], count,
                                  with_table, err);

    TRY(write_starts(sets, split, err));
    struct pair *distinct = array_zeroed(count, sizeof *distinct);
    if (!distinct) return error_memory(err);
    int rc = list_new_pairs(sets, split, sets->pairs[split], &count, distinct, err);
    if (!rc)
        rc = pairset_file_build(sets->job, name, empty_set(sets), distinct, count, with_table, err);
    free(distinct);
    return rc;
}

/* Gives the pairs their final ids, and drops those that lack one. Returns how many stay. */
static uint64_t renumber(const struct final_ids *final_ids, struct pair *pairs, uint64_t count) {
    uint64_t kept = 0;
    for (uint64_t i = 0; i < count; i++) {
        struct pair pair = {.row = id_table_final_id(&final_ids->users, pairs[i].row),
                            .column = id_table_final_id(&final_ids->items, pairs[i].column)};
        if (pair.row != NO_FINAL_ID && pair.column != NO_FINAL_ID) pairs[kept++] = pair;
    }
    return kept;
}

/* A counting sort. NULL if out of memory. */
static struct pair *sort_by_user(const struct pair *pairs, uint64_t count, size_t user_count) {
    uint64_t *next = array_zeroed(user_count + 1, sizeof *next);
    struct pair *sorted = next ? array_zeroed(count, sizeof *sorted) : NULL;
    if (sorted) {
        for (uint64_t i = 0; i < count; i++) next[pairs[i].row + 1]++;
        for (size_t user = 0; user < user_count; user++) next[user + 1] += next[user];
        for (uint64_t i = 0; i < count; i++) sorted[next[pairs[i].row]++] = pairs[i];
    }
    free(next);
    return sorted;
}

int split_sets_write_logged(const struct split_sets *sets, struct array *logged,
                            struct error *err) {
    struct pairset set = empty_set(sets);
    uint64_t count = renumber(sets->final_ids, logged->data, logged->size / sizeof(struct pair));
    struct pair *pairs = sort_by_user(logged->data, count, set.rows);
    if (!pairs) return error_memory(err);
    array_free(logged);

    int rc = list_new_pairs(sets, 1, pairs, &count, pairs, err);
    if (!rc) rc = pairset_build(&set, pairs, count, false, sets->job->threads, err);
    if (!rc) rc = pairset_file_write(sets->job, "logged", &set, STORE_CANONICAL, err);
    pairset_free(&set);
    free(pairs);
    return rc;
}

/* Where the training pairs end of the user whose first one is at first. */
static uint64_t end_of_run(const struct split_sets *sets, uint64_t first) {
    const struct pair *pairs = sets->pairs[SPLIT_TRAIN];
    uint64_t end = first;
    while (end < sets->rows[SPLIT_TRAIN] && pairs[end].row == pairs[first].row) end++;
    return end;
}

/* Of one user's pairs. marks has an entry for each item, and none yet for this user. */
static uint32_t count_distinct_items(const struct pair *first, const struct pair *end,
                                     uint32_t *marks) {
    uint32_t count = 0;
    for (const struct pair *pair = first; pair < end; pair++) {
        count += marks[pair->column] != 1 + pair->row;
        marks[pair->column] = 1 + pair->row;
    }
    return count;
}

/* Writes the list of the users who have this many distinct training items, and counts them. */
static int write_saturated(const struct split_sets *sets, const char *part, uint32_t size,
                           uint32_t *marks, uint64_t *count, struct error *err) {
    const struct pair *pairs = sets->pairs[SPLIT_TRAIN];
    memset(marks, 0, sets->final_ids->items.count * sizeof *marks);
    struct saturated_user next = {0};
    *count = 0;
    while (next.first_pair < sets->rows[SPLIT_TRAIN]) {
        uint64_t first = next.first_pair;
        uint64_t end = end_of_run(sets, first);
        if (end - first >= size &&
            count_distinct_items(pairs + first, pairs + end, marks) == size) {
            TRY(store_writer_append(sets->job->writer, &next, sizeof next, err));
            ++*count;
        } else {
            next.unsaturated_before += end - first;
        }
        next.first_pair = end;
    }
    return store_writer_end(sets->job->writer, "train", part, STORE_DERIVED, err);
}

static uint32_t count_nonzero(const uint32_t *values, uint32_t count) {
    uint32_t nonzero = 0;
    for (uint32_t i = 0; i < count; i++) nonzero += values[i] > 0;
    return nonzero;
}

/* counts starts as zeros, and is then reused for marks. */
static int write_counts(struct split_sets *sets, uint32_t *counts, struct error *err) {
    uint32_t item_count = sets->final_ids->items.count;
    for (uint64_t i = 0; i < sets->rows[SPLIT_TRAIN]; i++)
        counts[sets->pairs[SPLIT_TRAIN][i].column]++;
    TRY(store_writer_add(sets->job->writer, "train", "counts", STORE_DERIVED, counts,
                         item_count * sizeof *counts, err));
    uint32_t trained_items = count_nonzero(counts, item_count);

    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++)
        for (uint64_t i = 0; i < sets->rows[split]; i++) counts[sets->pairs[split][i].column] = 1;
    sets->absent_items = item_count - count_nonzero(counts, item_count);

    uint64_t exhausted_users;
    TRY(write_saturated(sets, "saturated", item_count, counts, &sets->saturated_users, err));
    return write_saturated(sets, "exhausted", trained_items, counts, &exhausted_users, err);
}

/* runs starts as zeros. */
static int write_user_runs(const struct split_sets *sets, struct run_index *runs,
                           size_t run_entries, struct error *err) {
    store_writer_t *writer = sets->job->writer;
    uint64_t rows = sets->rows[SPLIT_TRAIN];
    uint32_t run_count = 0;
    for (uint64_t first = 0; first < rows; run_count++) {
        uint64_t end = end_of_run(sets, first);
        run_index_enter(runs, run_count, first, end - first);
        first = end;
    }
    TRY(store_writer_add(writer, "train", "owners", STORE_DERIVED, runs, run_entries * sizeof *runs,
                         err));
    if (run_count == sets->final_ids->users.count) return 0;

    for (uint64_t first = 0; first < rows; first = end_of_run(sets, first))
        TRY(store_writer_append(writer, &sets->pairs[SPLIT_TRAIN][first].row, sizeof(uint32_t),
                                err));
    return store_writer_end(writer, "train", "users", STORE_DERIVED, err);
}

int split_sets_write_for_training(struct split_sets *sets, struct error *err) {
    size_t run_entries = divide_up(sets->rows[SPLIT_TRAIN], RUN_INDEX_PLACES);
    uint32_t *counts = array_zeroed(sets->final_ids->items.count, sizeof *counts);
    struct run_index *runs = array_zeroed(run_entries, sizeof *runs);
    int rc = counts && runs ? write_counts(sets, counts, err) : error_memory(err);
    if (!rc) rc = write_user_runs(sets, runs, run_entries, err);
    free(counts);
    free(runs);
    return rc;
}
