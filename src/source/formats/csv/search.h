/* search: the state and the steps that all the ways of detecting a layout have in common.
 * A search lives on the stack of csv_detect_layout. It borrows all that it points to, and changes
 * only the layout. */
#pragma once
#include "source/formats/csv/layout.h"

struct csv_search {
    struct csv_layout *layout; /* the result; its dialect is the one that is being tried */
    const struct source_request *request;
    char *text, *end;              /* the top of the file */
    const char *const *delimiters; /* the names of those to try, NULL-terminated */
};

/* Gives the layout the dialect of this delimiter. The name must outlive the layout. */
void csv_search_use_delimiter(const struct csv_search *search, const char *name);

/* The first line of the text, without its line end. */
struct span csv_search_first_line(const struct csv_search *search);

/* Counts the fields and lines of the record at start. Returns the start of the next record, which
 * is at most search->end. */
char *csv_search_measure(const struct csv_search *search, char *start, struct csv_record *record);

/* Reads the fields of the record at start into a new array of strings, and leaves the text as it
 * is. The array is empty if the record has broken quotes. It is NULL after a failure. */
int csv_search_read_fields(const struct csv_search *search, char *start, json_t **fields,
                           struct error *err);

/* Where the number of fields in a row comes from. */
enum row_width { WIDTH_FROM_HEADER, WIDTH_ALREADY_SET };

/* Makes the record at start the layout's header. layout->title_lines must be set already. */
int csv_search_take_header(const struct csv_search *search, char *start, enum row_width width,
                           struct error *err);

/* Fails with an error that quotes the first line. If that line is not UTF-8, advice about the
 * encoding replaces the remedy. */
int csv_search_explain_first_line(const struct csv_search *search, const char *problem,
                                  const char *remedy, struct error *err);
