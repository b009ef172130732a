#include "source/formats/csv/split.h"

#include <string.h>
#include <strings.h>

struct csv_dialect csv_dialect_of(const char *delimiter, enum source_escape escape) {
    struct csv_dialect dialect = {.escape = escape};
    snprintf(dialect.delimiter, sizeof dialect.delimiter, "%s", source_delimiter_text(delimiter));
    dialect.delimiter_size = strlen(dialect.delimiter);
    dialect.splits_on_blanks = strcasecmp(delimiter, "space") == 0;
    /* Spreadsheets use semicolons in the locales that write numbers with a comma. */
    dialect.decimal_comma = strcmp(dialect.delimiter, ";") == 0;
    return dialect;
}

/* The character that makes a following quote, or a second one of itself, plain text. */
static inline char escape_character(const struct csv_dialect *dialect) {
    return dialect->escape == ESCAPE_BACKSLASH ? '\\' : '"';
}

static inline bool starts_escape(const char *at, char escape) {
    return at[0] == escape && (at[1] == '"' || at[1] == escape);
}

static inline bool starts_delimiter(const struct csv_dialect *dialect, const char *at) {
    if (dialect->delimiter_size == 1)
        return *at == dialect->delimiter[0] || (dialect->splits_on_blanks && *at == '\t');
    size_t matched = 0;
    while (matched < dialect->delimiter_size && at[matched] == dialect->delimiter[matched])
        matched++;
    return matched == dialect->delimiter_size;
}

/* Finds the next delimiter or line end, without regard to quotes. */
static inline char *find_field_end(const struct csv_dialect *dialect, char *at) {
    char first_byte = dialect->delimiter[0];
    char alternative = first_byte;
    if (dialect->splits_on_blanks) alternative = '\t';
    for (;; at++) {
        at = line_find_any(at, first_byte, alternative, alternative);
        if (dialect->delimiter_size == 1 || ends_line(*at) || starts_delimiter(dialect, at))
            return at;
    }
}

/* Reads a field from just past its opening quote. Returns the delimiter or line end after it. */
static char *split_quoted_field(const struct csv_dialect *dialect, char *at, char *end,
                                struct csv_field *field, struct csv_record *record) {
    char escape = escape_character(dialect);
    field->text = at;
    for (;;) {
        at = line_find_any(at, '"', escape, escape);
        if (at >= end) {
            record->quote_error = CSV_UNCLOSED_QUOTE;
            return end;
        }
        if (ends_line(*at)) {
            record->lines++;
            at = line_skip_end(at, end);
        } else if (starts_escape(at, escape)) {
            field->escaped = true;
            at += 2;
        } else if (*at == '"') {
            break;
        } else {
            at++; /* a backslash that escapes nothing */
        }
    }
    field->size = (uint32_t)(at - field->text);

    at++; /* the closing quote, which only blanks may follow */
    char *field_end = find_field_end(dialect, at);
    while (at < field_end && is_blank(*at)) at++;
    if (at != field_end) record->quote_error = CSV_TEXT_AFTER_QUOTE;
    return field_end;
}

#ifdef __SSE2__
enum { MASK_BYTES = 64 };

/* Examines MASK_BYTES bytes, with bit i of each mask standing for byte i. A byte is special if it
 * is a quote, a blank, a line end or another control character, and is not the delimiter. Sets
 * *first_special to the bit of the first such byte, or 0, and returns the delimiters before it. */
static inline uint64_t mask_delimiters(const char *at, char delimiter, uint64_t *first_special) {
    uint64_t delimiters = 0;
    uint64_t specials = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < MASK_BYTES; i += sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(at + i));
        /* SSE2 has no unsigned comparison, but min(byte, ' ') == byte means byte <= ' '. */
        __m128i is_low = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ')), bytes);
        __m128i is_delimiter = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(delimiter));
        __m128i is_quote = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"'));
        delimiters |= (uint64_t)_mm_movemask_epi8(is_delimiter) << i;
        specials |= (uint64_t)_mm_movemask_epi8(is_low | is_quote) << i;
    }
    specials &= ~delimiters;
    *first_special = specials & -specials;    /* the lowest set bit */
    return delimiters & (*first_special - 1); /* the bits below it, or all if there is none */
}

/* The fast path, which splits off the fields that end before the record's first special byte, and
 * returns the start of the next field. A line end is special, so the last field is always left.
 * This beats a search from field to field because no load has to wait for the one before it. */
static inline char *split_simple_fields(const struct csv_dialect *dialect, char *start,
                                        const struct csv_record *record, size_t *count,
                                        size_t *trimmed_count) {
    if (dialect->delimiter_size > 1 || dialect->splits_on_blanks ||
        dialect->escape == ESCAPE_BACKSLASH)
        return start;
    struct csv_field *fields = record->fields;
    size_t capacity = record->capacity;
    size_t taken = 0;
    uint64_t first_special = 0;
    for (char *at = start; !first_special; at += MASK_BYTES) {
        uint64_t delimiters = mask_delimiters(at, dialect->delimiter[0], &first_special);
        for (; delimiters; delimiters &= delimiters - 1) { /* each step clears the lowest bit */
            char *delimiter = at + __builtin_ctzll(delimiters);
            uint32_t size = (uint32_t)(delimiter - start);
            if (taken < capacity) fields[taken] = (struct csv_field){.text = start, .size = size};
            taken++;
            *trimmed_count = size ? taken : *trimmed_count; /* a branch would often mispredict */
            start = delimiter + 1;
        }
    }
    *count = taken;
    return start;
}
#endif

char *csv_split(const struct csv_dialect *dialect, char *at, char *end, struct csv_record *record) {
    size_t count = 0;
    size_t trimmed_count = 0;
    record->lines = 1;
    record->quote_error = CSV_QUOTES_OK;
#ifdef __SSE2__
    at = split_simple_fields(dialect, at, record, &count, &trimmed_count);
#endif
    for (;; at += dialect->delimiter_size) {
        char *untrimmed = at;
        while (is_blank(*at) && (dialect->splits_on_blanks || !starts_delimiter(dialect, at))) at++;
        if (dialect->splits_on_blanks && ends_line(*at)) break;
        struct csv_field field = {.text = at};
        bool is_quoted = *at == '"' && dialect->escape != ESCAPE_NONE;
        if (is_quoted) {
            at = split_quoted_field(dialect, at + 1, end, &field, record);
        } else {
            at = find_field_end(dialect, at);
            field.size = (uint32_t)(at - field.text);
            while (field.size && is_blank(field.text[field.size - 1])) field.size--;
            field.escaped = dialect->escape == ESCAPE_BACKSLASH;
        }
        if (field.size) trimmed_count = count + 1;
        if (dialect->keeps_blanks && !is_quoted) {
            field.text = untrimmed;
            field.size = (uint32_t)(at - untrimmed);
        }
        if (count < record->capacity) record->fields[count] = field;
        count++;
        if (ends_line(*at)) break;
    }
    record->count = count;
    record->trimmed_count = trimmed_count;
    return line_skip_end(at, end);
}

void csv_remove_escapes(const struct csv_dialect *dialect, struct csv_field *field) {
    char escape = escape_character(dialect);
    char *text = field->text;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < field->size; i++) {
        if (i + 1 < field->size && starts_escape(text + i, escape)) i++;
        text[kept++] = text[i];
    }
    field->size = kept;
    field->escaped = false;
}

char *csv_last_boundary(const struct csv_dialect *dialect, char *start, char *end) {
    char *last_line_end = line_last_boundary(start, end);
    if (dialect->escape == ESCAPE_NONE) return last_line_end;
    /* Only a record with a quote can go on past a line end, so only such records are split. */
    char *quote;
    while ((quote = memchr(start, '"', (size_t)(last_line_end - start)))) {
        struct csv_record record = {0};
        char *record_start = line_start(start, quote);
        start = csv_split(dialect, record_start, end, &record);
        if (start > last_line_end) return record_start;
    }
    return last_line_end;
}
