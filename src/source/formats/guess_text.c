#include "source/formats/guess_text.h"

#include "source/formats/csv/detect.h"
#include "source/formats/json/scan.h"
#include "source/io/file_names.h"

enum { JUDGED_BYTES = 4096, BYTES_PER_CONTROL_CHARACTER = 16 };

static bool has_name_of_text(const char *path) {
    struct span name = file_name_without_compression(path);
    return file_name_drop_suffix(&name, ".txt") || file_name_drop_suffix(&name, ".text") ||
           file_name_drop_suffix(&name, ".md");
}

static bool wants_text(const struct source_request *request) {
    for (size_t i = 0; i < request->column_count; i++)
        if (column_goes_by(&request->columns[i], span_of("text"))) return true;
    return false;
}

static bool starts_object(char *at, const char *end) {
    return *at == '{' && *json_skip_space(at + 1, end) == '"';
}

/* The first object must be followed by another or by nothing. If it is broken, the next line must
 * start one. */
static bool is_json_records(const struct reader *reader, char *text) {
    char *end = reader_pending_end(reader);
    bool in_array = false;
    char *first = json_skip_separators(text, end, &in_array);
    if (!starts_object(first, end)) return false;
    char *second_line = line_next(first, end);
    if (second_line < end && starts_object(second_line, end)) return true;
    char *first_end;
    struct error too_deep;
    if (json_scan_value(first, end, &first_end, &too_deep) < 0) return true;
    if (!first_end) return !reader->ended;
    char *next = json_skip_separators(first_end, end, &in_array);
    return next == end || starts_object(next, end);
}

bool guess_is_plain_text(const struct reader *reader) {
    const struct source_request *request = reader->request;
    if (!has_name_of_text(reader->file->path) || !wants_text(request)) return false;
    char *end = reader_pending_end(reader);
    char *text = json_skip_space(reader->pending.data, end);
    /* An empty file says nothing about the columns of the others. */
    if (text == end && reader->ended && request->found_columns) return false;
    return !is_json_records(reader, text) && !csv_starts_with_header(request, text, end);
}

bool guess_is_binary(const struct reader *reader) {
    const unsigned char *bytes = reader->pending.data;
    size_t size = MIN(reader->pending.size, JUDGED_BYTES);
    size_t controls = 0;
    for (size_t i = 0; i < size; i++)
        controls += bytes[i] < '\t' || (bytes[i] > '\r' && bytes[i] < ' ');
    return controls * BYTES_PER_CONTROL_CHARACTER > size;
}
