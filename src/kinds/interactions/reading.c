#include "kinds/interactions/reading.h"

#include <math.h>
#include <string.h>

#include "kinds/common/indexing.h"
#include "kinds/interactions/labels.h"

/* The columns that are read. The time, the rating and the label follow, if they are needed. */
enum { USER, ITEM };
enum { MOST_COLUMNS = 5, UNUSED = MOST_COLUMNS };

struct reading {
    struct events *events;
    const struct interactions_cut *cut;
    double min_rating;
    enum split files;           /* the split whose files are being read */
    size_t time, rating, label; /* column numbers, or UNUSED */
    struct source_column columns[MOST_COLUMNS];
    size_t kept[THREAD_LIMIT]; /* rows of each worker's block that pass */
};

/* NULL for a column that is not read, or that the block's file lacks. */
static void *values_if_read(const struct source_block *block, size_t column) {
    return column == UNUSED ? NULL : block_values(block, column);
}

/* Moves the rows that pass min_rating to the front, and counts them. */
static size_t keep_rated(const struct reading *reading, const struct source_block *block) {
    if (reading->rating == UNUSED) return block->rows;
    const double *ratings = block_values(block, reading->rating);
    struct span *users = block_values(block, USER);
    struct span *items = block_values(block, ITEM);
    struct timestamp *times = values_if_read(block, reading->time);
    uint32_t *labels = values_if_read(block, reading->label);
    size_t kept = 0;
    for (size_t i = 0; i < block->rows; i++) {
        users[kept] = users[i];
        items[kept] = items[i];
        if (times) times[kept] = times[i];
        if (labels) labels[kept] = labels[i];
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

/* What was shown during the time of valid or test must not reach training. */
static bool is_for_training(const struct reading *reading, size_t row) {
    const struct interactions_cut *cut = reading->cut;
    if (reading->files != SPLIT_TRAIN) return false;
    if (cut->rule != CUT_BY_TIME) return true;
    enum split first = cut->cuts[SPLIT_VALID] ? SPLIT_VALID : SPLIT_TEST;
    return timestamp_before(events_time(reading->events, row), cut->from[first]);
}

/* Takes those of the last count rows whose label is 0 out of the events. */
static int set_aside_zeros(const struct reading *reading, const uint32_t *labels, size_t count,
                           struct error *err) {
    struct events *events = reading->events;
    const uint32_t *users = events->users.data;
    const uint32_t *items = events->items.data;
    size_t first = events->count - count;
    size_t kept = first;
    for (size_t row = first; row < events->count; row++) {
        if (labels[row - first]) {
            events_move(events, row, kept++);
        } else if (is_for_training(reading, row)) {
            struct pair pair = {.row = users[row], .column = items[row]};
            TRY(array_append(&events->logged, &pair, sizeof pair, err));
        }
    }
    events->zero_labels += events->count - kept;
    events_truncate(events, kept);
    return 0;
}

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    struct reading *reading = context;
    struct events *events = reading->events;
    size_t kept = reading->kept[worker];
    TRY(numbering_commit(&events->user_ids, worker, &events->users, err));
    TRY(numbering_commit(&events->item_ids, worker, &events->items, err));
    const struct timestamp *times = values_if_read(block, reading->time);
    if (times) TRY(events_add_times(events, times, kept, err));
    events->untimed |= !times;
    events->count += kept;
    events->low_rated += block->rows - kept;
    const uint32_t *labels = values_if_read(block, reading->label);
    return labels ? set_aside_zeros(reading, labels, kept, err) : 0;
}

static int begin_split(void *context, enum split split, struct error *err) {
    (void)err;
    struct reading *reading = context;
    reading->files = split;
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
        bool needs_time = holds_out && cut->rule != CUT_AT_RANDOM;
        reading->time = count++;
        columns[reading->time] = (struct source_column){
            .key = "time",
            .name = settings->time,
            .usual_names = time_names,
            .type = COLUMN_TIME,
            .time_format = settings->time_format,
            .optional = !settings->time && !needs_time,
            .remedy = "set time: file_order if later rows are newer, or holdout: none",
            .value_remedy = cut->rule == CUT_BY_TIME
                                ? NULL
                                : "set time: file_order to go by the order of the rows",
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
    if (settings->label) {
        reading->label = count++;
        columns[reading->label] = labels_column(settings->label);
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

int reading_run(struct events *events, const struct index_job *job,
                const struct interactions_cut *cut, struct error *err) {
    const struct interactions_settings *settings = job->settings;
    struct reading reading = {.events = events,
                              .cut = cut,
                              .min_rating = settings->min_rating,
                              .time = UNUSED,
                              .rating = UNUSED,
                              .label = UNUSED};
    size_t count = choose_columns(&reading, settings, cut);
    struct source_request request =
        kind_request(job, reading.columns, count, "[user, item, rating, timestamp]");
    struct source_column rating = {.key = "rating", .name = settings->rating};
    if (settings->rating && reading.rating == UNUSED) request.unused_column = &rating;
    struct split_sink sink = {.context = &reading,
                              .begin = begin_split,
                              .prepare = prepare,
                              .commit = commit,
                              .end = end_split};
    TRY(kind_read_splits(job, &request, &sink, &events->totals, err));
    note_times(&reading, job->report);
    if (!settings->label) TRY(labels_warn_if_unread(job, err));
    /* Only a published test set looks up any more names. */
    if (settings->test_negatives_path) return 0;
    numbering_finish(&events->user_ids);
    numbering_finish(&events->item_ids);
    return 0;
}
