/* events: the rows of an interactions dataset that pass min_rating, in file order, with users and
 * items numbered by first appearance. */
#pragma once
#include "kinds/common/numbering.h"
#include "kinds/interactions/interactions.h"

struct events {
    struct numbering user_ids, item_ids;
    struct array users, items; /* uint32_t */
    struct array times;        /* int64_t; ends early if the last files have no times */
    struct array billionths;   /* uint32_t; ends with the last block that has a fraction */
    struct array origins;      /* uint64_t: for each appended row, the rows that came before it */
    size_t count;
    size_t ends[SPLIT_COUNT]; /* where the rows of each split's files end */
    struct source_totals totals;
    uint64_t low_rated;
    bool untimed;       /* some files have no times */
    bool time_forms[2]; /* whether any time was a number, and any a date */
};

/* Fills events that have no rows yet. Call events_free after success or failure. */
int events_read(struct events *events, const struct index_job *job,
                const struct interactions_cut *cut, struct error *err);

/* For taking rows out: copies a row to an earlier place, and ends the rows at count. */
void events_move(struct events *events, size_t from, size_t to);
void events_truncate(struct events *events, size_t count);

/* Adds a row that ranks in file order as if it stood before row origin. Origins must not decrease.
 */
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

/* Ascends in file order. */
static inline uint64_t events_place(const struct events *events, size_t row) {
    size_t first_appended = events->count - events->origins.size / sizeof(uint64_t);
    return row < first_appended
               ? 2 * row + 1
               : 2 * ((const uint64_t *)events->origins.data)[row - first_appended];
}
