#include "source/settings_check.h"

#include <iconv.h>
#include <string.h>

#include "source/formats/format_table.h"

static int check_delimiter(const char *delimiter, struct error *err) {
    if (strlen(delimiter) > MAX_DELIMITER_BYTES || strpbrk(delimiter, "\r\n\""))
        return error_set(err, -EINVAL,
                         "a delimiter has at most %d bytes, and no line end or double quote",
                         MAX_DELIMITER_BYTES);
    return 0;
}

static int check_encoding(const char *encoding, struct error *err) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_set(err, -EINVAL,
                         "iconv does not know the encoding '%s'; try ISO-8859-1, CP1252 or UTF-16, "
                         "or see iconv -l",
                         encoding);
    iconv_close(converter);
    return 0;
}

static int check_columns(const json_t *columns, struct error *err) {
    if (json_array_size(columns) == 1 && strchr(json_string_value(json_array_get(columns, 0)), ','))
        return error_set(err, -EINVAL,
                         "columns must be a list, such as [a, b, c], not one piece of text");
    json_t *expanded;
    TRY(source_expand_names(columns, &expanded, err));
    json_decref(expanded);
    return 0;
}

int source_settings_check(const struct source_settings *settings, const char **culprit,
                          struct error *err) {
    const struct reader_format *format;
    *culprit = "format";
    TRY(format_find(settings->format, &format, err));
    *culprit = "delimiter";
    TRY(check_delimiter(settings->delimiter, err));
    *culprit = "encoding";
    TRY(check_encoding(settings->encoding, err));
    *culprit = "columns";
    return check_columns(settings->columns, err);
}
