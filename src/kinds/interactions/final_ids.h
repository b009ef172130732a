/* final_ids: the users and items that stay, and their final numbers: those of a saved map first,
 * and then by first appearance among the rows of users who have min_user_items. */
#pragma once
#include "kinds/interactions/timelines.h"

/* Of users, or of items. */
struct roster {
    uint32_t count, saved; /* how many came from the map */
    struct array order;    /* uint32_t: for each final number, the number in events */
    struct array numbers;  /* uint32_t: for each number in events, 1 + the final one, or 0 */
};

struct final_ids {
    struct roster users, items;
    bool *dropped; /* by the user's number in events. One from the map keeps its number. */
};

/* Enters the names of user_map and item_map in events that are still empty. */
int final_ids_start(struct final_ids *final_ids, struct events *events, const struct index_job *job,
                    struct error *err);

int final_ids_finish(struct final_ids *final_ids, const struct events *events,
                     const struct timelines *timelines, const struct index_job *job,
                     struct error *err);
void final_ids_free(struct final_ids *final_ids);

/* Gives a number in events a final one, unless it has that. */
int roster_admit(struct roster *roster, uint32_t in_events, struct error *err);

static inline uint32_t roster_in_events(const struct roster *roster, uint32_t number) {
    return ((const uint32_t *)roster->order.data)[number];
}

/* UINT32_MAX for one that was not admitted. */
static inline uint32_t roster_number(const struct roster *roster, uint32_t in_events) {
    return in_events < roster->numbers.size / sizeof(uint32_t)
               ? ((const uint32_t *)roster->numbers.data)[in_events] - 1
               : UINT32_MAX;
}
