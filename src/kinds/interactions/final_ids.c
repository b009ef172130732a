#include "kinds/interactions/final_ids.h"

#include <stdlib.h>

#include "kinds/common/saved_numbering.h"

int roster_admit(struct roster *roster, uint32_t in_events, struct error *err) {
    if (roster_number(roster, in_events) != UINT32_MAX) return 0;
    size_t needed = (in_events + 1UL) * sizeof(uint32_t);
    if (roster->numbers.size < needed) TRY(array_resize(&roster->numbers, needed, err));
    ((uint32_t *)roster->numbers.data)[in_events] = ++roster->count;
    return array_append(&roster->order, &in_events, sizeof in_events, err);
}

static int read_map(struct roster *roster, struct strtab *names, const struct index_job *job,
                    const json_t *paths, struct error *err) {
    if (paths) TRY(saved_numbering_read(names, job, paths, NULL, err));
    for (; roster->saved < names->count; roster->saved++)
        TRY(roster_admit(roster, roster->saved, err));
    return 0;
}

int final_ids_start(struct final_ids *final_ids, struct events *events, const struct index_job *job,
                    struct error *err) {
    const struct interactions_settings *settings = job->settings;
    TRY(read_map(&final_ids->users, &events->user_ids.ids, job, settings->user_map, err));
    return read_map(&final_ids->items, &events->item_ids.ids, job, settings->item_map, err);
}

static void warn_of_strange_map(const struct roster *roster, const struct array *column,
                                const char *what, const struct index_job *job) {
    const uint32_t *numbers = column->data;
    size_t row = 0, rows = column->size / sizeof *numbers;
    while (roster->saved && row < rows && numbers[row] >= roster->saved) row++;
    if (rows && row == rows)
        report_note(job->report, LOG_WARNING,
                    "no name of %s_map is in the data, so every %s has a new number; check that "
                    "it is this dataset's '%s' lookup",
                    what, what, what);
}

/* Dropping a user can move an item's first appearance, so the items are numbered again. */
int final_ids_finish(struct final_ids *final_ids, const struct events *events,
                     const struct timelines *timelines, const struct index_job *job,
                     struct error *err) {
    uint64_t fewest =
        (uint64_t)((const struct interactions_settings *)job->settings)->min_user_items;
    size_t user_count = events->user_ids.ids.count, item_count = events->item_ids.ids.count;
    if (!(final_ids->dropped = array_zeroed(user_count, sizeof(bool)))) return error_memory(err);
    for (uint32_t user = 0; user < user_count; user++)
        if (!(final_ids->dropped[user] = timeline_size(&timelines->users[user]) < fewest))
            TRY(roster_admit(&final_ids->users, user, err));
    const uint32_t *users = events->users.data, *items = events->items.data;
    for (size_t row = 0; row < events->count && final_ids->items.count < item_count; row++)
        if (!final_ids->dropped[users[row]]) TRY(roster_admit(&final_ids->items, items[row], err));
    warn_of_strange_map(&final_ids->users, &events->users, "user", job);
    warn_of_strange_map(&final_ids->items, &events->items, "item", job);
    return 0;
}

void final_ids_free(struct final_ids *final_ids) {
    array_free(&final_ids->users.order);
    array_free(&final_ids->users.numbers);
    array_free(&final_ids->items.order);
    array_free(&final_ids->items.numbers);
    free(final_ids->dropped);
}
