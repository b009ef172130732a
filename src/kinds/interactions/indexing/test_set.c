#include "kinds/interactions/indexing/test_set.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/sort.h"
#include "kinds/common/indexing.h"
#include "source/each_line.h"

struct reading {
    struct test_set *test_set;
    struct events *events;
    struct final_ids *final_ids;
    const struct index_job *job;
    bool by_index;
    uint64_t left_out; /* lines of users who were dropped */
};

static struct span key_of(const struct pair *pair) {
    return (struct span){(const char *)pair, sizeof *pair};
}

static struct span unquoted(struct span text) {
    bool quoted =
        text.size > 1 && strchr("\"'", *text.data) && text.data[text.size - 1] == *text.data;
    return quoted ? (struct span){text.data + 1, text.size - 2} : text;
}

/* The size of the "(user,item)" at the start of a line, which a spreadsheet puts in quotes. */
static size_t measure_pair(struct span line) {
    const char *tab = memchr(line.data, '\t', line.size);
    if (tab) return (size_t)(tab - line.data);
    const char *bracket = memchr(line.data, ')', line.size);
    if (!bracket) return line.size;
    size_t closing_quote = line.data[0] == '"' ? 1 : 0;
    return MIN((size_t)(bracket - line.data) + 1 + closing_quote, line.size);
}

/* Takes the pair off the start of a line. The character after it separates the line's items. */
static bool take_pair(struct span *line, struct span *user, struct span *item, char *separator) {
    size_t size = measure_pair(*line);
    struct span pair = unquoted(span_trim((struct span){line->data, size}));
    *line = (struct span){line->data + size, line->size - size};
    *separator = *(line->size ? line->data : " ");
    if (pair.size < 2 || pair.data[0] != '(' || pair.data[pair.size - 1] != ')') return false;

    struct span inside = {pair.data + 1, pair.size - 2};
    *user = unquoted(span_take(&inside, ","));
    *item = unquoted(span_trim(inside));
    return user->size && item->size && strchr("\t ,;|", *separator);
}

static int find_by_index(const struct id_table *table, const char *what, struct span text,
                         uint32_t *event_id, struct error *err) {
    int64_t number;
    if (!number_parse_int(text, &number) || number < 0 || number >= table->count)
        return error_set(err, -EINVAL,
                         "the %s '%s' is not a number below %" PRIu32
                         ", the dataset's count; check the filters, or set test_ids: names",
                         what, excerpt(text).text, table->count);
    *event_id = id_table_event_id(table, (uint32_t)number);
    return 0;
}

static int find_user(const struct reading *reading, struct span text, uint32_t *event_id,
                     struct error *err) {
    struct cell_spelling buffer;
    TRY(kind_spell_id(reading->job, "user", &text, &buffer, err));
    if (reading->by_index)
        return find_by_index(&reading->final_ids->users, "user", text, event_id, err);
    *event_id = strtab_find_one(&reading->events->user_ids.ids, text);
    if (*event_id != STRTAB_ABSENT) return 0;
    return error_set(err, -EINVAL,
                     "the dataset has no user '%s'; if this file numbers users and items from 0, "
                     "as NCF's do, set test_ids: index%s",
                     excerpt(text).text,
                     reading->events->low_rated ? "; or min_rating left none of that user's rows"
                                                : "");
}

/* Whether text is no item, but a known one that was badly written or split: 12.0, "13 14" or "[13"
 * where the items are 12, 13 and 14. */
static bool is_garbled(const struct strtab *items, struct span text) {
    if (strtab_find_one(items, text) != STRTAB_ABSENT) return false;
    while (text.size && strchr("[\"'", *text.data))
        text = (struct span){text.data + 1, text.size - 1};
    size_t size = 0;
    while (size < text.size && !strchr(" ,;]", text.data[size])) size++;
    if (size > 2 && memcmp(text.data + size - 2, ".0", 2) == 0) size -= 2;
    return strtab_find_one(items, (struct span){text.data, size}) != STRTAB_ABSENT;
}

static int find_item(const struct reading *reading, struct span text, uint32_t *event_id,
                     struct error *err) {
    struct id_table *table = &reading->final_ids->items;
    struct cell_spelling buffer;
    TRY(kind_spell_id(reading->job, "item", &text, &buffer, err));
    if (reading->by_index) return find_by_index(table, "item", text, event_id, err);
    if (is_garbled(&reading->events->item_ids.ids, text))
        return error_set(err, -EINVAL,
                         "the dataset has no item '%s', but has the start of that; write the items "
                         "as the data spells them, with a tab between each two",
                         excerpt(text).text);
    TRY(strtab_intern_one(&reading->events->item_ids.ids, text, event_id, err));
    return id_table_add(table, *event_id, err);
}

static int take_line(void *context, struct span line, struct error *err) {
    struct reading *reading = context;
    struct test_set *test_set = reading->test_set;
    struct span rest = line, user, item;
    char separator;
    if (!take_pair(&rest, &user, &item, &separator))
        return error_set(err, -EINVAL,
                         "'%s' does not start with a pair; test_negatives_path has lines of "
                         "(user,item) and then items, with tabs between them",
                         excerpt(line).text);
    struct pair pair;
    TRY(find_user(reading, user, &pair.row, err));
    const struct interactions_settings *settings = reading->job->settings;
    bool is_dropped = !reading->final_ids->has_rows[pair.row] && settings->min_user_items > 0;
    reading->left_out += is_dropped;
    if (is_dropped) return 0;
    TRY(find_item(reading, item, &pair.column, err));

    size_t known_pairs = test_set->pairs.count;
    uint32_t number;
    TRY(strtab_intern_one(&test_set->pairs, key_of(&pair), &number, err));
    if (number < known_pairs) return 0; /* a repeated pair keeps its first negatives */

    const char separators[] = {separator, '\0'};
    while (rest.size) {
        struct span name = unquoted(span_take(&rest, separators));
        if (!name.size) continue;
        uint32_t event_id;
        TRY(find_item(reading, name, &event_id, err));
        uint32_t negative = id_table_final_id(&reading->final_ids->items, event_id);
        TRY(array_append(&test_set->negatives, &negative, sizeof negative, err));
    }
    size_t end = test_set->negatives.size / sizeof(uint32_t);
    return array_append(&test_set->ends, &end, sizeof end, err);
}

/* Where a test pair's earliest row stood in events. */
struct origin {
    struct timestamp time;
    uint64_t row;
    uint64_t kept_before; /* the rows before it that stay */
};

/* Takes the pairs' rows out of events, and notes where the earliest of each stood. */
static void take_rows(const struct test_set *test_set, struct events *events,
                      struct origin *origins) {
    const uint32_t *users = events->users.data;
    const uint32_t *items = events->items.data;
    size_t kept = 0;
    size_t row = 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_TEST; split++) {
        for (; row < events->ends[split]; row++) {
            struct pair pair = {.row = users[row], .column = items[row]};
            uint32_t number = strtab_find_one(&test_set->pairs, key_of(&pair));
            struct timestamp time = events_time(events, row);
            if (number == STRTAB_ABSENT)
                events_move(events, row, kept++);
            else if (timestamp_before(time, origins[number].time))
                origins[number] = (struct origin){.time = time, .row = row, .kept_before = kept};
        }
        events->ends[split] = kept;
    }
    events_truncate(events, kept);
}

/* Appends the pairs to events as the test split, in the order of their origins. */
static int append_rows(const struct test_set *test_set, struct events *events,
                       const struct origin *origins, struct error *err) {
    size_t count = test_set->pairs.count;
    struct array room = {0};
    struct keyed *order = sort_room(&room, count, err);
    if (!order) return -ENOMEM;
    for (size_t i = 0; i < count; i++) order[i] = (struct keyed){.key = origins[i].row, .value = i};
    sort_keyed(order, count);

    int rc = 0;
    for (size_t i = 0; !rc && i < count; i++) {
        const struct origin *origin = &origins[order[i].value];
        struct pair pair;
        memcpy(&pair, strtab_get(&test_set->pairs, order[i].value).data, sizeof pair);
        rc = events_append(events, pair, origin->time, origin->kept_before, err);
    }
    events->ends[SPLIT_TEST] = events->count;
    events->ends[SPLIT_INFER] = events->count;
    array_free(&room);
    return rc;
}

/* Makes the pairs the test split, and counts those that had a row. A pair takes the time and the
 * file order of its earliest row, and one that had no row comes last. */
static int move_rows(const struct test_set *test_set, struct events *events, size_t *found,
                     struct error *err) {
    size_t count = test_set->pairs.count;
    size_t rows = events->count;
    struct origin *origins = array_zeroed(count, sizeof *origins);
    if (!origins) return error_memory(err);
    for (size_t i = 0; i < count; i++)
        origins[i] = (struct origin){.time.whole = INT64_MAX, .row = rows, .kept_before = rows};
    take_rows(test_set, events, origins);
    for (size_t i = 0; i < count; i++) *found += origins[i].row < rows;
    int rc = append_rows(test_set, events, origins, err);
    free(origins);
    return rc;
}

int test_set_read(struct test_set *test_set, struct events *events, struct final_ids *final_ids,
                  const struct index_job *job, struct error *err) {
    const struct interactions_settings *settings = job->settings;
    struct reading reading = {.test_set = test_set,
                              .events = events,
                              .final_ids = final_ids,
                              .job = job,
                              .by_index = settings->test_ids == TEST_IDS_INDEX};
    uint32_t known_items = final_ids->items.count;
    size_t found = 0;
    TRY(each_line(kind_files_of(job, settings->test_negatives_path), job->source, take_line,
                  &reading, err));
    TRY(move_rows(test_set, events, &found, err));
    if (reading.left_out)
        report_note(job->report, LOG_WARNING,
                    "%" PRIu64 " lines of test_negatives_path are left out, as their users have "
                    "fewer than min_user_items",
                    reading.left_out);
    if (final_ids->items.count > known_items)
        report_note(job->report, LOG_WARNING,
                    "%" PRIu32
                    " items, such as '%s', are only in test_negatives_path, and get new numbers",
                    final_ids->items.count - known_items,
                    excerpt(strtab_get(&events->item_ids.ids,
                                       id_table_event_id(&final_ids->items, known_items)))
                        .text);
    if (found && found < test_set->pairs.count)
        report_note(job->report, LOG_WARNING,
                    "only %zu of the %zu pairs of test_negatives_path are in the data; check "
                    "test_ids, and that the files belong together",
                    found, test_set->pairs.count);
    return 0;
}

static const uint32_t *negatives_of(const struct test_set *test_set,
                                    const struct final_ids *final_ids, struct pair pair,
                                    size_t *count) {
    pair = (struct pair){id_table_event_id(&final_ids->users, pair.row),
                         id_table_event_id(&final_ids->items, pair.column)};
    uint32_t number = strtab_find_one(&test_set->pairs, key_of(&pair));
    const size_t *ends = test_set->ends.data;
    size_t start = number ? ends[number - 1] : 0;
    *count = ends[number] - start;
    return *count ? (const uint32_t *)test_set->negatives.data + start : NULL;
}

/* Such negatives stay, so that scores compare with published ones. But many of them mean that the
 * ids are misread. */
static int warn_of_training_negatives(const struct test_set *test_set,
                                      const struct final_ids *final_ids, struct pair *const *pairs,
                                      const uint64_t *rows, const struct index_job *job,
                                      struct error *err) {
    /* Both splits are sorted by user, so they are walked together. For each item, this has 1 + the
     * latest user so far who has it in train. */
    uint32_t *latest_user = array_zeroed(final_ids->items.count, sizeof *latest_user);
    if (!latest_user) return error_memory(err);
    const struct pair *train = pairs[SPLIT_TRAIN];
    const struct pair *train_end = train + rows[SPLIT_TRAIN];
    uint64_t trained = 0;
    for (size_t i = 0; i < rows[SPLIT_TEST]; i++) {
        struct pair pair = pairs[SPLIT_TEST][i];
        for (; train < train_end && train->row <= pair.row; train++)
            latest_user[train->column] = 1 + train->row;
        size_t count;
        const uint32_t *negatives = negatives_of(test_set, final_ids, pair, &count);
        for (size_t j = 0; j < count; j++) trained += latest_user[negatives[j]] == 1 + pair.row;
    }
    free(latest_user);
    if (trained)
        report_note(job->report, LOG_WARNING,
                    "%" PRIu64
                    " negatives of test_negatives_path are training items of their user; "
                    "check test_ids, and that the files belong together",
                    trained);
    return 0;
}

int test_set_write(const struct test_set *test_set, const struct final_ids *final_ids,
                   struct pair *const *pairs, const uint64_t *rows, const struct index_job *job,
                   struct error *err) {
    size_t count;
    size_t most = 0;
    uint64_t start = 0;
    for (size_t i = 0; i < rows[SPLIT_TEST]; i++) {
        TRY(store_writer_append(job->writer, &start, sizeof start, err));
        negatives_of(test_set, final_ids, pairs[SPLIT_TEST][i], &count);
        start += count;
        most = MAX(most, count);
    }
    TRY(store_writer_append(job->writer, &start, sizeof start, err));
    TRY(store_writer_end(job->writer, "test", "negative_starts", STORE_CANONICAL, err));
    for (size_t i = 0; i < rows[SPLIT_TEST]; i++) {
        const uint32_t *negatives = negatives_of(test_set, final_ids, pairs[SPLIT_TEST][i], &count);
        TRY(store_writer_append(job->writer, negatives, count * sizeof *negatives, err));
    }
    TRY(store_writer_end(job->writer, "test", "negatives", STORE_CANONICAL, err));
    TRY(warn_of_training_negatives(test_set, final_ids, pairs, rows, job, err));
    return kind_add_info(job, json_pack("{sI}", "test_negatives", (json_int_t)most), err);
}

void test_set_free(struct test_set *test_set) {
    strtab_free(&test_set->pairs);
    array_free(&test_set->negatives);
    array_free(&test_set->ends);
}
