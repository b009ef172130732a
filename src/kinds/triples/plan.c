/* plan: from a triples stream's options to its columns and the arrays that fill them. */
#include <inttypes.h>

#include "base/fraction.h"
#include "kinds/common/pairset_file.h"
#include "kinds/common/planning.h"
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

static int find_arrays(const struct kind_plan *plan, struct triples_plan *own, struct error *err) {
    const store_t *store = plan->store;
    const char *split = split_names[plan->split];
    const struct triples_shape *shape;
    TRY(STORE_GET(store, "triples", "shape", &shape, 1, err));
    own->count = kind_rows_in(plan, plan->split);
    TRY(STORE_GET(store, split, "triples", &own->triples, own->count, err));
    if (own->partition == PARTITION_RELATION)
        TRY(STORE_GET(store, split, "by_relation", &own->by_relation, own->count, err));

    /* The weights and the queries run through all splits. */
    uint64_t before = kind_rows_before(plan);
    uint64_t total = 0;
    for (enum split each = SPLIT_TRAIN; each < SPLIT_COUNT; each++)
        total += kind_rows_in(plan, each);
    TRY(STORE_GET(store, "triples", "weights", &own->triple_weights, total, err));
    own->triple_weights += before;
    bool training = plan->split == SPLIT_TRAIN;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        TRY(STORE_GET(store, side_names[side], "queries", &own->queries[side], total, err));
        own->queries[side] += before;
        TRY(pairset_file_open(&own->answers[side], store, triples_set_name(training, side),
                              training ? shape->train_entities : shape->entities, err));
    }
    return 0;
}

int triples_plan(struct kind_plan *plan, struct error *err) {
    struct triples_plan *own = plan->context;
    TRY(check_options(plan, own, err));
    TRY(find_arrays(plan, own, err));
    bool both = own->side == SIDE_BOTH;
    plan->attribute = (struct batch_attribute){.name = "side",
                                               .values = both ? side_names : side_names + own->side,
                                               .count = both ? SIDE_COUNT : 1};
    plan->partitioned = own->partition == PARTITION_RELATION;
    kind_add_column(plan, "head", DTYPE_INT32, shape_vector());
    kind_add_column(plan, "relation", DTYPE_INT32, shape_vector());
    kind_add_column(plan, "tail", DTYPE_INT32, shape_vector());
    plan->samples = own->count; /* a ragged column must have room for any subset */
    if (own->negatives == TRIPLES_ALL_NEGATIVES) {
        kind_add_column(plan, "known", DTYPE_INT32, kind_measure_ragged(plan, &triples_kind, 0));
    } else {
        uint64_t width = (uint64_t)own->negatives;
        kind_add_column(plan, "negative", DTYPE_INT32,
                        shape_chunked(width, (uint64_t)own->chunk_size));
        if (triples_has_mask(own))
            kind_add_column(plan, "negative_mask", DTYPE_BOOL, shape_matrix(width));
    }
    if (own->weights)
        own->weight_column = kind_add_column(plan, "weight", DTYPE_FLOAT32, shape_vector());
    plan->samples = fraction_ceil(own->fraction, own->count);
    own->subset = plan->samples < own->count;
    return 0;
}
