/* interactions: which user touched which item. This header is shared by the files of this kind.
 *
 * For each split, the index has:
 *   <split>.pairs   struct pair (user, item), by user and then in order of time
 *   <split>         the same pairs as a pair set, without those that an earlier split has
 *   <split>.starts  uint64_t, only with repeats: keep: where each user's pairs start, and one more
 *                   entry for the end. Otherwise the pair set's offsets say that.
 *   <split>.ranks   uint32_t, only if the splits overlap in time: each pair's position in time
 *                   among its user's pairs of all splits
 *
 * For training, it also has:
 *   train.counts     uint32_t: the number of training pairs of each item
 *   train.saturated  struct saturated_user: the users who have every item
 *   train.exhausted  the same for those who have every item that has training pairs
 *   train.owners     struct run_index over train.pairs, with one run for each user who has any
 *   train.users      uint32_t, only if some users have no training pairs: the user of each run
 *
 * With dense or categorical, each split also has:
 *   <split>.values  a row of each pair's own fields, as field_rows.h describes
 *   <split>.times   double, only if the files have times: each pair's
 *
 * With user_features or item_features, it has the arrays of side_table.h.
 *
 * With label, it also has:
 *   logged  a pair set: each user's logged negatives, without the user's training items
 *
 * With test_negatives_path, it also has:
 *   test.negatives        uint32_t: the published negatives of one test pair after another
 *   test.negative_starts  uint64_t: where each pair's start, and one more entry for the end */
#pragma once
#include "kinds/common/time_cut.h"
#include "kinds/encoder/settings.h"
#include "kinds/interactions/field_columns.h"
#include "kinds/kind.h"
#include "sample/weights.h"

enum holdout { HOLDOUT_LAST, HOLDOUT_LAST2, HOLDOUT_TIME, HOLDOUT_NONE, HOLDOUT_RANDOM };
enum repeats { REPEATS_FIRST, REPEATS_LAST, REPEATS_KEEP };
enum test_ids { TEST_IDS_NAMES, TEST_IDS_INDEX };

enum interactions_side { SIDE_USER, SIDE_ITEM, SIDE_TABLES };

struct interactions_settings {
    const char *user, *item, *time, *time_format, *rating, *label;
    const char *from[SPLIT_COUNT]; /* valid_from and test_from */
    const json_t *user_map, *item_map, *test_negatives_path;
    double min_rating;
    int64_t min_user_items, holdout, expect_users, expect_items, test_ids;
    int64_t min_item_users;
    int64_t repeats;                /* an enum repeats; OPTION_UNSET means first, with a warning */
    int64_t fractions[SPLIT_COUNT]; /* valid_fraction and test_fraction */
    int64_t split_seed, folds, fold;
    bool keep_cold_users;
    struct encoder_settings values;         /* only dense and categorical */
    const json_t *side_tables[SIDE_TABLES]; /* user_features and item_features */
};

static inline bool interactions_has_values(const struct interactions_settings *settings) {
    return settings->values.dense || settings->values.categorical;
}

enum cut_rule {
    CUT_LATEST, /* each split takes one of each user's latest events */
    CUT_BY_TIME,
    CUT_AT_RANDOM,
};

/* How the rows of 'path' are divided among the splits. */
struct interactions_cut {
    bool cuts[SPLIT_COUNT]; /* whether each split is taken from those rows */
    enum cut_rule rule;
    struct time_cut times; /* for CUT_BY_TIME */
};

/* Works out the cut from the config keys. On failure *culprit is the key at fault. */
int interactions_cut(const struct interactions_settings *settings,
                     const struct source_settings *source, struct interactions_cut *cut,
                     const char **culprit, struct error *err);

/* A user who has every item that can be drawn, and so can have no negatives. */
struct saturated_user {
    uint64_t first_pair;         /* the user's first position in train.pairs */
    uint64_t unsaturated_before; /* the pairs before that whose users are not saturated */
};

/* The pairs of the saturated users who come before this one. */
static inline uint64_t saturated_pairs_before(const struct saturated_user *user) {
    return user->first_pair - user->unsaturated_before;
}

enum { NEGATIVES_ALL = OPTION_WORD(0) };
enum interactions_shape {
    SHAPE_POINTWISE,
    SHAPE_PAIRWISE,
    SHAPE_SEQUENCE,
    SHAPE_USERS,
    SHAPE_ITEMS
};
enum interactions_sampler { SAMPLER_UNIFORM, SAMPLER_POPULARITY, SAMPLER_LOGGED };
enum interactions_windows { WINDOWS_ALL, WINDOWS_LAST };
enum interactions_candidates { CANDIDATES_TRAIN, CANDIDATES_PRESENT, CANDIDATES_ALL };
enum { POPULAR_CANDIDATE_LIMIT = 1000 }; /* a row can take time in the square of their number */

/* The pair that each row of a block is about. A pointwise negative is about the pair that it was
 * drawn for. */
struct row_pairs {
    uint64_t positions[SAMPLE_BLOCK]; /* in the pairs of the stream's split */
    uint32_t users[SAMPLE_BLOCK];
    /* Each row's own item, which may be a negative. Pointwise rows set it only for features. */
    uint32_t items[SAMPLE_BLOCK];
};

/* The columns that hold the values of events: of a row's own, or of those in its history. */
struct value_columns {
    size_t time, categorical, dense;
};

struct interactions_plan;

/* Fills the columns that are particular to one form of batch, and finds the rows' pairs. */
typedef void interactions_fill_fn(const struct interactions_plan *plan,
                                  const struct row_block *rows, struct row_pairs *pairs);

struct interactions_plan {
    /* The stream's options. */
    int64_t negatives, shape, sampler, history, windows, mask, candidates;
    double alpha;
    bool logq, seen, values, features;

    interactions_fill_fn *fill;
    /* The index of each column that the stream has. */
    struct {
        size_t user, item, label, items, items_mask, negative, negative_mask;
        size_t negative_logq, item_logq, item_logp, history, history_length, seen;
        size_t target, target_mask, has_negatives, negative_logged;
        struct value_columns values, history_values;
    } columns;

    /* These four have an entry for each split that has rows, starting with train. */
    struct pairset sets[SPLIT_COUNT];
    const struct pair *split_pairs[SPLIT_COUNT];
    const uint64_t *starts[SPLIT_COUNT]; /* where each user's pairs start in split_pairs */
    const uint32_t *ranks[SPLIT_COUNT];  /* each pair's position in time; see <split>.ranks above */
    size_t set_count;
    size_t stream_set;        /* the entry of the stream's split */
    const struct pair *pairs; /* of the stream's split */
    bool keeps_repeats;

    const uint32_t *counts;        /* the training pairs of each item */
    const struct weights *weights; /* NULL if negatives are uniform over all items */
    struct pairset logged;         /* for SAMPLER_LOGGED */

    /* For values, with an entry for each split as above. The times are NULL if there are none. */
    struct field_layout value_layout;
    const uint32_t *value_rows[SPLIT_COUNT];
    const double *times[SPLIT_COUNT];

    struct field_columns side_tables[SIDE_TABLES]; /* for features */

    /* For training. */
    const struct run_index *user_runs;
    const uint32_t *user_of_run; /* NULL if every user has a run */
    const struct saturated_user *saturated;
    size_t saturated_count;
    uint64_t saturated_pairs;     /* of all those users */
    uint32_t drawable;            /* the number of items that can be drawn */
    uint64_t unsaturated_samples; /* those of users who are not saturated, which come first */

    /* For sequences: how many windows the users before each have, and one more entry for all. */
    const uint64_t *window_starts;

    /* For a published test set, and otherwise NULL. */
    const uint32_t *published_negatives;
    const uint64_t *published_starts;
};

extern const struct kind interactions_kind;

int interactions_index(const struct index_job *job, struct error *err);
int interactions_verify(const store_t *store, const json_t *info, size_t threads,
                        struct error *err);
int interactions_plan(struct kind_plan *plan, struct error *err);
void interactions_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                              int64_t *lengths);
void interactions_fill(const void *context, const struct row_block *rows);

interactions_fill_fn interactions_fill_pointwise;
interactions_fill_fn interactions_fill_pairwise;
interactions_fill_fn interactions_fill_candidates; /* a held-out pair among some negatives */
interactions_fill_fn interactions_fill_pairs;      /* a held-out pair alone */

void interactions_fill_history(const struct interactions_plan *plan, const struct row_block *rows,
                               const struct row_pairs *pairs);
void interactions_fill_seen(const struct interactions_plan *plan, const struct row_block *rows,
                            const struct row_pairs *pairs);

/* The number of a user's training pairs, with any repeats. */
static inline uint64_t interactions_train_size(const struct interactions_plan *plan,
                                               uint32_t user) {
    return plan->starts[0][user + 1] - plan->starts[0][user];
}

/* For streams in which sample s is pair s: finds each row's pair. */
static inline void interactions_read_pairs(const struct interactions_plan *plan,
                                           const struct row_block *rows, struct row_pairs *pairs) {
    const struct pair *all = plan->pairs;
    const uint64_t *samples = rows->samples;
    size_t count = rows->count;
    for (size_t i = 0; i < count; i++) {
        pairs->positions[i] = samples[i];
        __builtin_prefetch(&all[samples[i]]);
    }
    for (size_t i = 0; i < count; i++) {
        pairs->users[i] = all[samples[i]].row;
        pairs->items[i] = all[samples[i]].column;
    }
}
