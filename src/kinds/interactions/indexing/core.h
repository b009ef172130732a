/* core: applies min_user_items and min_item_users. Dropping a user can leave an item with too few
 * users, and the other way round, so what stays is the largest set of rows in which both limits
 * hold: the k-core. The time and memory are linear in the rows, however long such a chain is. */
#pragma once
#include "kinds/interactions/indexing/events.h"

/* Takes the other rows out of events. */
int core_keep(struct events *events, const struct interactions_settings *settings,
              struct error *err);
