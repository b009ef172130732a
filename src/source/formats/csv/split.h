/* split: delimited text to records and fields. LF, CRLF and CR all end a line.
 * The text must be followed by a '\n' that is not part of it, and by 63 more readable bytes. */
#pragma once
#include "base/array.h"
#include "source/io/line_scan.h"
#include "source/settings.h"

struct csv_dialect {
    char delimiter[DELIMITER_LIMIT + 1];
    size_t delimiter_size;
    bool blanks;        /* any run of spaces and tabs is one delimiter */
    bool decimal_comma; /* "4,5" is a number */
    enum source_escape escape;
};

/* From a delimiter's name, such as "tab", or from a literal. */
struct csv_dialect csv_dialect_of(const char *delimiter, enum source_escape escape);

struct csv_field {
    char *text; /* without quotes or blanks around them, still escaped */
    uint32_t size;
    bool escaped;
};

enum csv_fault { CSV_FINE, CSV_UNCLOSED_QUOTE, CSV_TEXT_AFTER_QUOTE };

struct csv_record {
    struct csv_field *fields; /* the caller's; fields past capacity are only counted */
    size_t capacity;
    size_t count;
    size_t filled; /* count, without the empty fields at the end: 0 for a blank record */
    size_t lines;
    enum csv_fault fault;
};

/* Reads the record at start and returns where the next one starts, which may be past end. */
char *csv_split(const struct csv_dialect *dialect, char *start, char *end,
                struct csv_record *record);

void csv_remove_escapes(const struct csv_dialect *dialect, struct csv_field *field);

/* The field's value. It overwrites the field's text. */
static inline struct span csv_unescape(const struct csv_dialect *dialect, struct csv_field *field) {
    if (field->escaped) csv_remove_escapes(dialect, field);
    return (struct span){field->text, field->size};
}

/* Where the last record that is sure to be complete ends; start if there is none. */
char *csv_last_boundary(const struct csv_dialect *dialect, char *start, char *end);
