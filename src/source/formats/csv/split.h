/* split: splits delimited text into records and fields. LF, CRLF and CR all end a line, and a
 * record goes on over line ends that are inside quotes. Fields point into the caller's text, which
 * must be terminated as line_scan.h describes. These functions keep no state. */
#pragma once
#include "base/array.h"
#include "source/io/line_scan.h"
#include "source/settings.h"

struct csv_dialect {
    char delimiter[MAX_DELIMITER_BYTES + 1];
    size_t delimiter_size;
    bool splits_on_blanks; /* any run of spaces and tabs is one delimiter */
    bool decimal_comma;    /* "4,5" is a number */
    bool keeps_blanks;     /* those around a field without quotes are part of it */
    enum source_escape escape;
};

/* delimiter is a name, such as "tab", or else the delimiter itself. */
struct csv_dialect csv_dialect_of(const char *delimiter, enum source_escape escape);

struct csv_field {
    char *text; /* without the quotes or blanks around it */
    uint32_t size;
    bool escaped; /* the text may still hold escapes, so read it through csv_unescape */
};

enum csv_quote_error { CSV_QUOTES_OK, CSV_UNCLOSED_QUOTE, CSV_TEXT_AFTER_QUOTE };

/* The caller sets fields and capacity, and csv_split fills in the rest. With both zero, a record is
 * only measured. */
struct csv_record {
    struct csv_field *fields; /* receives the first capacity fields */
    size_t capacity;
    size_t count;         /* of all the fields, even those past capacity */
    size_t trimmed_count; /* without the empty fields at the end, so 0 for a blank record */
    size_t lines;         /* that the record takes up */
    enum csv_quote_error quote_error;
};

/* Splits the record at start, and leaves the text unchanged. Returns the start of the next record,
 * which is end + 1 if this one has no line end. */
char *csv_split(const struct csv_dialect *dialect, char *start, char *end,
                struct csv_record *record);

/* The slow path of csv_unescape. */
void csv_remove_escapes(const struct csv_dialect *dialect, struct csv_field *field);

/* Returns the field's value. Escapes are removed in place, so this may change the caller's text. */
static inline struct span csv_unescape(const struct csv_dialect *dialect, struct csv_field *field) {
    if (field->escaped) csv_remove_escapes(dialect, field);
    return (struct span){field->text, field->size};
}

/* Returns the end of the last record that is sure to be complete, or start if there is none. A
 * record must begin at start. */
char *csv_last_boundary(const struct csv_dialect *dialect, char *start, char *end);
