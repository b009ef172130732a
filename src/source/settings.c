#include "source/settings.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/number.h"

enum { MAX_COLUMNS = 1 << 20 };

const char *const split_names[SPLIT_COUNT] = {"train", "valid", "test", "infer"};

#define SETTING(field) OPTION(struct source_settings, field)

const struct option_spec source_setting_table[] = {
    {.name = "path",
     .offset = offsetof(struct source_settings, paths[SPLIT_TRAIN]),
     .type = OPTION_LIST,
     .paths = true,
     .required = true,
     .help = "a file, folder, glob, FIFO or s3:// URL, or a list of them"},
    {.name = "valid_path",
     .offset = offsetof(struct source_settings, paths[SPLIT_VALID]),
     .type = OPTION_LIST,
     .paths = true,
     .help = "the valid split, as files"},
    {.name = "test_path",
     .offset = offsetof(struct source_settings, paths[SPLIT_TEST]),
     .type = OPTION_LIST,
     .paths = true,
     .help = "the test split, as files"},
    {.name = "infer_path",
     .offset = offsetof(struct source_settings, paths[SPLIT_INFER]),
     .type = OPTION_LIST,
     .paths = true,
     .help = "rows without a label, as the split infer, in the kinds that have it"},
    {SETTING(optional_splits), .type = OPTION_BOOL, .initial = "false",
     .help = "accept a missing valid_path, test_path or infer_path"},
    {SETTING(format), .type = OPTION_TEXT, .initial = "auto",
     .help = "a format's name or content type"},
    {SETTING(columns), .type = OPTION_LIST, .help = "column names for files without a header"},
    {SETTING(header), .type = OPTION_CHOICE, .initial = "auto",
     .help = "whether files start with column names", OPTION_WORDS("auto", "true", "false")},
    {SETTING(delimiter), .type = OPTION_TEXT, .initial = "auto",
     .help = "tab, comma, semicolon, pipe, space or a literal"},
    {SETTING(escape), .type = OPTION_CHOICE,
     .help = "quote, backslash or none [quote; none for tab-separated triples]",
     OPTION_WORDS("quote", "backslash", "none")},
    {SETTING(encoding), .type = OPTION_TEXT, .initial = "utf-8",
     .help = "the text encoding, as iconv names it"},
    {SETTING(skip_rows), .type = OPTION_INT, .initial = "0",
     .help = "lines to skip at the top of each file", .max = INT64_MAX},
    {SETTING(missing), .type = OPTION_LIST, .may_be_empty = true,
     .help = "values that stand for a missing one, such as ? or N/A"},
    {SETTING(ids), .type = OPTION_CHOICE, .help = "text, or numbers to make 7.0 the id 7 [text]",
     OPTION_WORDS("text", "numbers")},
    {SETTING(decimal), .type = OPTION_CHOICE, .initial = "auto",
     .help = "point or comma; the other mark may then group thousands",
     OPTION_WORDS("auto", "point", "comma")},
    {SETTING(index_base), .type = OPTION_INT, .initial = "0",
     .help = "the first index in LIBSVM files: 0 or 1", .max = 1},
    {SETTING(bad_rows), .type = OPTION_CHOICE, .initial = "fail", .help = "fail or skip",
     OPTION_WORDS("fail", "skip")},
    {SETTING(max_depth), .type = OPTION_INT, .initial = "3", .help = "folder levels to read",
     .min = 1, .max = 100},
    {SETTING(part_order), .type = OPTION_CHOICE,
     .help = "of a folder's files: bytes, or natural for day_9 before day_10 [bytes]",
     OPTION_WORDS("bytes", "natural")},
    {SETTING(keep_parts), .type = OPTION_CHOICE,
     .help = "tokens, table, clicks: cache each of several files, for a quick reload [true]",
     OPTION_WORDS("false", "true")},
    {SETTING(pipe), .type = OPTION_BOOL, .initial = "false",
     .help = "read the FIFO <path>_0 of a SageMaker channel"},
    {.name = "pipe_timeout",
     .offset = offsetof(struct source_settings, pipe_timeout_ms),
     .type = OPTION_DURATION,
     .initial = "60s",
     .help = "how long to wait for that FIFO to appear",
     .max = INT64_MAX},
    {0},
};

/* A range of column names. "f01..f12" has the stem "f" and runs from 1 to 12 in two digits. */
struct name_range {
    struct span stem;
    int64_t first, last;
    int min_digits;
};

/* Splits "I13" into "I" and 13. False if the name does not end in a number. */
static bool split_number(struct span name, struct span *stem, int64_t *number) {
    *stem = name;
    while (stem->size && is_digit(stem->data[stem->size - 1])) stem->size--;
    struct span digits = {name.data + stem->size, name.size - stem->size};
    return number_parse_int(digits, number);
}

/* False if text is an ordinary name. */
static bool parse_range(const char *text, struct name_range *range) {
    const char *dots = strstr(text, "..");
    if (!dots) return false;
    struct span first_name = {text, (size_t)(dots - text)};
    struct span last_stem;
    if (!split_number(first_name, &range->stem, &range->first)) return false;
    if (!split_number(span_of(dots + 2), &last_stem, &range->last)) return false;
    range->min_digits = (int)(first_name.size - range->stem.size);
    return range->stem.size == last_stem.size &&
           memcmp(range->stem.data, last_stem.data, last_stem.size) == 0;
}

static int append_expanded(json_t *expanded, json_t *name, struct error *err) {
    const char *text = json_string_value(name);
    struct name_range range;
    if (!parse_range(text, &range))
        return json_array_append(expanded, name) < 0 ? error_memory(err) : 0;

    int64_t columns_left = MAX_COLUMNS - (int64_t)json_array_size(expanded);
    if (range.last < range.first || range.last - range.first >= columns_left)
        return error_set(err, -EINVAL,
                         "the run '%s' must count upward, to at most %d columns in all",
                         excerpt(span_of(text)).text, MAX_COLUMNS);
    for (int64_t i = 0; i <= range.last - range.first; i++) {
        json_t *numbered = json_sprintf("%.*s%0*" PRId64, (int)range.stem.size, range.stem.data,
                                        range.min_digits, range.first + i);
        if (json_array_append_new(expanded, numbered) < 0) return error_memory(err);
    }
    return 0;
}

int source_expand_names(const json_t *names, json_t **expanded, struct error *err) {
    *expanded = NULL;
    json_t *result = json_array();
    if (!result) return error_memory(err);
    for (size_t i = 0; i < json_array_size(names); i++) {
        int rc = append_expanded(result, json_array_get(names, i), err);
        if (rc < 0) {
            json_decref(result);
            return rc;
        }
    }
    *expanded = result;
    return 0;
}

const char *source_delimiter_text(const char *name) {
    static const struct {
        const char *name, *text;
    } named[] = {{"tab", "\t"},      {"\\t", "\t"}, {"comma", ","},
                 {"semicolon", ";"}, {"pipe", "|"}, {"space", " "}};
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (strcasecmp(name, named[i].name) == 0) return named[i].text;
    return name;
}

int source_settings_check_named(const struct source_settings *settings, struct error *err) {
    if (settings->header != HEADER_FALSE || settings->columns) return 0;
    return error_set(err, -EINVAL, "with header: false, the key 'columns' must name the columns");
}
