/* guess_header: detects the layout of a file when no column is asked for by name.
 * The rows of such a file are numbers. So the delimiter is the one that gives the most rows of
 * numbers, and a header is a line of words that is as wide as those rows. */
#pragma once
#include "source/formats/csv/search.h"

/* What a record holds, when it is split by the current delimiter. */
struct csv_record_summary {
    char *start;
    size_t fields;
    size_t numbers, words;  /* a missing value, such as "" or "NaN", is neither */
    bool word_then_numbers; /* the first field is a word, and there are numbers after it */
    bool counts_from_zero;  /* the fields are 0, 1, 2 and so on, as pandas names columns */
};

int csv_summarise_record(const struct csv_search *search, char *start,
                         struct csv_record_summary *summary, struct error *err);

/* Fills in search->layout. Where the first line could be read in two ways, it fails and names the
 * setting that settles the matter. */
int csv_guess_header(const struct csv_search *search, struct error *err);
