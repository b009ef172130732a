/* interactions: who touched which item. Shared by the files of this kind.
 *
 * Its index has, for each split, "<split>.pairs": struct pair (user, item), by user and then in
 * order of time, and the pair set of the same name. If the splits overlap in time, "<split>.ranks"
 * (uint32_t) has each pair's place among all of its user's. "train.counts" (uint32_t) has each
 * item's training pairs. "train.saturated" lists the users who have every item, and
 * "train.exhausted" those who have every item with a count. "train.owners" gives the place of a
 * pair's user among those with training pairs, whom "train.users" (uint32_t) lists unless they are
 * all. With test_negatives_path, "test.negatives" (uint32_t) has those of each pair, which start at
 * "test.negative_starts" (uint64_t, and one for the end). */
#pragma once
#include "kinds/kind.h"
#include "sample/weights.h"

enum holdout { HOLDOUT_LAST, HOLDOUT_LAST2, HOLDOUT_TIME, HOLDOUT_NONE };
enum test_ids { TEST_IDS_NAMES, TEST_IDS_INDEX };

struct interactions_settings {
    const char *user, *item, *time, *time_format, *rating;
    const char *from[SPLIT_COUNT]; /* valid_from and test_from */
    const json_t *user_map, *item_map, *test_negatives_path;
    double min_rating;
    int64_t min_user_items, holdout, expect_users, expect_items, test_ids;
};

/* How the rows of 'path' are divided among the splits. */
struct interactions_cut {
    bool cuts[SPLIT_COUNT];             /* the splits that are taken from them */
    bool by_time;                       /* else each user's latest items are */
    struct timestamp from[SPLIT_COUNT]; /* by_time: where each of those starts */
};

int interactions_cut(const struct interactions_settings *settings,
                     const struct source_settings *source, struct interactions_cut *cut,
                     const char **culprit, struct error *err);

/* A user who can have no negatives. */
struct saturated_user {
    uint64_t first_pair;  /* in train.pairs */
    uint64_t open_before; /* pairs before it of users who are not saturated */
};

enum { NEGATIVES_ALL = OPTION_WORD(0) };
enum interactions_shape { SHAPE_POINTWISE, SHAPE_PAIRWISE };
enum interactions_sampler { SAMPLER_UNIFORM, SAMPLER_POPULARITY };

/* The columns. Each shape starts with its own, and those that options add follow. */
enum { USER, ITEM };
enum { LABEL = ITEM + 1 };
enum { ITEMS = ITEM, ITEMS_MASK };
enum { NEGATIVE = ITEM + 1, NEGATIVE_MASK, NEGATIVE_LOGQ, ITEM_LOGQ, ITEM_LOGP };

struct interactions_plan {
    int64_t negatives, shape, sampler, history;
    double alpha;
    bool logq, seen;

    /* Fills the shape's own columns, and gives the place in pairs of each row's pair. */
    void (*fill)(const struct interactions_plan *own, const struct row_block *rows,
                 uint64_t *places);
    size_t history_column, seen_column;
    /* Of the splits that there are, train first: */
    struct pairset sets[SPLIT_COUNT];
    const struct pair *split_pairs[SPLIT_COUNT];
    const uint32_t *ranks[SPLIT_COUNT];
    size_t set_count, own_set;
    const struct pair *pairs; /* of the stream's split */
    const uint32_t *counts;
    const struct weights *weights; /* NULL if negatives are uniform */
    /* For training: */
    const struct run_index *owners;
    const uint32_t *trained; /* NULL if every user has training pairs */
    const struct saturated_user *saturated;
    size_t saturated_count;
    uint32_t drawable;     /* the items that can be drawn, which a saturated user has */
    uint64_t open_samples; /* those of users who are not saturated, which come first */
    /* For a published test set: */
    const uint32_t *listed;
    const uint64_t *listed_starts;
};

extern const struct kind interactions_kind;

int interactions_index(const struct index_job *job, struct error *err);
int interactions_plan(struct kind_plan *plan, struct error *err);
void interactions_row_lengths(const void *own, const struct row_block *rows, size_t length_id,
                              int64_t *sizes);
void interactions_fill(const void *own, const struct row_block *rows);

void interactions_fill_pointwise(const struct interactions_plan *own, const struct row_block *rows,
                                 uint64_t *places);
void interactions_fill_pairwise(const struct interactions_plan *own, const struct row_block *rows,
                                uint64_t *places);
void interactions_fill_candidates(const struct interactions_plan *own, const struct row_block *rows,
                                  uint64_t *places);
void interactions_fill_pairs(const struct interactions_plan *own, const struct row_block *rows,
                             uint64_t *places);
void interactions_fill_history(const struct interactions_plan *own, const struct row_block *rows,
                               const uint64_t *places);
void interactions_fill_seen(const struct interactions_plan *own, const struct row_block *rows);
