/* findings: what reading one file has to tell the user: its notes, its skipped rows and what it
 * adds to the survey. They are gathered while the file is read, and join those of the dataset at
 * its end. So they come in file order, and a part can keep them for the next time. */
#pragma once
#include "source/formats/reader.h"
#include "source/rows/survey.h"

struct findings {
    struct report report; /* any thread may add to this; the rest is for the one that commits */
    struct survey survey;
    uint64_t bad_rows;
    json_t *skipped; /* the texts about the first few bad rows */
    json_t *doubts;  /* those about the first few rows that were read, but perhaps not as meant */
};

/* What the files before have found. */
struct earlier_findings {
    uint64_t bad_rows;
    uint64_t doubts;
    const char *header_only_path; /* the last file that had a guessed header and no rows */
    char description[READER_DESCRIPTION_SIZE]; /* of the last file that had one */
};

struct row_location {
    char text[512];
};

/* "path:12" for text, or such as "path: row 12" for a binary format. line counts from 0 at the
 * start of the chunk that is being committed. */
struct row_location findings_locate(const struct reader *reader, size_t line);

void findings_init(struct findings *findings);
void findings_free(struct findings *findings);

/* Adds the problems of a block that is being committed. */
void findings_add_block(struct findings *findings, const struct reader *reader,
                        const struct source_block *block);

/* All the findings of a file whose reader is closed, as a new object. NULL if out of memory. */
json_t *findings_summary(const struct findings *findings, const struct reader *reader);

/* Passes a file's summary on to the request's report and survey. It may be any JSON value. */
void findings_publish(const json_t *summary, const char *path, const struct source_request *request,
                      struct earlier_findings *earlier);
