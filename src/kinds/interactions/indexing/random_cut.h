/* random_cut: holdout: random. Each event has a hash of its user's and its item's names, so the
 * order of the rows does not matter. Put in the order of their hashes, the events form a circle,
 * and test and then valid each take an arc of an exact length. */
#pragma once
#include "kinds/interactions/indexing/events.h"

struct random_cut {
    uint64_t key;
    uint64_t *user_hashes, *item_hashes; /* of the names, by event id */
    /* The hashes at which test starts, valid starts, and valid ends. */
    uint64_t bounds[3];
};

/* Until random_cut_choose, every event is in train. Call random_cut_free after success or failure.
 */
int random_cut_init(struct random_cut *cut, const struct events *events,
                    const struct interactions_settings *settings, struct error *err);
void random_cut_free(struct random_cut *cut);

/* earlier is the number of the user's earlier events with the same item. */
uint64_t random_cut_hash(const struct random_cut *cut, uint32_t user, uint32_t item,
                         uint32_t earlier);

/* Sets the bounds, given the hashes of all events in any order. */
int random_cut_choose(struct random_cut *cut, const uint64_t *hashes, uint64_t count,
                      const struct interactions_settings *settings, struct error *err);

enum split random_cut_split_of(const struct random_cut *cut, uint64_t hash);
