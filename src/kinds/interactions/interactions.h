/* interactions: who touched which item. Shared by the files of this kind.
 *
 * Its index has, for each split, "<split>.pairs": struct pair (user, item), by user and then in
 * order of time, and the pair set of the same name. "train.saturated" lists the users who have
 * every item. */
#pragma once
#include "kinds/kind.h"

enum holdout { HOLDOUT_LAST, HOLDOUT_LAST2, HOLDOUT_TIME, HOLDOUT_NONE };

struct interactions_keys {
    const char *user, *item, *time, *time_format, *rating;
    const char *from[SPLIT_COUNT]; /* valid_from and test_from */
    double min_rating;
    int64_t min_user_items, holdout, expect_users, expect_items;
};

/* How the rows of 'path' are divided among the splits. */
struct interactions_cut {
    bool cuts[SPLIT_COUNT];           /* the splits that are taken from them */
    bool by_time;                     /* else each user's latest items are */
    struct instant from[SPLIT_COUNT]; /* by_time: where each of those starts */
};

int interactions_cut(const struct interactions_keys *keys, const struct source_keys *source,
                     struct interactions_cut *cut, const char **culprit, struct error *err);

/* A user with every item, who can have no negatives. */
struct saturated_user {
    uint64_t first_pair;  /* in train.pairs */
    uint64_t open_before; /* pairs before it of users who are not saturated */
};

enum { NEGATIVES_ALL = OPTION_WORD(0) };

struct interactions_plan {
    int64_t negatives;
    enum split split;
    const struct pair *pairs;
    struct pairset sets[SPLIT_COUNT]; /* of the splits that there are, train first */
    size_t set_count, earlier_sets;
    const struct saturated_user *saturated;
    size_t saturated_count;
    uint64_t open_samples; /* those of users who are not saturated, which come first */
};

extern const struct kind interactions_kind;

int interactions_index(const struct kind_indexing *job, struct error *err);
int interactions_plan(struct kind_plan *plan, struct error *err);
void interactions_size(const void *own, const struct kind_rows *rows, int64_t *sizes);
void interactions_fill(const void *own, const struct kind_rows *rows);
