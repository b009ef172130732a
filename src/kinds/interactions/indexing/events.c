#include "kinds/interactions/indexing/events.h"

int events_add_times(struct events *events, const struct timestamp *times, size_t count,
                     struct error *err) {
    size_t first = events->count;
    TRY(array_resize(&events->times, (first + count) * sizeof(int64_t), err));
    uint32_t fractions = 0;
    for (size_t i = 0; i < count; i++) {
        ((int64_t *)events->times.data)[first + i] = times[i].whole;
        fractions |= times[i].billionths;
        events->times_are_dates |= times[i].is_date;
        events->times_are_numbers |= !times[i].is_date;
    }
    if (!fractions) return 0;
    TRY(array_resize(&events->billionths, (first + count) * sizeof(uint32_t), err));
    for (size_t i = 0; i < count; i++)
        ((uint32_t *)events->billionths.data)[first + i] = times[i].billionths;
    return 0;
}

void events_move(struct events *events, size_t from, size_t to) {
    struct timestamp time = events_time(events, from);
    uint32_t *users = events->users.data;
    uint32_t *items = events->items.data;
    users[to] = users[from];
    items[to] = items[from];
    size_t *value_numbers = events->value_numbers.data;
    if (value_numbers) value_numbers[to] = value_numbers[from];
    if (to < events->times.size / sizeof(int64_t)) ((int64_t *)events->times.data)[to] = time.whole;
    if (to < events->billionths.size / sizeof(uint32_t))
        ((uint32_t *)events->billionths.data)[to] = time.billionths;
}

void events_truncate(struct events *events, size_t count) {
    events->count = count;
    events->users.size = count * sizeof(uint32_t);
    events->items.size = count * sizeof(uint32_t);
    events->value_numbers.size = MIN(events->value_numbers.size, count * sizeof(size_t));
    events->times.size = MIN(events->times.size, count * sizeof(int64_t));
    events->billionths.size = MIN(events->billionths.size, count * sizeof(uint32_t));
}

void events_keep(struct events *events, const bool *users, const bool *items) {
    const uint32_t *row_users = events->users.data;
    const uint32_t *row_items = events->items.data;
    size_t kept = 0;
    size_t row = 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        for (; row < events->ends[split]; row++)
            if (users[row_users[row]] && items[row_items[row]]) events_move(events, row, kept++);
        events->ends[split] = kept;
    }
    events_truncate(events, kept);
}

int events_append(struct events *events, struct pair pair, struct timestamp time, uint64_t origin,
                  struct error *err) {
    TRY(array_append(&events->origins, &origin, sizeof origin, err));
    TRY(array_append(&events->users, &pair.row, sizeof pair.row, err));
    TRY(array_append(&events->items, &pair.column, sizeof pair.column, err));
    if (events->times.size) TRY(events_add_times(events, &time, 1, err));
    events->count++;
    return 0;
}

void events_free_rows(struct events *events) {
    array_free(&events->users);
    array_free(&events->items);
    array_free(&events->times);
    array_free(&events->billionths);
    array_free(&events->origins);
    array_free(&events->value_numbers);
}

void events_free(struct events *events) {
    events_free_rows(events);
    array_free(&events->logged);
    field_rows_free(&events->values);
    numbering_free(&events->user_ids);
    numbering_free(&events->item_ids);
}
