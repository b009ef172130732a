/* plan: from an interactions stream's options to its columns and the size of its epoch. */
#include "kinds/common/pairset_file.h"
#include "kinds/common/planning.h"
#include "kinds/interactions/features.h"
#include "kinds/interactions/sampler.h"
#include "kinds/interactions/sequence.h"
#include "kinds/interactions/stream_checks.h"
#include "kinds/interactions/values.h"

enum { DEFAULT_NEGATIVES = 4, DEFAULT_SEQUENCE_NEGATIVES = 1, DEFAULT_CANDIDATES = 99 };

/* Appends a split that has rows to the plan's sets. */
static int find_split(struct kind_plan *plan, struct interactions_plan *stream, enum split split,
                      uint32_t item_count, struct error *err) {
    const char *name = split_names[split];
    uint64_t rows = kind_rows_in(plan, split);
    size_t set = stream->set_count++;
    if (split == plan->split) stream->stream_set = set;
    TRY(pairset_file_open(&stream->sets[set], plan->store, name, item_count, err));
    TRY(STORE_GET(plan->store, name, "pairs", &stream->split_pairs[set], rows, err));
    stream->starts[set] = stream->sets[set].offsets;
    stream->keeps_repeats = store_has(plan->store, name, "starts");
    if (stream->keeps_repeats)
        TRY(STORE_GET(plan->store, name, "starts", &stream->starts[set],
                      stream->sets[set].rows + 1UL, err));
    if (!store_has(plan->store, name, "ranks")) return 0;
    return STORE_GET(plan->store, name, "ranks", &stream->ranks[set], rows, err);
}

static int find_arrays(struct kind_plan *plan, struct interactions_plan *stream,
                       struct error *err) {
    uint32_t item_count = (uint32_t)json_integer_value(json_object_get(plan->info, "num_items"));
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (kind_rows_in(plan, split)) TRY(find_split(plan, stream, split, item_count, err));
    stream->pairs = stream->split_pairs[stream->stream_set];
    TRY(STORE_GET(plan->store, "train", "counts", &stream->counts, item_count, err));
    const char *name = split_names[plan->split];
    if (!store_has(plan->store, name, "negative_starts")) return 0;
    uint64_t rows = kind_rows_in(plan, plan->split);
    TRY(STORE_GET(plan->store, name, "negative_starts", &stream->published_starts, rows + 1, err));
    return STORE_GET(plan->store, name, "negatives", &stream->published_negatives,
                     stream->published_starts[rows], err);
}

/* The arrays that give the user of a training pair without reading the pair. */
static int find_user_runs(struct kind_plan *plan, struct interactions_plan *stream,
                          struct error *err) {
    uint64_t entries = divide_up(kind_rows_in(plan, SPLIT_TRAIN), RUN_INDEX_PLACES);
    TRY(STORE_GET(plan->store, "train", "owners", &stream->user_runs, entries, err));
    uint64_t cold_users = (uint64_t)json_integer_value(json_object_get(plan->info, "cold_users"));
    if (!cold_users) return 0;
    return STORE_GET(plan->store, "train", "users", &stream->user_of_run,
                     stream->sets->rows - cold_users, err);
}

static void plan_pairwise(struct kind_plan *plan, struct interactions_plan *stream) {
    uint64_t width = (uint64_t)stream->negatives;
    stream->fill = interactions_fill_pairwise;
    stream->columns.item = kind_add_column(plan, "item", DTYPE_INT32, shape_vector());
    stream->columns.negative = kind_add_column(plan, "negative", DTYPE_INT32, shape_matrix(width));
    stream->columns.negative_mask =
        kind_add_column(plan, "negative_mask", DTYPE_BOOL, shape_matrix(width));
    if (!stream->logq) return;
    stream->columns.negative_logq =
        kind_add_column(plan, "negative_logq", DTYPE_FLOAT32, shape_matrix(width));
    stream->columns.item_logq = kind_add_column(plan, "item_logq", DTYPE_FLOAT32, shape_vector());
    stream->columns.item_logp = kind_add_column(plan, "item_logp", DTYPE_FLOAT32, shape_vector());
}

static int plan_pointwise(struct kind_plan *plan, struct interactions_plan *stream,
                          struct error *err) {
    stream->columns.item = kind_add_column(plan, "item", DTYPE_INT32, shape_vector());
    uint64_t saturated_pairs = stream->saturated_pairs;
    uint64_t group_size = (uint64_t)stream->negatives + 1;
    stream->unsaturated_samples = (plan->samples - saturated_pairs) * group_size;
    if (stream->unsaturated_samples >= UINT64_MAX / group_size)
        return error_set(err, -E2BIG,
                         "the epoch is too long with this many negatives; lower negatives");
    plan->samples = stream->unsaturated_samples + saturated_pairs;
    stream->fill = interactions_fill_pointwise;
    TRY(find_user_runs(plan, stream, err));
    stream->columns.label = kind_add_column(plan, "label", DTYPE_FLOAT32, shape_vector());
    return 0;
}

static int plan_training(struct kind_plan *plan, struct interactions_plan *stream,
                         struct error *err) {
    if (stream->negatives == OPTION_UNSET) {
        stream->negatives =
            stream->shape == SHAPE_SEQUENCE ? DEFAULT_SEQUENCE_NEGATIVES : DEFAULT_NEGATIVES;
        TRY(kind_resolve_option(plan, "negatives", stream->negatives, err));
    }
    if (stream->shape == SHAPE_POINTWISE) TRY(plan_pointwise(plan, stream, err));
    if (stream->shape == SHAPE_PAIRWISE) plan_pairwise(plan, stream);
    if (stream->shape == SHAPE_SEQUENCE) TRY(sequence_plan(plan, stream, err));
    if (stream->sampler == SAMPLER_LOGGED)
        stream->columns.negative_logged =
            kind_add_column(plan, "negative_logged", DTYPE_BOOL, shape_vector());
    return 0;
}

static int plan_evaluation(struct kind_plan *plan, struct interactions_plan *stream,
                           struct error *err) {
    if (stream->negatives == NEGATIVES_ALL) {
        stream->fill = interactions_fill_pairs;
        stream->seen = true;
        stream->columns.item = kind_add_column(plan, "item", DTYPE_INT32, shape_vector());
        return 0;
    }
    if (stream->negatives == OPTION_UNSET) {
        stream->negatives = stream->published_starts
                                ? json_integer_value(json_object_get(plan->info, "test_negatives"))
                                : DEFAULT_CANDIDATES;
        TRY(kind_resolve_option(plan, "negatives", stream->negatives, err));
    }
    stream->fill = interactions_fill_candidates;
    stream->columns.items =
        kind_add_column(plan, "items", DTYPE_INT32, shape_matrix((uint64_t)stream->negatives + 1));
    stream->columns.items_mask = kind_add_column(plan, "items_mask", DTYPE_BOOL,
                                                 shape_matrix((uint64_t)stream->negatives + 1));
    return 0;
}

int interactions_plan(struct kind_plan *plan, struct error *err) {
    struct interactions_plan *stream = plan->context;
    TRY(find_arrays(plan, stream, err));
    TRY(stream_checks_run(plan, stream, err));
    if (stream->shape == SHAPE_USERS || stream->shape == SHAPE_ITEMS)
        return features_plan_table(plan, stream, err);
    TRY(sampler_plan(plan, stream, err));
    plan->samples = kind_rows_in(plan, plan->split);
    stream->columns.user = kind_add_column(plan, "user", DTYPE_INT32, shape_vector());
    if (plan->split == SPLIT_TRAIN)
        TRY(plan_training(plan, stream, err));
    else
        TRY(plan_evaluation(plan, stream, err));
    if (stream->history) {
        stream->columns.history =
            kind_add_padded_column(plan, "history", DTYPE_INT32,
                                   shape_matrix((uint64_t)stream->history), stream->sets->columns);
        stream->columns.history_length =
            kind_add_padded_column(plan, "history_length", DTYPE_INT32, shape_vector(), 1);
    }
    if (stream->seen)
        stream->columns.seen = kind_add_column(plan, "seen", DTYPE_INT32, shape_ragged(0));
    if (stream->values) TRY(values_plan(plan, stream, err));
    return stream->features ? features_plan(plan, stream, err) : 0;
}
