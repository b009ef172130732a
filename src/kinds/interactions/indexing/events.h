/* events: the rows of an interactions dataset that pass min_rating and whose label is not 0, in
 * file order, with users and items numbered by first appearance. */
#pragma once
#include "kinds/common/numbering.h"
#include "kinds/interactions/indexing/field_rows.h"
#include "kinds/interactions/interactions.h"

struct events {
    struct numbering user_ids, item_ids;
    struct array users, items; /* uint32_t */
    /* The two parts of each row's time. Either array may end early, and the rest counts as 0. */
    struct array times;      /* int64_t */
    struct array billionths; /* uint32_t */
    struct array origins;    /* uint64_t: the origin of each row that events_append has added */
    /* With dense or categorical: the fields of every row that was read, and the number of each
     * event's among those, as a size_t. */
    struct field_rows values;
    struct array value_numbers;
    struct array logged; /* struct pair: the rows of 0 that training may use, in file order */
    size_t count;
    size_t ends[SPLIT_COUNT]; /* where the rows of each split's files end */
    struct source_totals totals;
    uint64_t low_rated;                      /* the rows that min_rating has left out */
    uint64_t zero_labels;                    /* the rows whose label is 0 */
    bool untimed;                            /* some files have no times */
    bool times_are_numbers, times_are_dates; /* both can be true */
};

/* Sets the times of count rows that are about to be added. */
int events_add_times(struct events *events, const struct timestamp *times, size_t count,
                     struct error *err);

/* Keeps only the rows whose user and item are both marked. */
void events_keep(struct events *events, const bool *users, const bool *items);

/* To take rows out, copy each row that stays over an earlier one, and then drop the rest. */
void events_move(struct events *events, size_t from, size_t to);
void events_truncate(struct events *events, size_t count);

/* Adds a row at the end. Among rows with the same time, it is ordered as if it stood just before
 * the row numbered origin. Origins must not decrease from one call to the next. */
int events_append(struct events *events, struct pair pair, struct timestamp time, uint64_t origin,
                  struct error *err);
void events_free_rows(struct events *events); /* keeps the ids and the counts */
void events_free(struct events *events);

static inline struct timestamp events_time(const struct events *events, size_t row) {
    const int64_t *times = events->times.data;
    const uint32_t *billionths = events->billionths.data;
    return (struct timestamp){
        .whole = row < events->times.size / sizeof *times ? times[row] : 0,
        .billionths = row < events->billionths.size / sizeof *billionths ? billionths[row] : 0};
}

/* A number by which rows sort in file order. Rows that were read get odd numbers, which leaves an
 * even one before each for the rows that were appended. */
static inline uint64_t events_file_order(const struct events *events, size_t row) {
    const uint64_t *origins = events->origins.data;
    size_t first_appended = events->count - events->origins.size / sizeof *origins;
    if (row < first_appended) return 2 * row + 1;
    return 2 * origins[row - first_appended];
}
