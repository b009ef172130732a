/* guess_header: tells a header, a title and data apart by their numbers and words. */
#pragma once
#include "source/formats/csv/search.h"

/* What a record holds, by the current delimiter. */
struct csv_line_summary {
    char *line;
    size_t fields, numbers, words;
    bool unlabelled; /* it starts with a word, though there are numbers after that */
    bool counting;   /* it is 0, 1, 2 and so on, as pandas names columns by default */
};

int csv_summarize_line(const struct csv_search *search, char *line, struct csv_line_summary *looks,
                       struct error *err);

/* For a config that names no column. */
int csv_guess_header(const struct csv_search *search, struct error *err);
