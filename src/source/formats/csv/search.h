/* search: the steps that every way of finding a layout takes. */
#pragma once
#include "source/formats/csv/layout.h"

struct csv_search {
    struct csv_layout *layout;
    const struct source_request *request;
    char *text, *end;
    const char *const *delimiters; /* to try, NULL-terminated */
};

void csv_use_delimiter(const struct csv_search *search, const char *name);
struct span csv_line_at(const struct csv_search *search, char *line);
int csv_match(const struct csv_search *search, json_t *names, size_t *found, struct error *err);

/* Reads the record at line as names, leaving the text as it is. A record with broken quotes
 * has none. */
int csv_read_names(const struct csv_search *search, char *line, json_t **names, struct error *err);

/* With binding, the header says how many fields a record has. */
int csv_take_header(const struct csv_search *search, char *line, bool binding, struct error *err);
int csv_explain_first_line(const struct csv_search *search, const char *problem, const char *remedy,
                           struct error *err);
