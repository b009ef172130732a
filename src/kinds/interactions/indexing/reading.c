#include "kinds/interactions/indexing/reading.h"

#include <math.h>
#include <string.h>

#include "kinds/common/indexing.h"
#include "kinds/interactions/indexing/labels.h"

/* The columns that are read, after those of dense and categorical. */
enum { USER, ITEM, TIME, RATING, LABEL, OWN_COLUMNS };

#define UNUSED SIZE_MAX

struct reading {
    struct events *events;
    const struct interactions_settings *settings;
    const struct interactions_cut *cut;
    enum split files;            /* the split whose files are being read */
    size_t numbers[OWN_COLUMNS]; /* of each column in a block, or UNUSED */
    size_t kept[THREAD_LIMIT];   /* rows of each worker's block that pass */
};

/* NULL for a column that is not read, or that the block's file lacks. */
static void *values_of(const struct reading *reading, const struct source_block *block,
                       size_t column) {
    return reading->numbers[column] == UNUSED ? NULL
                                              : block_values(block, reading->numbers[column]);
}

/* Moves the rows that pass min_rating to the front, and counts them. */
static size_t keep_rated(const struct reading *reading, const struct source_block *block) {
    const double *ratings = values_of(reading, block, RATING);
    if (!ratings) return block->rows;
    struct span *users = values_of(reading, block, USER);
    struct span *items = values_of(reading, block, ITEM);
    struct timestamp *times = values_of(reading, block, TIME);
    uint32_t *labels = values_of(reading, block, LABEL);
    size_t kept = 0;
    for (size_t i = 0; i < block->rows; i++) {
        users[kept] = users[i];
        items[kept] = items[i];
        if (times) times[kept] = times[i];
        if (labels) labels[kept] = labels[i];
        kept += ratings[i] >= reading->settings->min_rating;
    }
    return kept;
}

static int prepare(void *context, size_t worker, const struct source_block *block,
                   struct error *err) {
    struct reading *reading = context;
    TRY(field_rows_prepare(&reading->events->values, worker, block, err));
    size_t kept = keep_rated(reading, block);
    reading->kept[worker] = kept;
    TRY(numbering_prepare(&reading->events->user_ids, worker, values_of(reading, block, USER), kept,
                          err));
    return numbering_prepare(&reading->events->item_ids, worker, values_of(reading, block, ITEM),
                             kept, err);
}

/* What was shown during the time of valid or test must not reach training. */
static bool is_for_training(const struct reading *reading, size_t row) {
    return reading->files == SPLIT_TRAIN &&
           time_cut_split(&reading->cut->times, events_time(reading->events, row)) == SPLIT_TRAIN;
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

static int add_values(const struct reading *reading, size_t worker,
                      const struct source_block *block, struct error *err) {
    struct events *events = reading->events;
    const double *ratings = values_of(reading, block, RATING);
    for (size_t i = 0; i < block->rows; i++) {
        size_t number = events->values.count + i;
        if (!ratings || ratings[i] >= reading->settings->min_rating)
            TRY(array_append(&events->value_numbers, &number, sizeof number, err));
    }
    return field_rows_commit(&events->values, worker, block, err);
}

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    struct reading *reading = context;
    struct events *events = reading->events;
    size_t kept = reading->kept[worker];
    TRY(numbering_commit(&events->user_ids, worker, &events->users, err));
    TRY(numbering_commit(&events->item_ids, worker, &events->items, err));
    const struct timestamp *times = values_of(reading, block, TIME);
    if (times) TRY(events_add_times(events, times, kept, err));
    if (interactions_has_values(reading->settings)) TRY(add_values(reading, worker, block, err));
    events->untimed |= !times;
    events->count += kept;
    events->low_rated += block->rows - kept;
    const uint32_t *labels = values_of(reading, block, LABEL);
    return labels ? set_aside_zeros(reading, labels, kept, err) : 0;
}

static int begin_split(void *context, enum split split, struct error *err) {
    (void)err;
    struct reading *reading = context;
    reading->files = split;
    return 0;
}

static int end_split(void *context, enum split split, struct error *err) {
    struct reading *reading = context;
    struct events *events = reading->events;
    /* The later splits end here too, until any rows of theirs are read. */
    for (enum split later = split; later < SPLIT_COUNT; later++)
        events->ends[later] = events->count;
    /* Only the training files are cut by time, so the others may lack that column. */
    if (reading->numbers[TIME] != UNUSED)
        events->values.format.columns[reading->numbers[TIME]].optional = true;
    return field_rows_fit(&events->values, err);
}

struct source_column reading_id_column(enum interactions_side side, const char *name) {
    static const char *const user_names[] = {"user", "userId", "user_id", NULL};
    static const char *const item_names[] = {"item", "itemId", "item_id", "movieId", NULL};
    bool is_user = side == SIDE_USER;
    return (struct source_column){
        .key = is_user ? "user" : "item",
        .name = name,
        .usual_names = is_user ? user_names : item_names,
        .type = COLUMN_ID,
        .id_noun = is_user ? "user" : "item",
        .lists = is_user ? LISTS_REFUSED : LISTS_AS_ROWS,
    };
}

static struct source_column time_column(const struct interactions_settings *settings,
                                        const struct interactions_cut *cut) {
    static const char *const time_names[] = {"timestamp", "time", NULL};
    bool holds_out = cut->cuts[SPLIT_VALID] || cut->cuts[SPLIT_TEST];
    bool needs_time = holds_out && cut->rule != CUT_AT_RANDOM;
    return (struct source_column){
        .key = "time",
        .name = settings->time,
        .usual_names = time_names,
        .type = COLUMN_TIME,
        .time_format = settings->time_format,
        .optional = !settings->time && !needs_time,
        .remedy = "set time: file_order if later rows are newer, or holdout: none",
        .value_remedy =
            cut->rule == CUT_BY_TIME ? NULL : "set time: file_order to go by the order of the rows",
        .lists = LISTS_AS_ROWS,
    };
}

static struct source_column rating_column(const struct interactions_settings *settings) {
    return (struct source_column){
        .key = "rating",
        .name = settings->rating ? settings->rating : "rating",
        .type = COLUMN_NUMBER,
        .remedy = "remove min_rating",
        .lists = LISTS_AS_ROWS,
    };
}

/* Lists the columns to read in the format of the events' values, and notes their numbers. */
static int choose_columns(struct reading *reading, const struct index_job *job, struct error *err) {
    const struct interactions_settings *settings = reading->settings;
    const struct {
        bool is_read;
        struct source_column column;
    } own[OWN_COLUMNS] = {
        [USER] = {true, reading_id_column(SIDE_USER, settings->user)},
        [ITEM] = {true, reading_id_column(SIDE_ITEM, settings->item)},
        [TIME] = {!settings->time || strcmp(settings->time, "file_order") != 0,
                  time_column(settings, reading->cut)},
        [RATING] = {!isnan(settings->min_rating), rating_column(settings)},
        [LABEL] = {settings->label != NULL, labels_column(settings->label)},
    };
    struct source_column columns[OWN_COLUMNS];
    struct row_extras extras = {.columns = columns};
    for (size_t i = 0; i < OWN_COLUMNS; i++)
        if (own[i].is_read) columns[extras.column_count++] = own[i].column;
    TRY(field_rows_init(&reading->events->values, &settings->values, extras, job, err));

    struct row_format *format = &reading->events->values.format;
    size_t next = format->column_count - extras.column_count;
    for (size_t i = 0; i < next; i++) {
        format->columns[i].lists = LISTS_AS_ROWS;
        format->columns[i].only_in_step = true;
    }
    for (size_t i = 0; i < OWN_COLUMNS; i++) reading->numbers[i] = own[i].is_read ? next++ : UNUSED;
    return 0;
}

static void note_times(const struct reading *reading, struct report *report) {
    const struct events *events = reading->events;
    if (events->untimed && reading->numbers[TIME] != UNUSED)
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
    struct reading reading = {.events = events, .settings = settings, .cut = cut};
    TRY(choose_columns(&reading, job, err));
    const struct row_format *format = &events->values.format;
    struct source_request request =
        kind_request(job, format->columns, format->column_count, "[user, item, rating, timestamp]");
    struct source_column rating = {.key = "rating", .name = settings->rating};
    if (settings->rating && reading.numbers[RATING] == UNUSED) request.unused_column = &rating;
    struct split_sink sink = {.context = &reading,
                              .begin = begin_split,
                              .prepare = prepare,
                              .commit = commit,
                              .end = end_split};
    /* This comes first, so that its memory is free again by the time that the events need it. */
    if (!settings->label) TRY(labels_warn_if_unread(job, err));
    TRY(kind_read_splits(job, &request, &sink, &events->totals, err));
    note_times(&reading, job->report);
    /* Only a published test set looks up any more names. */
    if (settings->test_negatives_path) return 0;
    numbering_finish(&events->user_ids);
    numbering_finish(&events->item_ids);
    return 0;
}
