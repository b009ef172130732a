#include "kinds/interactions/test_set.h"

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

/* Takes "(user,item)", which a spreadsheet puts in quotes, and tells what separates the rest. */
static bool take_pair(struct span *line, struct span *user, struct span *item, char *separator) {
    size_t quoted = *line->data == '"', end = quoted;
    bool tabs = memchr(line->data, '\t', line->size);
    while (end < line->size && line->data[end] != (tabs ? '\t' : ')')) end++;
    end = MIN(end + (tabs ? 0 : 1 + quoted), line->size);
    struct span pair = unquoted(span_trim((struct span){line->data, end}));
    *line = (struct span){line->data + end, line->size - end};
    *separator = *(line->size ? line->data : " ");
    if (pair.size < 2 || *pair.data != '(' || pair.data[pair.size - 1] != ')') return false;
    pair = (struct span){pair.data + 1, pair.size - 2};
    *user = unquoted(span_take(&pair, ","));
    *item = unquoted(span_trim(pair));
    return user->size && item->size && strchr("\t ,;|", *separator);
}

static int find_by_index(const struct roster *roster, const char *what, struct span text,
                         uint32_t *in_events, struct error *err) {
    int64_t number;
    if (!number_parse_int(text, &number) || number < 0 || number >= roster->count)
        return error_set(err, -EINVAL,
                         "the %s '%s' is not a number below %" PRIu32
                         ", the dataset's count; check the filters, or set test_ids: names",
                         what, excerpt(text).text, roster->count);
    *in_events = roster_in_events(roster, (uint32_t)number);
    return 0;
}

static int find_user(const struct reading *reading, struct span text, uint32_t *in_events,
                     struct error *err) {
    if (reading->by_index)
        return find_by_index(&reading->final_ids->users, "user", text, in_events, err);
    if ((*in_events = strtab_find_one(&reading->events->user_ids.ids, text)) != STRTAB_ABSENT)
        return 0;
    return error_set(err, -EINVAL,
                     "the dataset has no user '%s'; if this file numbers users and items from 0, "
                     "as NCF's do, set test_ids: index%s",
                     excerpt(text).text,
                     reading->events->low_rated ? "; or min_rating left none of that user's rows"
                                                : "");
}

/* Such as 12.0, "13 14" or "[13" where the items are 12, 13 and 14. */
static bool is_garbled(const struct strtab *items, struct span text) {
    if (strtab_find_one(items, text) != STRTAB_ABSENT) return false;
    while (text.size && strchr("[\"'", *text.data)) text.data++, text.size--;
    size_t size = 0;
    while (size < text.size && !strchr(" ,;]", text.data[size])) size++;
    if (size > 2 && memcmp(text.data + size - 2, ".0", 2) == 0) size -= 2;
    return strtab_find_one(items, (struct span){text.data, size}) != STRTAB_ABSENT;
}

static int find_item(const struct reading *reading, struct span text, uint32_t *in_events,
                     struct error *err) {
    struct roster *roster = &reading->final_ids->items;
    if (reading->by_index) return find_by_index(roster, "item", text, in_events, err);
    if (is_garbled(&reading->events->item_ids.ids, text))
        return error_set(err, -EINVAL,
                         "the dataset has no item '%s', but has the start of that; write the items "
                         "as the data spells them, with a tab between each two",
                         excerpt(text).text);
    TRY(strtab_intern_one(&reading->events->item_ids.ids, text, in_events, err));
    return roster_admit(roster, *in_events, err);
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
    reading->left_out += reading->final_ids->dropped[pair.row];
    if (reading->final_ids->dropped[pair.row]) return 0;
    TRY(find_item(reading, item, &pair.column, err));
    uint32_t number, earlier = (uint32_t)test_set->pairs.count;
    TRY(strtab_intern_one(&test_set->pairs, key_of(&pair), &number, err));
    if (number < earlier) return 0;
    while (rest.size) {
        if (!(item = unquoted(span_take(&rest, (char[]){separator, 0}))).size) continue;
        TRY(find_item(reading, item, &number, err));
        number = roster_number(&reading->final_ids->items, number);
        TRY(array_append(&test_set->negatives, &number, sizeof number, err));
    }
    size_t end = test_set->negatives.size / sizeof number;
    return array_append(&test_set->ends, &end, sizeof end, err);
}

struct origin {
    struct timestamp time;
    uint64_t row, kept_before;
};

/* Takes the pairs' rows out of events, and notes where the earliest of each stood. */
static void take_rows(const struct test_set *test_set, struct events *events,
                      struct origin *origins) {
    const uint32_t *users = events->users.data, *items = events->items.data;
    size_t kept = 0, row = 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_TEST; events->ends[split++] = kept) {
        for (; row < events->ends[split]; row++) {
            struct pair pair = {users[row], items[row]};
            uint32_t number = strtab_find_one(&test_set->pairs, key_of(&pair));
            if (number == STRTAB_ABSENT)
                events_move(events, row, kept++);
            else if (timestamp_before(events_time(events, row), origins[number].time))
                origins[number] = (struct origin){events_time(events, row), row, kept};
        }
    }
    events_truncate(events, kept);
}

/* A pair takes the time and the place of its earliest row, and one that had no row comes last. */
static int move_rows(const struct test_set *test_set, struct events *events, size_t *found,
                     struct error *err) {
    size_t count = test_set->pairs.count, rows = events->count;
    struct origin *origins = array_zeroed(count, sizeof *origins);
    struct keyed *order = array_zeroed(2 * count, sizeof *order);
    int rc = origins && order ? 0 : error_memory(err);
    for (size_t i = 0; !rc && i < count; i++)
        origins[i] = (struct origin){{.whole = INT64_MAX}, rows, rows};
    if (!rc) take_rows(test_set, events, origins);
    for (size_t i = 0; !rc && i < count; i++) order[i] = (struct keyed){origins[i].row, i};
    if (!rc) sort_keyed(order, count);
    for (size_t i = 0; !rc && i < count; i++) {
        const struct origin *origin = &origins[order[i].value];
        struct pair pair;
        memcpy(&pair, strtab_get(&test_set->pairs, order[i].value).data, sizeof pair);
        *found += origin->row < rows;
        rc = events_append(events, pair, origin->time, origin->kept_before, err);
    }
    events->ends[SPLIT_TEST] = events->ends[SPLIT_INFER] = events->count;
    free(order);
    free(origins);
    return rc;
}

int test_set_read(struct test_set *test_set, struct events *events, struct final_ids *final_ids,
                  const struct index_job *job, struct error *err) {
    const struct interactions_settings *settings = job->settings;
    struct reading reading = {test_set, events, final_ids,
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
                                       roster_in_events(&final_ids->items, known_items)))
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
    pair = (struct pair){roster_in_events(&final_ids->users, pair.row),
                         roster_in_events(&final_ids->items, pair.column)};
    uint32_t number = strtab_find_one(&test_set->pairs, key_of(&pair));
    const size_t *ends = test_set->ends.data;
    size_t start = number ? ends[number - 1] : 0;
    *count = ends[number] - start;
    return *count ? (const uint32_t *)test_set->negatives.data + start : NULL;
}

/* They stay, so that scores compare with published ones. Many mean that the ids are misread. */
static int warn_of_trained(const struct test_set *test_set, const struct final_ids *final_ids,
                           struct pair *const *pairs, const uint64_t *rows,
                           const struct index_job *job, struct error *err) {
    uint32_t *owners = array_zeroed(final_ids->items.count, sizeof *owners); /* 1 + the last user */
    if (!owners) return error_memory(err);
    uint64_t trained = 0;
    for (size_t i = 0, at = 0, count; i < rows[SPLIT_TEST]; i++) {
        struct pair pair = pairs[SPLIT_TEST][i];
        for (; at < rows[SPLIT_TRAIN] && pairs[SPLIT_TRAIN][at].row <= pair.row; at++)
            owners[pairs[SPLIT_TRAIN][at].column] = 1 + pairs[SPLIT_TRAIN][at].row;
        const uint32_t *negatives = negatives_of(test_set, final_ids, pair, &count);
        for (size_t j = 0; j < count; j++) trained += owners[negatives[j]] == 1 + pair.row;
    }
    free(owners);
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
    size_t count, most = 0;
    for (uint64_t i = 0, start = 0; i <= rows[SPLIT_TEST]; i++, start += count) {
        TRY(store_writer_append(job->writer, &start, sizeof start, err));
        if (i == rows[SPLIT_TEST]) break;
        negatives_of(test_set, final_ids, pairs[SPLIT_TEST][i], &count);
        most = MAX(most, count);
    }
    TRY(store_writer_end(job->writer, "test", "negative_starts", STORE_CANONICAL, err));
    for (size_t i = 0; i < rows[SPLIT_TEST]; i++) {
        const uint32_t *negatives = negatives_of(test_set, final_ids, pairs[SPLIT_TEST][i], &count);
        TRY(store_writer_append(job->writer, negatives, count * sizeof *negatives, err));
    }
    TRY(store_writer_end(job->writer, "test", "negatives", STORE_CANONICAL, err));
    TRY(warn_of_trained(test_set, final_ids, pairs, rows, job, err));
    return kind_add_info(job, json_pack("{sI}", "test_negatives", (json_int_t)most), err);
}

void test_set_free(struct test_set *test_set) {
    strtab_free(&test_set->pairs);
    array_free(&test_set->negatives);
    array_free(&test_set->ends);
}
