#include "source/formats/format_table.h"

#include <assert.h>
#include <string.h>
#include <strings.h>

#include "source/formats/lines.h"

/* The table of formats. Where two fit equally well, the earlier one is chosen. */
#define FORMATS(ROW)                                                                               \
    ROW(csv) ROW(jsonl) ROW(libsvm) ROW(ntriples) ROW(lists) ROW(parquet) ROW(arrow) ROW(recordio)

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

static const struct reader_format *detect_binary(struct span first_bytes) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        assert(formats[i]);
        for (const struct span *magic = formats[i]->magics; magic && magic->size; magic++)
            if (span_starts_with(first_bytes, *magic)) return formats[i];
    }
    return NULL;
}

static bool recognises(const struct reader_format *format, const struct reader *reader) {
    return format->recognises_text && format->recognises_text(reader);
}

static const struct reader_format *detect_text(const struct reader *reader, bool endless_lines) {
    const struct source_settings *settings = reader->request->settings;
    bool is_described = settings->columns || strcasecmp(settings->delimiter, "auto") != 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const struct reader_format *format = formats[i];
        if (format->has_endless_lines != endless_lines) continue;
        if (!(format->yields_to_settings && is_described) && recognises(format, reader))
            return format;
    }
    return NULL;
}

static void write_advice(struct reader *reader, bool is_guessed) {
    struct excerpt line = excerpt(lines_first(reader));
    char *out = reader->advice;
    for (size_t i = 0; i < COUNT_OF(formats) && !*out; i++) {
        const struct reader_format *other = formats[i];
        const char *near_miss =
            other->describe_near_miss ? other->describe_near_miss(reader) : NULL;
        if (near_miss)
            text_append(out, sizeof reader->advice, "the line '%s' looks like %s", line.text,
                        near_miss);
        else if (other != reader->format && recognises(other, reader))
            text_append(out, sizeof reader->advice, "this file looks like it needs format: %s",
                        other->name);
    }
    if (!*out && is_guessed && reader->format == &libsvm_format)
        text_append(out, sizeof reader->advice,
                    "this file was taken for LIBSVM; if it is delimited text, set format: csv");
}

int format_choose(struct reader *reader, struct error *err) {
    const struct reader_format *format;
    TRY(format_find(reader->request->settings->format, &format, err));
    bool is_guessed = !format;
    if (!format) format = detect_binary(reader_pending(reader));
    if (format && !format_is_text(format)) {
        reader->format = format;
        return 0;
    }
    TRY(lines_skip_top(reader, err));
    if (!format) format = detect_text(reader, true);
    if (!format || !format->has_endless_lines) TRY(lines_read_top(reader, err));
    if (!format) format = detect_text(reader, false);
    reader->format = format ? format : &csv_format;
    write_advice(reader, is_guessed);
    return 0;
}
