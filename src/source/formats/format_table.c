#include "source/formats/format_table.h"

#include <assert.h>
#include <string.h>
#include <strings.h>

#include "source/formats/guess_text.h"
#include "source/formats/lines.h"
#include "source/io/megatron_pairs.h"
#include "store/layout.h"

/* The table of formats. Where two fit equally well, the earlier one is chosen. */
#define FORMATS(ROW)                                                                               \
    ROW(csv)                                                                                       \
    ROW(jsonl)                                                                                     \
    ROW(libsvm)                                                                                    \
    ROW(ntriples)                                                                                  \
    ROW(lists) ROW(parquet) ROW(arrow) ROW(recordio) ROW(text) ROW(megatron) ROW(llmc) ROW(raw)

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
    /* Documents do not come in the other formats, though prose may start like them. */
    if (reader->request->documents && format != &jsonl_format) return false;
    return format->recognises_text && format->recognises_text(reader);
}

/* Whether the settings speak of delimited text. */
static bool is_described(const struct source_settings *settings) {
    return settings->columns || strcasecmp(settings->delimiter, "auto") != 0;
}

static const struct reader_format *detect_text(const struct reader *reader, bool endless_lines) {
    const struct source_settings *settings = reader->request->settings;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const struct reader_format *format = formats[i];
        if (format->has_endless_lines != endless_lines) continue;
        if (!(format->yields_to_settings && is_described(settings)) && recognises(format, reader))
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
    if (!*out && is_guessed && reader->request->documents && reader->format == &csv_format)
        text_append(out, sizeof reader->advice, "if this file is plain text, set format: text");
}

/* Chooses among the binary formats, and leaves *format NULL if none fits. A bare array of token ids
 * may start with any bytes, so the file beside it counts for more than a magic. */
static void choose_binary(const struct reader *reader, const struct reader_format **format) {
    const struct source_documents *documents = reader->request->documents;
    char index_path[PATH_MAX];
    if (megatron_index_beside(reader->file, index_path) &&
        (documents || megatron_is_index(index_path)))
        *format = &megatron_format;
    if (!*format) *format = detect_binary(reader_pending(reader));
    if (!*format && documents && documents->dtype != OPTION_UNSET) *format = &raw_format;
}

/* A key that does not apply to the format shows that the user takes the file for something else. */
static int check_document_keys(const struct source_documents *documents,
                               const struct reader_format *format, struct error *err) {
    if (documents->unit != OPTION_UNSET && format != &text_format)
        return error_set(err, -EINVAL,
                         "the key 'document' is for plain text, not for the format %s; remove it",
                         format->name);
    if (documents->dtype != OPTION_UNSET && !format->has_token_ids)
        return error_set(err, -EINVAL,
                         "the key 'dtype' is for token files, not for the format %s; remove it",
                         format->name);
    return 0;
}

/* Any bytes pass for raw ids, so a header of another format would be read as some. */
static int check_raw_is_bare(const struct reader *reader, struct error *err) {
    const struct reader_format *marked = detect_binary(reader_pending(reader));
    if (!marked || marked == &raw_format) return 0;
    return error_set(err, -EINVAL,
                     "it starts like the format %s, not like raw ids; remove the key 'format'",
                     marked->name);
}

static int take_binary(struct reader *reader, const struct reader_format *format,
                       struct error *err) {
    const struct source_documents *documents = reader->request->documents;
    reader->format = format;
    if (documents) TRY(check_document_keys(documents, format, err));
    return documents && format == &raw_format ? check_raw_is_bare(reader, err) : 0;
}

/* For a caller whose rows are documents, under format: auto. */
static int choose_plain_text(struct reader *reader, const struct reader_format **format,
                             struct error *err) {
    const struct source_request *request = reader->request;
    bool has_unit = request->documents->unit != OPTION_UNSET;
    bool may_be_plain =
        !is_described(request->settings) && request->settings->header != HEADER_TRUE;
    if (has_unit || (may_be_plain && guess_is_plain_text(reader))) {
        *format = &text_format;
    } else if (guess_is_binary(reader)) {
        reader->is_one_record = true;
        return error_set(err, -EINVAL,
                         "it is binary, and has no header that feederd knows; for bare token ids, "
                         "set format: raw and dtype: uint16 or uint32, and for text, set "
                         "'encoding'");
    }
    return 0;
}

/* Objects are paired by their names alone, and the .idx of a pair is not read as data. */
static int check_not_paired(const struct source_file *file, const struct reader_format *format,
                            struct error *err) {
    bool is_other_format = format && !format->has_token_ids;
    if (!is_other_format || !file->has_index || !source_file_is_object(file)) return 0;
    return error_set(err, -EINVAL,
                     "in an object store, NAME.bin and NAME.idx are taken for Megatron's pair, not "
                     "for the format %s; remove the key 'format', or rename one of them",
                     format->name);
}

static int check_not_an_index(const struct reader *reader, struct error *err) {
    if (!span_starts_with(reader_pending(reader), span_of(STORE_MAGIC))) return 0;
    return error_set(
        err, -EINVAL,
        "it is an index, and no source; to serve a published one, name it with the key "
        "'index' in place of 'kind' and 'path'");
}

int format_choose(struct reader *reader, struct error *err) {
    const struct source_documents *documents = reader->request->documents;
    const struct reader_format *format;
    TRY(format_find(reader->request->settings->format, &format, err));
    TRY(check_not_paired(reader->file, format, err));
    TRY(check_not_an_index(reader, err));
    bool is_guessed = !format;
    if (!format) choose_binary(reader, &format);
    if (format && !format_is_text(format)) return take_binary(reader, format, err);

    TRY(lines_skip_rows(reader, err));
    if (!format && documents) TRY(choose_plain_text(reader, &format, err));
    if (format && documents) TRY(check_document_keys(documents, format, err));
    if (format == &text_format) {
        reader->format = format;
        return 0;
    }
    TRY(lines_skip_blank(reader, err));
    if (!format) format = detect_text(reader, true);
    if (!format || !format->has_endless_lines) TRY(lines_read_top(reader, err));
    if (!format) format = detect_text(reader, false);
    reader->format = format ? format : &csv_format;
    write_advice(reader, is_guessed);
    return 0;
}
