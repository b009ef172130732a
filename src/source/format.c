#include "source/format.h"

#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/number.h"

const char *const format_names[] = {"auto", "csv", "libsvm", "parquet", "recordio"};

static const struct {
    const char *name;
    enum source_format format;
} spellings[] = {
    {"auto", FORMAT_AUTO},          {"csv", FORMAT_CSV},
    {"text/csv", FORMAT_CSV},       {"libsvm", FORMAT_LIBSVM},
    {"text/libsvm", FORMAT_LIBSVM}, {"text/x-libsvm", FORMAT_LIBSVM},
    {"parquet", FORMAT_PARQUET},    {"application/x-parquet", FORMAT_PARQUET},
    {"recordio", FORMAT_RECORDIO},  {"application/x-recordio-protobuf", FORMAT_RECORDIO},
};

static bool spells(struct span text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

/* Takes the text up to the first of stops, and steps over that one. */
static struct span take_until(struct span *text, const char *stops) {
    struct span head = {text->data, 0};
    while (head.size < text->size && !strchr(stops, text->data[head.size])) head.size++;
    size_t taken = MIN(head.size + 1, text->size);
    text->data += taken, text->size -= taken;
    return span_trim(head);
}

int format_parse(const char *text, enum source_format *format, struct error *err) {
    struct span rest = span_of(text), name = take_until(&rest, ";");
    while (rest.size) {
        struct span value = take_until(&rest, ";"), key = take_until(&value, "=");
        value = span_trim(value);
        if (spells(key, "label_size") && !spells(value, "1") && !spells(value, "\"1\""))
            return error_set(err, -EINVAL, "label_size must be 1, not %s", excerpt(value).text);
    }
    struct nearest nearest = {.word = text};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        *format = spellings[i].format;
        if (spells(name, spellings[i].name)) return 0;
        nearest_offer(&nearest, spellings[i].name);
    }
    return error_set(err, -EINVAL, "unknown format '%s'; the nearest is '%s'", excerpt(name).text,
                     nearest.best);
}

/* A label, then only index:value tokens, of which "qid" may be the first. */
static bool is_libsvm(struct span line) {
    double number;
    int64_t index;
    struct span weight = take_until(&line, " \t"), label = take_until(&weight, ":");
    if (!number_parse(label, false, &number) || !span_trim(line).size) return false;
    while ((line = span_trim(line)).size) {
        struct span value = take_until(&line, " \t"), key = take_until(&value, ":");
        if (!number_parse(value, false, &number) ||
            !(number_parse_int(key, &index) || spells(key, "qid")))
            return false;
    }
    return true;
}

enum source_format format_detect(struct span start) {
    if (start.size >= 5 && memcmp(start.data, "PAR1\x15", 5) == 0) return FORMAT_PARQUET;
    if (start.size >= 4 && memcmp(start.data, "\x0A\x23\xD7\xCE", 4) == 0) return FORMAT_RECORDIO;
    return is_libsvm(take_until(&start, "#\r\n")) ? FORMAT_LIBSVM : FORMAT_CSV;
}
