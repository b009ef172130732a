/* final_ids: gives the users and items that stay in the dataset the ids that batches use. The names
 * of a saved map come first, and the others follow by first appearance among the rows that stay.
 *
 * An event id is the number that a user or an item got in struct events, before any were dropped.
 */
#pragma once
#include "kinds/interactions/indexing/events.h"

#define NO_FINAL_ID UINT32_MAX

/* Translates between event ids and final ids, for the users or for the items. */
struct id_table {
    uint32_t count;
    uint32_t from_map;      /* how many of the first ids a saved map has fixed */
    struct array event_ids; /* uint32_t, by final id */
    struct array final_ids; /* uint32_t, by event id: 1 + the final id, or 0 for none */
};

struct final_ids {
    struct id_table users, items;
    bool *has_rows; /* by a user's event id; one from the map has an id even without */
};

/* Enters the names of user_map and item_map in events that are still empty. */
int final_ids_start(struct final_ids *final_ids, struct events *events, const struct index_job *job,
                    struct error *err);

/* Numbers the other users and items of the events, from which no more may be dropped. */
int final_ids_finish(struct final_ids *final_ids, const struct events *events,
                     const struct index_job *job, struct error *err);
void final_ids_free(struct final_ids *final_ids);

/* Gives an event id the next final id, unless it has one. */
int id_table_add(struct id_table *table, uint32_t event_id, struct error *err);

static inline uint32_t id_table_event_id(const struct id_table *table, uint32_t final_id) {
    return ((const uint32_t *)table->event_ids.data)[final_id];
}

/* Returns NO_FINAL_ID for one that was not added. */
static inline uint32_t id_table_final_id(const struct id_table *table, uint32_t event_id) {
    const uint32_t *entries = table->final_ids.data;
    if (event_id >= table->final_ids.size / sizeof *entries) return NO_FINAL_ID;
    return entries[event_id] - 1; /* 0 wraps to NO_FINAL_ID */
}
