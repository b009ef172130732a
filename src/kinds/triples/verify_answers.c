#include "kinds/triples/verify_answers.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "kinds/common/verify_pairset.h"

enum { TRIPLES_AHEAD = 16 }; /* of the one being checked, for prefetching */

/* A set of answers, and what the triples have shown of it so far. */
struct answer_set {
    struct index_pairset checked;
    uint64_t *keys;    /* for each row: the key of its query, or 0 */
    uint64_t *is_true; /* a bit for each member: some triple gives that answer */
};

struct side_check {
    const struct checked_graph *graph;
    enum side side;
    struct index_array queries;
    struct answer_set train, all; /* all has no rows unless some triples are held out */
    uint32_t *training_sizes;     /* for each row of all: how many of its answers train has */
};

/* Never 0. The rows of a set are in the order of these keys. */
static uint64_t key_of(struct triple triple, enum side side) {
    return (triple.entities[!side] + UINT64_C(1)) << 32 | triple.relation;
}

static int compare_members(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Returns false if the row lacks that answer. */
static bool mark_true(struct answer_set *answers, uint32_t row, uint32_t answer) {
    const struct pairset *set = &answers->checked.set;
    const uint32_t *member = bsearch(&answer, set->members + set->offsets[row],
                                     pairset_row_size(set, row), sizeof answer, compare_members);
    if (!member) return false;
    uint64_t at = (uint64_t)(member - set->members);
    answers->is_true[at / 64] |= UINT64_C(1) << (at % 64);
    return true;
}

/* queries has count entries, from that of the triple being checked on. */
static void prefetch_rows(const struct answer_set *answers, const uint32_t *queries,
                          uint64_t count) {
    const struct pairset *set = &answers->checked.set;
    if (count <= TRIPLES_AHEAD) return;
    uint32_t far = MIN(queries[TRIPLES_AHEAD], set->rows);
    uint32_t near = MIN(queries[TRIPLES_AHEAD / 2], set->rows);
    __builtin_prefetch(answers->keys + far);
    __builtin_prefetch(set->offsets + far);
    __builtin_prefetch(set->members + set->offsets[near]);
}

/* first is the number of triples in the earlier splits. */
static int enter_split(const struct side_check *check, enum split split, uint64_t first,
                       struct answer_set *answers, struct error *err) {
    const struct triple *triples = check->graph->splits[split].items;
    uint64_t count = check->graph->splits[split].count;
    const uint32_t *queries = (const uint32_t *)check->queries.items + first;
    for (uint64_t i = 0; i < count; i++) {
        prefetch_rows(answers, queries + i, count - i);
        uint32_t row = queries[i];
        uint64_t key = key_of(triples[i], check->side);
        if (row >= answers->checked.set.rows || (answers->keys[row] && answers->keys[row] != key))
            return array_fault(&check->queries, first + i, err,
                               "is %" PRIu32 ", which is not the row of its triple's query", row);
        answers->keys[row] = key;
        if (!mark_true(answers, row, triples[i].entities[check->side]))
            return array_fault(&check->queries, first + i, err,
                               "is %" PRIu32 ", a row of %s that lacks its triple's answer", row,
                               answers->checked.members.group);
    }
    return 0;
}

static int check_keys(const struct answer_set *answers, struct error *err) {
    for (uint32_t row = 0; row < answers->checked.set.rows; row++)
        if (answers->keys[row] <= (row ? answers->keys[row - 1] : 0))
            return array_fault(&answers->checked.offsets.array, row, err,
                               "starts a row that is of no query, or out of order");
    return 0;
}

/* A held-out query has its training answers too. Both sets are in the order of their keys. */
static int enter_training_answers(struct side_check *check, struct error *err) {
    const struct pairset *train = &check->train.checked.set;
    uint32_t train_row = 0;
    for (uint32_t row = 0; row < check->all.checked.set.rows; row++) {
        uint64_t key = check->all.keys[row];
        while (train_row < train->rows && check->train.keys[train_row] < key) train_row++;
        if (train_row == train->rows || check->train.keys[train_row] != key) continue;
        check->training_sizes[row] = pairset_row_size(train, train_row);
        for (uint64_t at = train->offsets[train_row]; at < train->offsets[train_row + 1]; at++)
            if (!mark_true(&check->all, row, train->members[at]))
                return array_fault(&check->all.checked.offsets.array, row, err,
                                   "starts a row that lacks the training answer %" PRIu32,
                                   train->members[at]);
    }
    return 0;
}

static int check_all_true(const struct answer_set *answers, struct error *err) {
    for (uint64_t at = 0; at < answers->checked.members.count; at++)
        if (!(answers->is_true[at / 64] >> (at % 64) & 1))
            return array_fault(&answers->checked.members, at, err, "is the answer of no triple");
    return 0;
}

static int compare_with_triples(struct side_check *check, struct error *err) {
    uint64_t first = 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        TRY(enter_split(check, split, first, split == SPLIT_TRAIN ? &check->train : &check->all,
                        err));
        first += check->graph->splits[split].count;
    }
    TRY(check_keys(&check->train, err));
    TRY(check_keys(&check->all, err));
    TRY(enter_training_answers(check, err));
    TRY(check_all_true(&check->train, err));
    return check_all_true(&check->all, err);
}

static bool allocate(struct answer_set *answers) {
    answers->keys = array_zeroed(answers->checked.set.rows, sizeof *answers->keys);
    answers->is_true =
        array_zeroed(divide_up(answers->checked.members.count, 64), sizeof *answers->is_true);
    return answers->keys && answers->is_true;
}

/* Each piece is one side. */
static int check_side(void *context, size_t worker, size_t side, size_t end, struct error *err) {
    (void)worker;
    (void)end;
    struct side_check *check = (struct side_check *)context + side;
    check->training_sizes = array_zeroed(check->all.checked.set.rows, sizeof(uint32_t));
    bool has_memory = check->training_sizes && allocate(&check->train) && allocate(&check->all);
    int rc = has_memory ? compare_with_triples(check, err) : error_memory(err);
    free(check->train.keys);
    free(check->train.is_true);
    free(check->all.keys);
    free(check->all.is_true);
    return rc;
}

static int find_arrays(const struct verify_job *job, struct side_check *check, struct error *err) {
    const struct checked_graph *graph = check->graph;
    TRY(verify_array(job, side_names[check->side], "queries", sizeof(uint32_t), graph->count,
                     &check->queries, err));
    struct pairset_form form = {.name = triples_set_name(true, check->side),
                                .rows = ANY_COUNT,
                                .columns = graph->shape.train_entities,
                                .least_members = 1};
    TRY(verify_pairset(job, form, &check->train.checked, err));
    if (graph->count == graph->splits[SPLIT_TRAIN].count) return 0;
    form.name = triples_set_name(false, check->side);
    form.columns = graph->shape.entities;
    return verify_pairset(job, form, &check->all.checked, err);
}

struct weight_check {
    const struct side_check *sides;
    struct index_array weights;
};

static uint32_t count_training_answers(const struct side_check *check, uint64_t position) {
    uint32_t row = ((const uint32_t *)check->queries.items)[position];
    bool is_training = position < check->graph->splits[SPLIT_TRAIN].count;
    return is_training ? pairset_row_size(&check->train.checked.set, row)
                       : check->training_sizes[row];
}

static int check_weights(void *context, uint64_t first, uint64_t end, struct error *err) {
    const struct weight_check *check = context;
    const float *weights = check->weights.items;
    for (uint64_t i = first; i < end; i++) {
        float expected = triples_weight(count_training_answers(&check->sides[SIDE_TAIL], i) +
                                        count_training_answers(&check->sides[SIDE_HEAD], i));
        if (weights[i] != expected)
            return array_fault(&check->weights, i, err, "is %.9g, and should be %.9g",
                               (double)weights[i], (double)expected);
    }
    return 0;
}

static int verify_weights(const struct verify_job *job, const struct side_check *sides,
                          struct error *err) {
    uint64_t count = sides->graph->count;
    struct weight_check check = {.sides = sides};
    TRY(verify_array(job, "triples", "weights", sizeof(float), count, &check.weights, err));
    return verify_in_pieces(job, count, count * sizeof(float), check_weights, &check, err);
}

int verify_answers(const struct verify_job *job, const struct checked_graph *graph,
                   struct error *err) {
    struct side_check sides[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        sides[side] = (struct side_check){.graph = graph, .side = side};
        TRY(find_arrays(job, &sides[side], err));
    }
    int rc = parallel_for(job->threads, SIDE_COUNT, 1, check_side, sides, err);
    if (!rc) rc = verify_weights(job, sides, err);
    for (enum side side = 0; side < SIDE_COUNT; side++) free(sides[side].training_sizes);
    return rc;
}
