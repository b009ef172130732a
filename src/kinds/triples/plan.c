/* plan: from a triples stream's options to its columns and the arrays that fill them. */
#include <inttypes.h>

#include "base/fraction.h"
#include "kinds/common/pairset_file.h"
#include "kinds/common/planning.h"
#include "kinds/triples/triples.h"

static int check_options(const struct kind_plan *plan, const struct triples_plan *stream,
                         struct error *err) {
    if (plan->split != SPLIT_TRAIN && stream->side != SIDE_HEAD && stream->side != SIDE_TAIL)
        return error_set(err, -EINVAL,
                         "the %s split needs side=\"head\" or side=\"tail\"; open a stream for "
                         "each, so that every triple is scored on both",
                         split_names[plan->split]);
    if (plan->batch_size % (uint64_t)stream->chunk_size)
        return error_set(err, -EINVAL,
                         "chunk_size %" PRId64 " does not divide batch_size %" PRIu64
                         "; change one of them",
                         stream->chunk_size, plan->batch_size);
    if (stream->exclude == EXCLUDE_KNOWN && stream->chunk_size > 1)
        return error_set(err, -EINVAL,
                         "exclude=\"known\" needs chunk_size=1; with chunks, use mask_known");
    if (stream->exclude == EXCLUDE_POSITIVE && stream->chunk_size > EXCLUDING_CHUNK_LIMIT)
        return error_set(err, -E2BIG,
                         "with exclude=\"positive\", chunk_size is at most %d; lower it, or use "
                         "mask_known",
                         EXCLUDING_CHUNK_LIMIT);
    if (stream->partition == PARTITION_RELATION && stream->fraction != FRACTION_ONE)
        return error_set(err, -EINVAL,
                         "partition=\"relation\" covers all the triples; leave out fraction");
    return 0;
}

static int find_arrays(const struct kind_plan *plan, struct triples_plan *stream,
                       struct error *err) {
    const store_t *store = plan->store;
    const char *split = split_names[plan->split];
    const struct triples_shape *shape;
    TRY(STORE_GET(store, "triples", "shape", &shape, 1, err));
    stream->count = kind_rows_in(plan, plan->split);
    TRY(STORE_GET(store, split, "triples", &stream->triples, stream->count, err));
    if (stream->partition == PARTITION_RELATION)
        TRY(STORE_GET(store, split, "by_relation", &stream->by_relation, stream->count, err));

    /* The weights and the queries run through all splits. */
    uint64_t before = kind_rows_before(plan);
    uint64_t total = 0;
    for (enum split each = SPLIT_TRAIN; each < SPLIT_COUNT; each++)
        total += kind_rows_in(plan, each);
    TRY(STORE_GET(store, "triples", "weights", &stream->triple_weights, total, err));
    stream->triple_weights += before;
    bool training = plan->split == SPLIT_TRAIN;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        TRY(STORE_GET(store, side_names[side], "queries", &stream->queries[side], total, err));
        stream->queries[side] += before;
        TRY(pairset_file_open(&stream->answers[side], store, triples_set_name(training, side),
                              training ? shape->train_entities : shape->entities, err));
    }
    return 0;
}

int triples_plan(struct kind_plan *plan, struct error *err) {
    struct triples_plan *stream = plan->context;
    TRY(check_options(plan, stream, err));
    TRY(find_arrays(plan, stream, err));
    bool both = stream->side == SIDE_BOTH;
    plan->attribute =
        (struct batch_attribute){.name = "side",
                                 .values = both ? side_names : side_names + stream->side,
                                 .count = both ? SIDE_COUNT : 1};
    plan->partitioned = stream->partition == PARTITION_RELATION;
    stream->columns.head = kind_add_column(plan, "head", DTYPE_INT32, shape_vector());
    stream->columns.relation = kind_add_column(plan, "relation", DTYPE_INT32, shape_vector());
    stream->columns.tail = kind_add_column(plan, "tail", DTYPE_INT32, shape_vector());
    if (stream->negatives == TRIPLES_ALL_NEGATIVES) {
        stream->columns.known = kind_add_column(plan, "known", DTYPE_INT32, shape_ragged(0));
    } else {
        uint64_t width = (uint64_t)stream->negatives;
        stream->columns.negative = kind_add_column(
            plan, "negative", DTYPE_INT32, shape_chunked(width, (uint64_t)stream->chunk_size));
        if (triples_has_mask(stream))
            stream->columns.negative_mask =
                kind_add_column(plan, "negative_mask", DTYPE_BOOL, shape_matrix(width));
    }
    if (stream->weights)
        stream->columns.weight = kind_add_column(plan, "weight", DTYPE_FLOAT32, shape_vector());
    plan->samples = fraction_ceil(stream->fraction, stream->count);
    stream->subset = plan->samples < stream->count;
    if (!triples_needs_answers(stream)) plan->locate = triples_locate;
    plan->sample_bytes = sizeof *stream->triples;
    if (stream->subset) plan->why_scattered = "fraction draws triples from all over the data";
    if (plan->partitioned) plan->why_scattered = "partition=\"relation\" sorts the triples anew";
    return 0;
}
