/* categories: joins ready pairs that share a left or right text, directly or through other rows.
 * Negatives join nothing: mined ones recur in so many rows that all would be in one category. */
#pragma once
#include "kinds/pairs/ready/rows.h"

struct row_categories {
    uint32_t count;    /* they are numbered from 0, in the order of their first rows */
    uint32_t *of_text; /* NO_CATEGORY for a text that is no left or right of these rows */
    uint32_t *sizes;   /* [count], in rows */
};

/* Finds the categories among the rows of one split, whose texts are numbered below text_count. Call
 * row_categories_free after success or failure. */
int row_categories_find(struct row_categories *categories, const struct ready_rows *ready,
                        enum split split, uint32_t text_count, struct error *err);
void row_categories_free(struct row_categories *categories);
