#include "source/formats/format.h"

#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/number.h"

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

int format_parse(const char *text, enum source_format *format, struct error *err) {
    struct span rest = span_of(text), name = span_take(&rest, ";");
    while (rest.size) {
        struct span value = span_take(&rest, ";"), key = span_take(&value, "=");
        value = span_trim(value);
        if (span_spells(key, "label_size") && !span_spells(value, "1") &&
            !span_spells(value, "\"1\""))
            return error_set(err, -EINVAL, "label_size must be 1, not %s", excerpt(value).text);
    }
    struct nearest nearest = {.word = text};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        *format = spellings[i].format;
        if (span_spells(name, spellings[i].name)) return 0;
        nearest_offer(&nearest, spellings[i].name);
    }
    return error_set(err, -EINVAL, "unknown format '%s'; the nearest is '%s'", excerpt(name).text,
                     nearest.best);
}

enum source_format format_of_magic(struct span start) {
    if (start.size >= 5 && memcmp(start.data, "PAR1\x15", 5) == 0) return FORMAT_PARQUET;
    return start.size >= 4 && memcmp(start.data, RECORDIO_MAGIC, 4) == 0 ? FORMAT_RECORDIO
                                                                         : FORMAT_AUTO;
}

/* The first line with more than a label decides: LIBSVM has "index:" or "qid:" next. */
enum source_format format_of_text(struct span start) {
    bool weighted = false;
    while (start.size) {
        struct span whole = span_take(&start, "\r\n"), line = span_take(&whole, "#"),
                    weight = span_take(&line, " \t");
        struct span token = weight, label = span_take(&weight, ":");
        double number;
        int64_t index;
        if (!token.size) continue;
        if (!number_parse(label, false, &number) ||
            (weight.size && !number_parse(weight, false, &number)))
            return FORMAT_CSV;
        weighted |= weight.size > 0;
        if (!(line = span_trim(line)).size) continue;
        struct span value = span_take(&line, " \t"), key = span_take(&value, ":");
        return key.data[key.size] == ':' &&
                       (number_parse_int(key, &index) || span_spells(key, "qid")) &&
                       !memchr(value.data, ':', value.size)
                   ? FORMAT_LIBSVM
                   : FORMAT_CSV;
    }
    return weighted ? FORMAT_LIBSVM : FORMAT_CSV;
}
