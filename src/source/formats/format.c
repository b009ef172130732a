#include "source/formats/format.h"

#include <string.h>

#include "base/array.h"

/* The table of formats. Where two fit equally well, the earlier one is chosen. */
#define FORMATS(ROW) ROW(csv) ROW(libsvm) ROW(parquet) ROW(recordio)

#define DECLARE(name) extern const struct reader_format name##_format;
#define LIST(name) &name##_format,

FORMATS(DECLARE)

static const struct reader_format *const formats[] = {FORMATS(LIST)};

/* Checks what follows the first ';' of a content type. Only label_size changes the meaning of a
 * file, so other parameters, such as charset, are ignored. */
static int check_parameters(struct span parameters, struct error *err) {
    while (parameters.size) {
        struct span parameter = span_take(&parameters, ";");
        struct span name = span_take(&parameter, "=");
        struct span value = span_trim(parameter);
        bool is_one = span_spells(value, "1") || span_spells(value, "\"1\"");
        if (span_spells(name, "label_size") && !is_one)
            return error_set(err, -EINVAL, "label_size must be 1, not %s", excerpt(value).text);
    }
    return 0;
}

/* Whether name is the given spelling, which also becomes a candidate for the suggestion. */
static bool try_spelling(struct span name, const char *spelling, struct nearest *suggestion) {
    nearest_offer(suggestion, spelling);
    return span_spells(name, spelling);
}

static bool goes_by(const struct reader_format *format, struct span name,
                    struct nearest *suggestion) {
    if (try_spelling(name, format->name, suggestion)) return true;
    for (const char *const *type = format->content_types; *type; type++)
        if (try_spelling(name, *type, suggestion)) return true;
    return false;
}

int format_find(const char *text, const struct reader_format **format, struct error *err) {
    *format = NULL;
    struct span parameters = span_of(text);
    struct span name = span_take(&parameters, ";");
    TRY(check_parameters(parameters, err));

    struct nearest suggestion = {.word = text};
    if (try_spelling(name, "auto", &suggestion)) return 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (goes_by(formats[i], name, &suggestion)) {
            *format = formats[i];
            return 0;
        }
    }
    return error_set(err, -EINVAL, "unknown format '%s'; the nearest is '%s'", excerpt(name).text,
                     suggestion.best);
}

const struct reader_format *format_detect_binary(struct span first_bytes) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *magic = formats[i]->magic;
        if (!magic || first_bytes.size < strlen(magic)) continue;
        if (memcmp(first_bytes.data, magic, strlen(magic)) == 0) return formats[i];
    }
    return NULL;
}

const struct reader_format *format_detect_text(struct span first_lines) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognises_text && formats[i]->recognises_text(first_lines))
            return formats[i];
    return &csv_format;
}
