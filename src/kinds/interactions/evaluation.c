/* evaluation: a held-out pair among its candidates. Sample s is pair s. */
#include <string.h>

#include "kinds/interactions/interactions.h"
#include "sample/draw.h"
#include "sample/negatives.h"

/* Up to wanted negatives, and how many there were. */
static size_t find_negatives(const struct interactions_plan *own, uint64_t key, uint64_t place,
                             size_t wanted, uint32_t *items) {
    if (own->listed_starts) {
        size_t count = MIN(wanted, own->listed_starts[place + 1] - own->listed_starts[place]);
        memcpy(items, own->listed + own->listed_starts[place], count * sizeof *items);
        return count;
    }
    uint32_t user = own->pairs[place].row;
    key = draw_word(key, place);
    return own->weights ? negatives_distinct_weighted(own->sets, own->set_count, own->weights, key,
                                                      user, wanted, items)
                        : negatives_distinct(own->sets, own->set_count, key, user, wanted, items);
}

void interactions_fill_candidates(const struct interactions_plan *own, const struct row_block *rows,
                                  uint64_t *places) {
    uint32_t *users = rows->columns[USER], *items = rows->columns[ITEMS];
    bool *mask = rows->columns[ITEMS_MASK];
    size_t wanted = (size_t)own->negatives;
    for (size_t i = 0; i < rows->count; i++, items += wanted + 1, mask += wanted + 1) {
        struct pair pair = own->pairs[places[i] = rows->samples[i]];
        size_t found = find_negatives(own, rows->draw_key, places[i], wanted, items);
        memset(items + found, 0, (wanted - found) * sizeof *items);
        for (size_t j = 0; j < found; j++) mask[j] = items[j] != pair.column;
        memset(mask + found, false, wanted - found);
        users[i] = pair.row;
        items[wanted] = pair.column;
        mask[wanted] = true;
    }
}
