#include "kinds/interactions/events.h"

#include <math.h>
#include <string.h>

#include "kinds/common/indexing.h"

/* The columns that are read. The time and the rating follow, if they are needed. */
enum { USER, ITEM };
enum { MOST_COLUMNS = 4, UNUSED = MOST_COLUMNS };

struct reading {
    struct events *events;
    double min_rating;
    size_t time, rating; /* column numbers, or UNUSED */
    struct source_column columns[MOST_COLUMNS];
    size_t kept[THREAD_LIMIT]; /* rows of each worker's block that pass */
};

/* Moves the rows that pass min_rating to the front, and counts them. */
static size_t keep_rated(const struct reading *reading, const struct source_block *block) {
    if (reading->rating == UNUSED) return block->rows;
    const double *ratings = block_values(block, reading->rating);
    struct span *users = block_values(block, USER);
    struct span *items = block_values(block, ITEM);
    struct timestamp *times = reading->time == UNUSED ? NULL : block_values(block, reading->time);
    size_t kept = 0;
    for (size_t i = 0; i < block->rows; i++) {
        users[kept] = users[i];
        items[kept] = items[i];
        if (times) times[kept] = times[i];
        kept += ratings[i] >= reading->min_rating;
    }
    return kept;
}

static int prepare(void *context, size_t worker, const struct source_block *block,
                   struct error *err) {
    struct reading *reading = context;
    size_t kept = keep_rated(reading, block);
    reading->kept[worker] = kept;
    TRY(numbering_prepare(&reading->events->user_ids, worker, block_values(block, USER), kept,
                          err));
    return numbering_prepare(&reading->events->item_ids, worker, block_values(block, ITEM), kept,
                             err);
}

static int add_times(struct events *events, const struct timestamp *times, size_t count,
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

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    struct reading *reading = context;
    struct events *events = reading->events;
    size_t kept = reading->kept[worker];
    TRY(numbering_commit(&events->user_ids, worker, &events->users, err));
    TRY(numbering_commit(&events->item_ids, worker, &events->items, err));
    const struct timestamp *times =
        reading->time == UNUSED ? NULL : block_values(block, reading->time);
    if (times) TRY(add_times(events, times, kept, err));
    events->untimed |= !times;
    events->count += kept;
    events->low_rated += block->rows - kept;
    return 0;
}

static int end_split(void *context, enum split split, struct error *err) {
    (void)err;
    struct reading *reading = context;
    /* The later splits end here too, until any rows of theirs are read. */
    for (enum split later = split; later < SPLIT_COUNT; later++)
        reading->events->ends[later] = reading->events->count;
    /* Only the training files are cut by time, so the others may lack that column. */
    if (reading->time != UNUSED) reading->columns[reading->time].optional = true;
    return 0;
}

/* Lists the columns to read in reading->columns, and returns their number. */
static size_t choose_columns(struct reading *reading, const struct interactions_settings *settings,
                             const struct interactions_cut *cut) {
    static const char *const user_names[] = {"user", "userId", "user_id", NULL};
    static const char *const item_names[] = {"item", "itemId", "item_id", "movieId", NULL};
    static const char *const time_names[] = {"timestamp", "time", NULL};
    struct source_column *columns = reading->columns;
    columns[USER] = (struct source_column){
        .key = "user",
        .name = settings->user,
        .usual_names = user_names,
        .type = COLUMN_ID,
        .id_noun = "user",
    };
    columns[ITEM] = (struct source_column){
        .key = "item",
        .name = settings->item,
        .usual_names = item_names,
        .type = COLUMN_ID,
        .id_noun = "item",
        .lists = LISTS_AS_ROWS,
    };
    size_t count = 2;

    if (!settings->time || strcmp(settings->time, "file_order") != 0) {
        bool holds_out = cut->cuts[SPLIT_VALID] || cut->cuts[SPLIT_TEST];
        reading->time = count++;
        columns[reading->time] = (struct source_column){
            .key = "time",
            .name = settings->time,
            .usual_names = time_names,
            .type = COLUMN_TIME,
            .time_format = settings->time_format,
            .optional = !settings->time && !holds_out,
            .remedy = "set time: file_order if later rows are newer, or holdout: none",
            .value_remedy =
                cut->by_time ? NULL : "set time: file_order to go by the order of the rows",
            .lists = LISTS_AS_ROWS,
        };
    }
    if (!isnan(settings->min_rating)) {
        reading->rating = count++;
        columns[reading->rating] = (struct source_column){
            .key = "rating",
            .name = settings->rating ? settings->rating : "rating",
            .type = COLUMN_NUMBER,
            .remedy = "remove min_rating",
            .lists = LISTS_AS_ROWS,
        };
    }
    return count;
}

static void note_times(const struct reading *reading, struct report *report) {
    const struct events *events = reading->events;
    if (events->untimed && reading->time != UNUSED)
        report_note(
            report, events->times.size ? LOG_WARNING : LOG_INFO,
            "%s, so histories follow the order of the files and their rows; check the key 'time'",
            events->times.size ? "some files lack the time column" : "there is no time column");
    if (events->times_are_numbers && events->times_are_dates)
        report_note(report, LOG_WARNING,
                    "the time column has both numbers and dates; the numbers are taken as seconds "
                    "since 1970");
}

int events_read(struct events *events, const struct index_job *job,
                const struct interactions_cut *cut, struct error *err) {
    const struct interactions_settings *settings = job->settings;
    struct reading reading = {
        .events = events, .min_rating = settings->min_rating, .time = UNUSED, .rating = UNUSED};
    size_t count = choose_columns(&reading, settings, cut);
    struct source_request request =
        kind_request(job, reading.columns, count, "[user, item, rating, timestamp]");
    struct source_column rating = {.key = "rating", .name = settings->rating};
    if (settings->rating && reading.rating == UNUSED) request.unused_column = &rating;
    struct split_sink sink = {
        .context = &reading, .prepare = prepare, .commit = commit, .end = end_split};
    TRY(kind_read_splits(job, &request, &sink, &events->totals, err));
    note_times(&reading, job->report);
    /* Only a published test set looks up any more names. */
    if (settings->test_negatives_path) return 0;
    numbering_finish(&events->user_ids);
    numbering_finish(&events->item_ids);
    return 0;
}

void events_move(struct events *events, size_t from, size_t to) {
    struct timestamp time = events_time(events, from);
    uint32_t *users = events->users.data;
    uint32_t *items = events->items.data;
    users[to] = users[from];
    items[to] = items[from];
    if (to < events->times.size / sizeof(int64_t)) ((int64_t *)events->times.data)[to] = time.whole;
    if (to < events->billionths.size / sizeof(uint32_t))
        ((uint32_t *)events->billionths.data)[to] = time.billionths;
}

void events_truncate(struct events *events, size_t count) {
    events->count = count;
    events->users.size = count * sizeof(uint32_t);
    events->items.size = count * sizeof(uint32_t);
    events->times.size = MIN(events->times.size, count * sizeof(int64_t));
    events->billionths.size = MIN(events->billionths.size, count * sizeof(uint32_t));
}

int events_append(struct events *events, struct pair pair, struct timestamp time, uint64_t origin,
                  struct error *err) {
    TRY(array_append(&events->origins, &origin, sizeof origin, err));
    TRY(array_append(&events->users, &pair.row, sizeof pair.row, err));
    TRY(array_append(&events->items, &pair.column, sizeof pair.column, err));
    if (events->times.size) TRY(add_times(events, &time, 1, err));
    events->count++;
    return 0;
}

void events_free_rows(struct events *events) {
    array_free(&events->users);
    array_free(&events->items);
    array_free(&events->times);
    array_free(&events->billionths);
    array_free(&events->origins);
}

void events_free(struct events *events) {
    events_free_rows(events);
    numbering_free(&events->user_ids);
    numbering_free(&events->item_ids);
}
