#include "kinds/interactions/indexing/final_ids.h"

#include <stdlib.h>

#include "kinds/common/saved_numbering.h"

int id_table_add(struct id_table *table, uint32_t event_id, struct error *err) {
    if (id_table_final_id(table, event_id) != NO_FINAL_ID) return 0;
    size_t needed = (event_id + 1UL) * sizeof(uint32_t);
    if (table->final_ids.size < needed) TRY(array_resize(&table->final_ids, needed, err));
    table->count++;
    ((uint32_t *)table->final_ids.data)[event_id] = table->count;
    return array_append(&table->event_ids, &event_id, sizeof event_id, err);
}

static int read_map(struct id_table *table, struct strtab *names, const struct index_job *job,
                    const char *key, const json_t *paths, struct error *err) {
    struct saved_numbering saved = {.key = key, .paths = paths};
    if (paths) TRY(saved_numbering_read(names, job, &saved, err));
    for (; table->from_map < names->count; table->from_map++)
        TRY(id_table_add(table, table->from_map, err));
    return 0;
}

int final_ids_start(struct final_ids *final_ids, struct events *events, const struct index_job *job,
                    struct error *err) {
    const struct interactions_settings *settings = job->settings;
    TRY(read_map(&final_ids->users, &events->user_ids.ids, job, "user_map", settings->user_map,
                 err));
    return read_map(&final_ids->items, &events->item_ids.ids, job, "item_map", settings->item_map,
                    err);
}

static void warn_if_map_is_unused(const struct id_table *table, const struct array *column,
                                  const char *what, const struct index_job *job) {
    const uint32_t *event_ids = column->data;
    size_t rows = column->size / sizeof *event_ids;
    if (!table->from_map || !rows) return;
    for (size_t row = 0; row < rows; row++)
        if (event_ids[row] < table->from_map) return;
    report_note(job->report, LOG_WARNING,
                "no name of %s_map is in the data, so every %s has a new number; check that "
                "it is this dataset's '%s' lookup",
                what, what, what);
}

/* Numbers the users or the items that a column of events has, in order of first appearance. */
static int add_column(struct id_table *table, const struct array *column, size_t known,
                      struct error *err) {
    const uint32_t *event_ids = column->data;
    size_t rows = column->size / sizeof *event_ids;
    for (size_t row = 0; row < rows && table->count < known; row++)
        TRY(id_table_add(table, event_ids[row], err));
    return 0;
}

/* Numbers the items that were only ever shown, and never taken. */
static int add_logged_items(struct final_ids *final_ids, const struct events *events,
                            struct error *err) {
    const struct pair *logged = events->logged.data;
    for (size_t i = 0; i < events->logged.size / sizeof *logged; i++)
        if (final_ids->has_rows[logged[i].row])
            TRY(id_table_add(&final_ids->items, logged[i].column, err));
    return 0;
}

int final_ids_finish(struct final_ids *final_ids, const struct events *events,
                     const struct index_job *job, struct error *err) {
    const struct interactions_settings *settings = job->settings;
    size_t user_count = events->user_ids.ids.count;
    final_ids->has_rows = array_zeroed(user_count, sizeof *final_ids->has_rows);
    if (!final_ids->has_rows) return error_memory(err);
    const uint32_t *users = events->users.data;
    for (size_t row = 0; row < events->count; row++) final_ids->has_rows[users[row]] = true;

    TRY(add_column(&final_ids->users, &events->users, user_count, err));
    TRY(add_column(&final_ids->items, &events->items, events->item_ids.ids.count, err));
    if (settings->min_item_users <= 1) TRY(add_logged_items(final_ids, events, err));
    warn_if_map_is_unused(&final_ids->users, &events->users, "user", job);
    warn_if_map_is_unused(&final_ids->items, &events->items, "item", job);
    return 0;
}

void final_ids_free(struct final_ids *final_ids) {
    array_free(&final_ids->users.event_ids);
    array_free(&final_ids->users.final_ids);
    array_free(&final_ids->items.event_ids);
    array_free(&final_ids->items.final_ids);
    free(final_ids->has_rows);
}
