#include "kinds/interactions/indexing/core.h"

#include <assert.h>
#include <stdlib.h>

/* The users or the items, as one side of the graph of distinct pairs. */
struct side {
    size_t count;
    uint32_t least;    /* the neighbours that one needs in order to stay */
    uint32_t *degrees; /* how many of each one's neighbours have not been taken away */
    bool *stays;
    /* Each one's neighbours on the other side start at starts[n], and end at starts[n + 1]. */
    uint64_t *starts;
    uint32_t *neighbours;
    /* Those who have been dropped, and whose neighbours have not been told yet. */
    uint32_t *dropped;
    size_t dropped_count;
};

static int side_init(struct side *side, size_t count, int64_t least, struct error *err) {
    *side = (struct side){
        .count = count,
        .least = (uint32_t)MAX(least, 1),
        .degrees = array_zeroed(count, sizeof *side->degrees),
        .stays = array_zeroed(count, sizeof *side->stays),
        .starts = array_zeroed(count + 1, sizeof *side->starts),
        .dropped = array_zeroed(count, sizeof *side->dropped),
    };
    return side->degrees && side->stays && side->starts && side->dropped ? 0 : error_memory(err);
}

static void side_free(struct side *side) {
    free(side->degrees);
    free(side->stays);
    free(side->starts);
    free(side->neighbours);
    free(side->dropped);
}

/* Takes starts that hold each list's length, and makes them the lists' ends. Each moves back to its
 * list's start as side_prepend fills that. */
static int side_make_room(struct side *side, struct error *err) {
    for (size_t n = 0; n < side->count; n++) side->starts[n + 1] += side->starts[n];
    side->neighbours = array_zeroed(side->starts[side->count], sizeof *side->neighbours);
    return side->neighbours ? 0 : error_memory(err);
}

static void side_prepend(struct side *side, uint32_t owner, uint32_t neighbour) {
    side->starts[owner]--;
    side->neighbours[side->starts[owner]] = neighbour;
}

static int list_items_of_users(struct side *users, const struct events *events, struct error *err) {
    const uint32_t *row_users = events->users.data;
    const uint32_t *row_items = events->items.data;
    for (size_t row = 0; row < events->count; row++) users->starts[row_users[row]]++;
    TRY(side_make_room(users, err));
    for (size_t row = 0; row < events->count; row++)
        side_prepend(users, row_users[row], row_items[row]);
    return 0;
}

/* Leaves each item once in a user's list, and sets the degrees of both sides. */
static int drop_repeats(struct side *users, struct side *items, struct error *err) {
    uint32_t *latest_user = array_zeroed(items->count, sizeof *latest_user); /* counted from 1 */
    if (!latest_user) return error_memory(err);
    uint64_t kept = 0;
    for (uint32_t user = 0; user < users->count; user++) {
        uint64_t first = users->starts[user];
        users->starts[user] = kept;
        for (uint64_t at = first; at < users->starts[user + 1]; at++) {
            uint32_t item = users->neighbours[at];
            if (latest_user[item] == user + 1) continue;
            latest_user[item] = user + 1;
            users->neighbours[kept++] = item;
            items->degrees[item]++;
        }
        users->degrees[user] = (uint32_t)(kept - users->starts[user]);
    }
    users->starts[users->count] = kept;
    free(latest_user);
    return 0;
}

/* Lists only the users who stay so far, as the degrees count only those. */
static int list_users_of_items(struct side *items, const struct side *users, struct error *err) {
    for (size_t item = 0; item < items->count; item++) items->starts[item] = items->degrees[item];
    TRY(side_make_room(items, err));
    for (uint32_t user = 0; user < users->count; user++) {
        if (!users->stays[user]) continue;
        for (uint64_t at = users->starts[user]; at < users->starts[user + 1]; at++)
            side_prepend(items, users->neighbours[at], user);
    }
    return 0;
}

static void drop_those_with_too_few(struct side *side) {
    for (uint32_t n = 0; n < side->count; n++) {
        side->stays[n] = side->degrees[n] >= side->least;
        if (!side->stays[n]) side->dropped[side->dropped_count++] = n;
    }
}

/* Takes the dropped ones of a side away from their neighbours, who may be dropped in turn. */
static void tell_neighbours(struct side *side, struct side *other) {
    for (size_t i = 0; i < side->dropped_count; i++) {
        uint32_t gone = side->dropped[i];
        for (uint64_t at = side->starts[gone]; at < side->starts[gone + 1]; at++) {
            uint32_t neighbour = side->neighbours[at];
            assert(other->degrees[neighbour] > 0);
            other->degrees[neighbour]--;
            if (!other->stays[neighbour] || other->degrees[neighbour] >= other->least) continue;
            other->stays[neighbour] = false;
            other->dropped[other->dropped_count++] = neighbour;
        }
    }
    side->dropped_count = 0;
}

/* Whether a dropped item still has a user who stays. Otherwise no more can be dropped. */
static bool drops_reach_users(const struct side *items) {
    for (size_t i = 0; i < items->dropped_count; i++)
        if (items->degrees[items->dropped[i]] > 0) return true;
    return false;
}

static int find_core(struct side *users, struct side *items, const struct events *events,
                     struct error *err) {
    TRY(list_items_of_users(users, events, err));
    TRY(drop_repeats(users, items, err));
    drop_those_with_too_few(users);
    drop_those_with_too_few(items);
    tell_neighbours(users, items);
    if (!drops_reach_users(items)) return 0;

    TRY(list_users_of_items(items, users, err));
    while (items->dropped_count) {
        tell_neighbours(items, users);
        tell_neighbours(users, items);
    }
    return 0;
}

int core_keep(struct events *events, const struct interactions_settings *settings,
              struct error *err) {
    if (settings->min_user_items <= 1 && settings->min_item_users <= 1) return 0;
    struct side users = {0};
    struct side items = {0};
    int rc = side_init(&users, events->user_ids.ids.count, settings->min_user_items, err);
    if (!rc) rc = side_init(&items, events->item_ids.ids.count, settings->min_item_users, err);
    if (!rc) rc = find_core(&users, &items, events, err);
    if (!rc) events_keep(events, users.stays, items.stays);
    side_free(&users);
    side_free(&items);
    return rc;
}
