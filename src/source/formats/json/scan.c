#include "source/formats/json/scan.h"

#include "source/formats/lines.h"

char *json_skip_space(char *at, const char *end) {
    while (at < end) {
        size_t size = is_blank(*at) || ends_line(*at) ? 1 : lines_byte_order_mark_size(at);
        if (!size) break;
        at += size;
    }
    return at;
}

/* Returns the quote that closes a string, or else a place at or past end. */
static char *find_string_end(char *at, const char *end) {
    while (at < end) {
        at = line_find_any(at, '"', '\\', '\\');
        if (*at == '"') break;
        at += *at == '\\' ? 2 : 1;
    }
    return at;
}

int json_scan_value(char *start, const char *end, char **value_end, struct error *err) {
    size_t depth = 0;
    *value_end = NULL;
    for (char *at = start; at < end; at++) {
        if (*at == '"') {
            at = find_string_end(at + 1, end);
        } else if (*at == '{' || *at == '[') {
            depth++;
            if (depth > MAX_JSON_DEPTH)
                return error_set(err, -E2BIG,
                                 "this record is nested more than %d deep, the limit; flatten it",
                                 MAX_JSON_DEPTH);
        } else if (*at == '}' || *at == ']') {
            if (depth <= 1) {
                *value_end = at + 1;
                break;
            }
            depth--;
        }
    }
    return 0;
}

int json_check_depth(char *record, size_t size, struct error *err) {
    if (size <= MAX_JSON_DEPTH) return 0;
    /* '[' and '{' differ in one bit. The loop has no early exit, so that the compiler vectorises
     * it. */
    uint32_t openings = 0;
    for (size_t i = 0; i < size; i++) openings += (record[i] | ('[' ^ '{')) == '{';
    char *value_end;
    return openings > MAX_JSON_DEPTH ? json_scan_value(record, record + size, &value_end, err) : 0;
}

char *json_skip_separators(char *at, const char *end, bool *in_array) {
    for (;; at++) {
        at = json_skip_space(at, end);
        if (at == end) return at;
        if (*at == (*in_array ? ']' : '['))
            *in_array = !*in_array;
        else if (*at != ',' || !*in_array)
            return at;
    }
}
