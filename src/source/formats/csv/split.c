#include "source/formats/csv/split.h"

#include <string.h>
#include <strings.h>

struct csv_dialect csv_dialect_of(const char *delimiter, enum source_escape escape) {
    static const char *const named[][2] = {{"tab", "\t"},      {"\\t", "\t"}, {"comma", ","},
                                           {"semicolon", ";"}, {"pipe", "|"}, {"space", " "}};
    struct csv_dialect dialect = {.blanks = strcasecmp(delimiter, "space") == 0, .escape = escape};
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (strcasecmp(delimiter, named[i][0]) == 0) delimiter = named[i][1];
    snprintf(dialect.delimiter, sizeof dialect.delimiter, "%s", delimiter);
    dialect.delimiter_size = strlen(dialect.delimiter);
    dialect.decimal_comma = strcmp(dialect.delimiter, ";") == 0;
    return dialect;
}

static inline bool at_delimiter(const struct csv_dialect *d, const char *at) {
    if (d->delimiter_size == 1) return *at == d->delimiter[0] || (d->blanks && *at == '\t');
    size_t same = 0;
    while (same < d->delimiter_size && at[same] == d->delimiter[same]) same++;
    return same == d->delimiter_size;
}

static inline char *find_stop(const struct csv_dialect *d, char *at) {
    char other = d->delimiter[0];
    if (d->blanks) other = '\t';
    for (;; at++) {
        at = line_find_any(at, d->delimiter[0], other, other);
        if (d->delimiter_size == 1 || ends_line(*at) || at_delimiter(d, at)) return at;
    }
}

/* Reads from just past an opening quote, and returns the delimiter or line end after the field. */
static char *split_quoted(const struct csv_dialect *d, char *at, char *end, struct csv_field *field,
                          struct csv_record *record) {
    char escape = d->escape == ESCAPE_BACKSLASH ? '\\' : '"';
    field->text = at;
    for (;;) {
        at = line_find_any(at, '"', escape, escape);
        if (at >= end) {
            record->fault = CSV_UNCLOSED_QUOTE;
            return end;
        }
        if (ends_line(*at)) {
            record->lines++;
            at = line_skip_end(at, end);
        } else if (*at == escape && (at[1] == '"' || at[1] == escape)) {
            field->escaped = true;
            at += 2;
        } else if (*at == '"') {
            break;
        } else {
            at++;
        }
    }
    field->size = (uint32_t)(at - field->text);
    char *stop = find_stop(d, ++at);
    while (at < stop && is_blank(*at)) at++;
    if (at != stop) record->fault = CSV_TEXT_AFTER_QUOTE;
    return stop;
}

#ifdef __SSE2__
/* Marks the delimiters among 64 bytes, and the first byte that is a quote or at most a space. */
static inline uint64_t mark_delimiters(const char *at, char delimiter, uint64_t *stop) {
    uint64_t delimiters = 0, stops = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < 64; i += sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(at + i));
        __m128i low = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ')), bytes);
        delimiters |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(delimiter)))
                      << i;
        stops |= (uint64_t)_mm_movemask_epi8(low | _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"'))) << i;
    }
    stops &= ~delimiters;
    *stop = stops & -stops;
    return delimiters & (*stop - 1);
}

/* Takes the first fields while they need no care, never the last, and returns the start of the
 * next. Unlike a search from field to field, no load waits for the one before. */
static inline char *split_simple(const struct csv_dialect *d, char *start,
                                 const struct csv_record *record, size_t *count, size_t *filled) {
    if (d->delimiter_size > 1 || d->blanks || d->escape == ESCAPE_BACKSLASH) return start;
    struct csv_field *fields = record->fields;
    size_t capacity = record->capacity, taken = 0;
    uint64_t stop = 0;
    for (char *at = start; !stop; at += 64) {
        for (uint64_t marks = mark_delimiters(at, d->delimiter[0], &stop); marks;
             marks &= marks - 1) {
            uint32_t size = (uint32_t)(at + __builtin_ctzll(marks) - start);
            if (taken < capacity) fields[taken] = (struct csv_field){start, size, false};
            taken++;
            *filled = size ? taken : *filled;
            start = at + __builtin_ctzll(marks) + 1;
        }
    }
    *count = taken;
    return start;
}
#endif

char *csv_split(const struct csv_dialect *d, char *at, char *end, struct csv_record *record) {
    size_t count = 0, filled = 0;
    record->lines = 1;
    record->fault = CSV_FINE;
#ifdef __SSE2__
    at = split_simple(d, at, record, &count, &filled);
#endif
    for (;; at += d->delimiter_size) {
        while (is_blank(*at) && (d->blanks || !at_delimiter(d, at))) at++;
        if (d->blanks && ends_line(*at)) break;
        struct csv_field field = {at, 0, false};
        if (*at == '"' && d->escape != ESCAPE_NONE) {
            at = split_quoted(d, at + 1, end, &field, record);
        } else {
            at = find_stop(d, at);
            field.size = (uint32_t)(at - field.text);
            while (field.size && is_blank(field.text[field.size - 1])) field.size--;
            field.escaped = d->escape == ESCAPE_BACKSLASH;
        }
        if (count < record->capacity) record->fields[count] = field;
        count++;
        if (field.size) filled = count;
        if (ends_line(*at)) break;
    }
    record->count = count;
    record->filled = filled;
    return line_skip_end(at, end);
}

void csv_remove_escapes(const struct csv_dialect *d, struct csv_field *field) {
    char escape = d->escape == ESCAPE_BACKSLASH ? '\\' : '"', *text = field->text;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < field->size; i++) {
        i += text[i] == escape && i + 1 < field->size &&
             (text[i + 1] == '"' || text[i + 1] == escape);
        text[kept++] = text[i];
    }
    *field = (struct csv_field){text, kept, false};
}

char *csv_last_boundary(const struct csv_dialect *d, char *start, char *end) {
    char *last = line_last_boundary(start, end);
    /* Only a line with a quote can run on, so only those are parsed. */
    for (char *quote;
         d->escape != ESCAPE_NONE && (quote = memchr(start, '"', (size_t)(last - start)));) {
        struct csv_record record = {0};
        char *line = line_start(start, quote);
        start = csv_split(d, line, end, &record);
        if (start > last) return line;
    }
    return last;
}
