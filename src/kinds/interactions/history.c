/* history: the columns that tell what a row's user has touched before, history and seen, which go
 * beside those of any shape. */
#include <string.h>

#include "kinds/interactions/interactions.h"

/* A run of one split's pairs. */
struct run {
    uint64_t first, end;
};

/* In training, the user's items. In evaluation, those of earlier splits. */
static size_t seen_sets(const struct interactions_plan *own) {
    return MAX(own->own_set, 1);
}

void interactions_row_lengths(const void *plan, const struct row_block *rows, size_t length_id,
                              int64_t *sizes) {
    (void)length_id;
    const struct interactions_plan *own = plan;
    for (size_t i = 0; i < rows->count; i++) {
        sizes[i] = 0;
        for (size_t s = 0; s < seen_sets(own); s++)
            sizes[i] += pairset_row_size(&own->sets[s], own->pairs[rows->samples[i]].row);
    }
}

void interactions_fill_seen(const struct interactions_plan *own, const struct row_block *rows) {
    const uint32_t *users = rows->columns[USER];
    uint32_t *seen = rows->columns[own->seen_column];
    for (size_t i = 0; i < rows->count; i++) {
        for (const struct pairset *set = own->sets; set < own->sets + seen_sets(own); set++) {
            size_t size = pairset_row_size(set, users[i]);
            memcpy(seen, set->members + set->offsets[users[i]], size * sizeof *seen);
            seen += size;
        }
    }
}

/* These fill the first room places of a history from the right, and return how many stay free. */
static size_t take_in_turn(const struct interactions_plan *own, const struct run *runs,
                           uint32_t *history, size_t room) {
    for (size_t s = own->own_set + 1; s--;) {
        size_t taken = MIN(room, runs[s].end - runs[s].first);
        const struct pair *pairs = own->split_pairs[s] + runs[s].end - taken;
        room -= taken;
        for (size_t i = 0; i < taken; i++) history[room + i] = pairs[i].column;
    }
    return room;
}

static size_t take_by_rank(const struct interactions_plan *own, struct run *runs, uint32_t *history,
                           size_t room) {
    uint32_t own_rank = own->ranks[own->own_set][runs[own->own_set].end];
    for (size_t s = 0; s < own->own_set; s++) {
        for (uint64_t low = runs[s].first; low < runs[s].end;) {
            uint64_t middle = (low + runs[s].end) / 2;
            if (own->ranks[s][middle] < own_rank)
                low = middle + 1;
            else
                runs[s].end = middle;
        }
    }
    for (; room; room--) {
        size_t latest = 0;
        int64_t highest = -1;
        for (size_t s = 0; s <= own->own_set; s++)
            if (runs[s].end > runs[s].first && own->ranks[s][runs[s].end - 1] > highest)
                latest = s, highest = own->ranks[s][runs[s].end - 1];
        if (highest < 0) break;
        history[room - 1] = own->split_pairs[latest][--runs[latest].end].column;
    }
    return room;
}

void interactions_fill_history(const struct interactions_plan *own, const struct row_block *rows,
                               const uint64_t *places) {
    const uint32_t *users = rows->columns[USER];
    uint32_t *history = rows->columns[own->history_column],
             *lengths = rows->columns[own->history_column + 1], pad = own->sets->columns;
    size_t width = (size_t)own->history;
    bool by_rank = own->own_set && own->ranks[0];
    for (size_t i = 0; i < rows->count; i++, history += width) {
        struct run runs[SPLIT_COUNT];
        for (size_t s = 0; s <= own->own_set; s++)
            runs[s] =
                (struct run){own->sets[s].offsets[users[i]], own->sets[s].offsets[users[i] + 1]};
        runs[own->own_set].end = places[i];
        size_t room = by_rank ? take_by_rank(own, runs, history, width)
                              : take_in_turn(own, runs, history, width);
        for (size_t j = 0; j < room; j++) history[j] = pad;
        lengths[i] = (uint32_t)(width - room);
    }
}
