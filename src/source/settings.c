#include "source/settings.h"

#include <iconv.h>
#include <inttypes.h>
#include <string.h>

#include "base/number.h"
#include "source/formats/format.h"

enum { COLUMN_LIMIT = 1 << 20 };

const char *const split_names[SPLIT_COUNT] = {"train", "valid", "test", "infer"};

#define KEY(field) OPTION(struct source_settings, field)

const struct option_spec source_setting_table[] = {
    {"path", offsetof(struct source_settings, paths[SPLIT_TRAIN]), OPTION_LIST, .required = true,
     .help = "a file, folder, glob or FIFO, or a list of them"},
    {"valid_path", offsetof(struct source_settings, paths[SPLIT_VALID]), OPTION_LIST,
     .help = "the valid split, as files"},
    {"test_path", offsetof(struct source_settings, paths[SPLIT_TEST]), OPTION_LIST,
     .help = "the test split, as files"},
    {"infer_path", offsetof(struct source_settings, paths[SPLIT_INFER]), OPTION_LIST,
     .help = "rows without a label, as the split infer, in the kinds that have it"},
    {KEY(optional_splits), OPTION_BOOL, "false",
     .help = "accept a missing valid_path, test_path or infer_path"},
    {KEY(format), OPTION_TEXT, "auto", .help = "a format's name or content type"},
    {KEY(columns), OPTION_LIST, .help = "column names for files without a header"},
    {KEY(header), OPTION_CHOICE, "auto", .help = "whether files start with column names",
     OPTION_WORDS("auto", "true", "false")},
    {KEY(delimiter), OPTION_TEXT, "auto",
     .help = "tab, comma, semicolon, pipe, space or a literal"},
    {KEY(escape), OPTION_CHOICE,
     .help = "quote, backslash or none [quote; none for tab-separated triples]",
     OPTION_WORDS("quote", "backslash", "none")},
    {KEY(encoding), OPTION_TEXT, "utf-8", .help = "the text encoding, as iconv names it"},
    {KEY(skip_rows), OPTION_INT, "0", .help = "lines to skip at the top of each file",
     .max = INT64_MAX},
    {KEY(index_base), OPTION_INT, "0", .help = "the first index in LIBSVM files: 0 or 1", .max = 1},
    {KEY(bad_rows), OPTION_CHOICE, "fail", .help = "fail or skip", OPTION_WORDS("fail", "skip")},
    {KEY(max_depth), OPTION_INT, "3", .help = "folder levels to read", .min = 1, .max = 100},
    {KEY(pipe), OPTION_BOOL, "false", .help = "read the FIFO <path>_0 of a SageMaker channel"},
    {"pipe_timeout", offsetof(struct source_settings, pipe_timeout_ms), OPTION_DURATION, "60s",
     .help = "how long to wait for that FIFO to appear", .max = INT64_MAX},
    {0},
};

/* Splits "I13" into "I" and 13. */
static bool split_number(struct span name, struct span *stem, int64_t *number) {
    *stem = name;
    while (stem->size && is_digit(stem->data[stem->size - 1])) stem->size--;
    return number_parse_int((struct span){name.data + stem->size, name.size - stem->size}, number);
}

static int expand_name(json_t *name, json_t *expanded, struct error *err) {
    const char *text = json_string_value(name), *dots = strstr(text, "..");
    struct span stem, last_stem;
    int64_t first, last;
    if (!dots || !split_number((struct span){text, (size_t)(dots - text)}, &stem, &first) ||
        !split_number(span_of(dots + 2), &last_stem, &last) || stem.size != last_stem.size ||
        memcmp(stem.data, last_stem.data, stem.size) != 0)
        return json_array_append(expanded, name) < 0 ? error_memory(err) : 0;
    if (last < first || last - first >= COLUMN_LIMIT - (int64_t)json_array_size(expanded))
        return error_set(err, -EINVAL,
                         "the run '%s' must count upward, to at most %d columns in all",
                         excerpt(span_of(text)).text, COLUMN_LIMIT);
    int width = (int)(dots - text) - (int)stem.size; /* f01..f12 keeps its zeros */
    for (int64_t i = 0; i <= last - first; i++)
        if (json_array_append_new(expanded, json_sprintf("%.*s%0*" PRId64, (int)stem.size,
                                                         stem.data, width, first + i)) < 0)
            return error_memory(err);
    return 0;
}

int source_expand_names(const json_t *names, json_t **expanded, struct error *err) {
    int rc = (*expanded = json_array()) ? 0 : error_memory(err);
    for (size_t i = 0; !rc && i < json_array_size(names); i++)
        rc = expand_name(json_array_get(names, i), *expanded, err);
    if (rc < 0) {
        json_decref(*expanded);
        *expanded = NULL;
    }
    return rc;
}

int source_settings_check(const struct source_settings *settings, const char **culprit,
                          struct error *err) {
    enum source_format format;
    *culprit = "format";
    TRY(format_parse(settings->format, &format, err));

    *culprit = "delimiter";
    if (strlen(settings->delimiter) > DELIMITER_LIMIT || strpbrk(settings->delimiter, "\r\n\""))
        return error_set(err, -EINVAL,
                         "a delimiter has at most %d bytes, and no line end or double quote",
                         DELIMITER_LIMIT);

    *culprit = "encoding";
    iconv_t converter = iconv_open("UTF-8", settings->encoding);
    if ((intptr_t)converter == -1)
        return error_set(err, -EINVAL,
                         "iconv does not know the encoding '%s'; try ISO-8859-1, CP1252 or UTF-16, "
                         "or see iconv -l",
                         settings->encoding);
    iconv_close(converter);

    *culprit = "columns";
    if (json_array_size(settings->columns) == 1 &&
        strchr(json_string_value(json_array_get(settings->columns, 0)), ','))
        return error_set(err, -EINVAL,
                         "columns must be a list, such as [a, b, c], not one piece of text");
    json_t *columns;
    TRY(source_expand_names(settings->columns, &columns, err));
    json_decref(columns);
    return 0;
}

int source_settings_check_named(const struct source_settings *settings, struct error *err) {
    if (settings->header != HEADER_FALSE || settings->columns) return 0;
    return error_set(err, -EINVAL, "with header: false, the key 'columns' must name the columns");
}
