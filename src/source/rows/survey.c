#include "source/rows/survey.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { SAMPLED_ROWS = 128 }; /* of each block */

/* Enters an example under a key. Returns false if there was one already. */
static bool remember(json_t **examples, const char *key, const char *example) {
    if (!*examples) *examples = json_object();
    if (json_object_get(*examples, key)) return false;
    json_object_set_new(*examples, key, report_string(example));
    return true;
}

/* Enters a value, which may be empty, and its file as an example. */
static void remember_place(json_t **examples, const char *key, const char *path,
                           const char *value) {
    char text[512];
    snprintf(text, sizeof text, "%s%s%s", value, *value ? " in " : "", path);
    remember(examples, key, text);
}

static const char *example_of(const json_t *examples, const char *key) {
    return json_string_value(json_object_get(examples, key));
}

static void examine_spelling(struct survey *survey, const char *noun, const char *path,
                             struct span id) {
    bool is_float = id.size > 2 && memcmp(id.data + id.size - 2, ".0", 2) == 0;
    int64_t number;
    if (!number_parse_int((struct span){id.data, id.size - (is_float ? 2 : 0)}, &number)) return;
    json_t **examples = is_float ? &survey->float_ids : &survey->whole_ids;
    if (example_of(*examples, noun)) return;
    char value[sizeof(struct excerpt)];
    snprintf(value, sizeof value, "%.*s", (int)id.size, id.data);
    remember_place(examples, noun, path, value);
}

/* Data frames write a list to CSV as "[1, 2]" or "[1 2]". */
static bool looks_like_list(struct span id) {
    return id.size > 2 && id.data[0] == '[' && id.data[id.size - 1] == ']' &&
           (is_digit(id.data[1]) || id.data[1] == '\'' || id.data[1] == '"') &&
           (memchr(id.data, ',', id.size) || memchr(id.data, ' ', id.size));
}

static void examine_id(struct survey *survey, const struct source_request *request,
                       const struct source_column *column, const char *path, struct span id) {
    examine_spelling(survey, column->id_noun, path, id);
    if (column->lists == LISTS_AS_ROWS && looks_like_list(id))
        report_warn_once(request->report, "list as id",
                         "%s: the %s '%s' looks like a list, but is read as one id; save it as a "
                         "list, not as text, in "
                         "JSON Lines or Parquet, or set ids: text if it is one",
                         path, column->key, excerpt(id).text);
}

/* The unit in which a number would be a time between 1989 and 2096, or NULL. */
static const char *likely_unit(int64_t time) {
    static const char *const units[] = {"seconds", "milliseconds", "microseconds", "nanoseconds"};
    for (size_t i = 0; i < COUNT_OF(units); i++, time /= 1000)
        if (time >= 600000000 && time < 4000000000) return units[i];
    return NULL;
}

static void examine_time(struct survey *survey, const char *path, struct timestamp time) {
    const char *unit = time.is_date ? NULL : likely_unit(time.whole);
    if (!unit || example_of(survey->time_units, unit)) return;
    char value[32];
    snprintf(value, sizeof value, "%" PRId64, time.whole);
    remember_place(&survey->time_units, unit, path, value);
}

void survey_add_block(struct survey *survey, const struct source_request *request,
                      const struct source_block *block) {
    size_t samples = MIN(block->rows, SAMPLED_ROWS);
    for (size_t i = 0; i < block->column_count; i++) {
        const struct source_column *column = &request->columns[i];
        const void *values = block_values(block, i);
        if (!values || column->lists == LISTS_KEPT || column->labels) continue;
        bool has_ids =
            column->id_noun && column_holds_text(column) && request->settings->ids == OPTION_UNSET;
        for (size_t sample = 1; sample <= samples; sample++) {
            size_t row = sample * block->rows / samples - 1;
            if (has_ids)
                examine_id(survey, request, column, block->path,
                           ((const struct span *)values)[row]);
            else if (column->type == COLUMN_TIME)
                examine_time(survey, block->path, ((const struct timestamp *)values)[row]);
        }
    }
}

void survey_add_field(struct survey *survey, struct span name, bool is_present, const char *path) {
    /* A file spells a field that it has in its own case, and one that it lacks as the config does.
     */
    char key[2048];
    snprintf(key, sizeof key, "%.*s", (int)name.size, name.data);
    for (char *at = key; *at; at++) *at = (char)tolower((unsigned char)*at);
    remember_place(is_present ? &survey->present_fields : &survey->absent_fields, key, path, "");
}

json_t *survey_examples(const struct survey *survey) {
    return json_pack("{sO*sO*sO*sO*sO*}", "whole_ids", survey->whole_ids, "float_ids",
                     survey->float_ids, "time_units", survey->time_units, "absent_fields",
                     survey->absent_fields, "present_fields", survey->present_fields);
}

/* Runs when a survey has got its first example under a key. */
typedef void on_new_fn(const struct survey *survey, const char *key, struct report *report);

static void warn_of_two_spellings(const struct survey *survey, const char *noun,
                                  struct report *report) {
    const char *as_whole = example_of(survey->whole_ids, noun);
    const char *as_float = example_of(survey->float_ids, noun);
    if (as_whole && as_float)
        report_note(report, LOG_WARNING,
                    "some %s ids are spelt as floats, such as %s, and others are not, such as %s; "
                    "set ids: numbers to make 7.0 the id 7, or ids: text to keep them apart",
                    noun, as_float, as_whole);
}

static void warn_of_two_units(const struct survey *survey, const char *unit,
                              struct report *report) {
    if (json_object_size(survey->time_units) != 2) return;
    const char *first_unit = json_object_iter_key(json_object_iter(survey->time_units));
    report_note(report, LOG_WARNING,
                "the times seem to have two units, so their order would be wrong: %s looks like "
                "%s, and %s like %s; save them all in one unit, or as dates",
                example_of(survey->time_units, first_unit), first_unit,
                example_of(survey->time_units, unit), unit);
}

void survey_add_file(struct survey *survey, const json_t *examples, struct report *report) {
    const struct {
        const char *name;
        json_t **kept;
        on_new_fn *on_new;
    } lists[] = {
        {"whole_ids", &survey->whole_ids, warn_of_two_spellings},
        {"float_ids", &survey->float_ids, warn_of_two_spellings},
        {"time_units", &survey->time_units, warn_of_two_units},
        {"absent_fields", &survey->absent_fields, NULL},
        {"absent_fields", &survey->split_lacks, NULL},
        {"present_fields", &survey->present_fields, NULL},
        {"present_fields", &survey->split_has, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        json_t *list = json_object_get(examples, lists[i].name);
        const char *key;
        json_t *example;
        json_object_foreach (list, key, example) {
            if (!json_is_string(example)) continue;
            bool is_new = remember(lists[i].kept, key, json_string_value(example));
            if (is_new && lists[i].on_new) lists[i].on_new(survey, key, report);
        }
    }
}

void survey_end_split(struct survey *survey, struct report *report, const char *split) {
    const char *name;
    json_t *path;
    json_object_foreach (survey->split_lacks, name, path) {
        if (!json_object_get(survey->split_has, name))
            report_note(report, LOG_WARNING,
                        "%s: no record of the %s split has a field named '%s', so it is missing in "
                        "all of them; if that is right, write it as null in one",
                        json_string_value(path), split, excerpt(span_of(name)).text);
    }
    json_object_clear(survey->split_has);
    json_object_clear(survey->split_lacks);
}

int survey_check_fields(const struct survey *survey, struct error *err) {
    const char *name;
    json_t *path;
    json_object_foreach (survey->absent_fields, name, path) {
        if (!json_object_get(survey->present_fields, name))
            return error_set(err, -ENOENT,
                             "%s: no record has a field named '%s'; correct that name in "
                             "the config, and write a nested one as outer.inner",
                             json_string_value(path), excerpt(span_of(name)).text);
    }
    return 0;
}

void survey_free(struct survey *survey) {
    json_decref(survey->whole_ids);
    json_decref(survey->float_ids);
    json_decref(survey->time_units);
    json_decref(survey->split_has);
    json_decref(survey->split_lacks);
    json_decref(survey->absent_fields);
    json_decref(survey->present_fields);
}
