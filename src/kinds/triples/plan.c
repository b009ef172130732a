/* plan: from a triples stream's options to its columns and the arrays that fill them. */
#include <inttypes.h>

#include "base/fraction.h"
#include "kinds/common/lookup.h"
#include "kinds/triples/triples.h"

static int check_options(const struct kind_plan *plan, const struct triples_plan *own,
                         struct error *err) {
    if (plan->split != SPLIT_TRAIN && own->side != SIDE_HEAD && own->side != SIDE_TAIL)
        return error_set(err, -EINVAL,
                         "the %s split needs side=\"head\" or side=\"tail\"; open a stream for "
                         "each, so that every triple is scored on both",
                         split_names[plan->split]);
    if (plan->batch_size % (uint64_t)own->chunk_size)
        return error_set(err, -EINVAL,
                         "chunk_size %" PRId64 " does not divide batch_size %" PRIu64
                         "; change one of them",
                         own->chunk_size, plan->batch_size);
    if (own->exclude == EXCLUDE_KNOWN && own->chunk_size > 1)
        return error_set(err, -EINVAL,
                         "exclude=\"known\" needs chunk_size=1; with chunks, use mask_known");
    if (own->exclude == EXCLUDE_POSITIVE && own->chunk_size > EXCLUDING_CHUNK_LIMIT)
        return error_set(err, -E2BIG,
                         "with exclude=\"positive\", chunk_size is at most %d; lower it, or use "
                         "mask_known",
                         EXCLUDING_CHUNK_LIMIT);
    if (own->partition == PARTITION_RELATION && own->fraction != FRACTION_ONE)
        return error_set(err, -EINVAL,
                         "partition=\"relation\" covers all the triples; leave out fraction");
    return 0;
}

static void find_arrays(const struct kind_plan *plan, struct triples_plan *own) {
    const store_t *store = plan->store;
    const struct triples_shape *shape = store_array(store, "triples", "shape", NULL);
    const char *split = split_names[plan->split];
    bool training = plan->split == SPLIT_TRAIN;
    uint64_t before = kind_rows_before(plan);
    own->count = kind_rows_in(plan, plan->split);
    own->triples = store_array(store, split, "triples", NULL);
    own->triple_weights = (const float *)store_array(store, "triples", "weights", NULL) + before;
    if (own->partition == PARTITION_RELATION)
        own->by_relation = store_array(store, split, "by_relation", NULL);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        own->queries[side] =
            (const uint32_t *)store_array(store, side_names[side], "queries", NULL) + before;
        stored_pairset(store, triples_set_name(training, side),
                       training ? shape->train_entities : shape->entities, &own->answers[side]);
    }
}

int triples_plan(struct kind_plan *plan, struct error *err) {
    struct triples_plan *own = plan->own;
    TRY(check_options(plan, own, err));
    find_arrays(plan, own);
    bool both = own->side == SIDE_BOTH;
    plan->turns = (struct kind_turns){"side", both ? side_names : side_names + own->side,
                                      both ? SIDE_COUNT : 1};
    plan->ranged = own->partition == PARTITION_RELATION;
    kind_add_column(plan, (struct kind_column){"head", .dtype = DTYPE_INT32});
    kind_add_column(plan, (struct kind_column){"relation", .dtype = DTYPE_INT32});
    kind_add_column(plan, (struct kind_column){"tail", .dtype = DTYPE_INT32});
    plan->samples = own->count; /* a ragged column must have room for any subset */
    if (own->negatives == TRIPLES_ALL_NEGATIVES) {
        kind_add_ragged(plan, &triples_kind, "known", DTYPE_INT32);
    } else {
        struct kind_column negative =
            kind_matrix("negative", DTYPE_INT32, (uint64_t)own->negatives);
        negative.shared_by = (uint64_t)own->chunk_size;
        kind_add_column(plan, negative);
        if (triples_has_mask(own))
            kind_add_column(plan, kind_matrix("negative_mask", DTYPE_BOOL, negative.width));
    }
    own->weight_column = plan->column_count;
    if (own->weights) kind_add_column(plan, (struct kind_column){"weight", .dtype = DTYPE_FLOAT32});
    plan->samples = fraction_ceil(own->fraction, own->count);
    own->subset = plan->samples < own->count;
    return 0;
}
