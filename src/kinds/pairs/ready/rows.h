/* rows: reads files of ready pairs or triplets. Each distinct text becomes one item of the corpus,
 * whatever the rows and splits that it is in, and the rows refer to it by that number. */
#pragma once
#include "kinds/pairs/corpus.h"

struct listed_text {
    uint32_t text;
    uint32_t position; /* in the row's list as the file has it, with any empty texts */
};

struct ready_row {
    struct pairs_row pair; /* its first is an index in ready_rows.listed */
    uint32_t name;         /* in ready_rows.names */
    uint32_t split;        /* that of its files, unless holdout has moved it */
};

struct ready_rows {
    struct ready_row *rows; /* in file order, one split's files after another's */
    uint32_t count;
    struct array row_room; /* the memory behind rows */
    struct array listed;   /* struct listed_text: each row's rights, and then its negatives */
    struct strtab names;
};

/* Fills a zeroed struct and a zeroed corpus. Free both after success or failure. */
int ready_rows_read(struct ready_rows *ready, struct corpus *corpus, const struct index_job *job,
                    struct error *err);
void ready_rows_free(struct ready_rows *ready);

static inline struct listed_text *ready_rights(const struct ready_rows *ready,
                                               const struct ready_row *row) {
    return (struct listed_text *)ready->listed.data + row->pair.first;
}

static inline struct listed_text *ready_negatives(const struct ready_rows *ready,
                                                  const struct ready_row *row) {
    return ready_rights(ready, row) + row->pair.rights;
}
