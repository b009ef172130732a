/* verify_records: checks one split of a table from outside: its records, their starts and sizes,
 * and its queries. */
#pragma once
#include "kinds/common/verifying.h"
#include "kinds/table/table.h"

struct category_limit {
    uint32_t feature; /* its place in a row */
    uint32_t size;    /* its values are below this */
};

/* Orders them by feature, for qsort and bsearch. */
int category_limit_compare(const void *left, const void *right);

/* What all the records of a table must keep to. */
struct record_rules {
    struct table_shape shape;
    struct category_limit *limits; /* in that order */
    size_t limit_count;
    uint64_t classes;   /* 0 unless labels are the numbers of classes */
    uint64_t qid_names; /* 0 unless qids are the numbers of names */
};

/* The split must have rows. Adds the number of its values that are not missing to *values. */
int verify_records(const struct verify_job *job, const struct record_rules *rules, enum split split,
                   uint64_t *values, struct error *err);
