#include "kinds/pairs/ready/categories.h"

#include <stdlib.h>

/* parents is a disjoint-set forest of texts. This halves the path that it takes. */
static uint32_t find_root(uint32_t *parents, uint32_t text) {
    while (parents[text] != text) {
        parents[text] = parents[parents[text]];
        text = parents[text];
    }
    return text;
}

static void join_row(uint32_t *parents, const struct ready_rows *ready,
                     const struct ready_row *row) {
    const struct listed_text *rights = ready_rights(ready, row);
    for (size_t i = 0; i < row->pair.rights; i++) {
        uint32_t left = find_root(parents, row->pair.left);
        uint32_t right = find_root(parents, rights[i].text);
        parents[MAX(left, right)] = MIN(left, right);
    }
}

static void number_row(struct row_categories *categories, uint32_t *parents,
                       const struct ready_rows *ready, const struct ready_row *row) {
    uint32_t root = find_root(parents, row->pair.left);
    if (categories->of_text[root] == NO_CATEGORY) categories->of_text[root] = categories->count++;
    uint32_t category = categories->of_text[root];
    categories->sizes[category]++;
    categories->of_text[row->pair.left] = category;
    const struct listed_text *rights = ready_rights(ready, row);
    for (size_t i = 0; i < row->pair.rights; i++) categories->of_text[rights[i].text] = category;
}

int row_categories_find(struct row_categories *categories, const struct ready_rows *ready,
                        enum split split, uint32_t text_count, struct error *err) {
    *categories = (struct row_categories){.of_text = array_zeroed(text_count, sizeof(uint32_t)),
                                          .sizes = array_zeroed(ready->count, sizeof(uint32_t))};
    uint32_t *parents = array_zeroed(text_count, sizeof *parents);
    if (!categories->of_text || !categories->sizes || !parents) {
        free(parents);
        return error_memory(err);
    }
    for (uint32_t text = 0; text < text_count; text++) {
        parents[text] = text;
        categories->of_text[text] = NO_CATEGORY;
    }
    const struct ready_row *end = ready->rows + ready->count;
    for (const struct ready_row *row = ready->rows; row < end; row++)
        if (row->split == split) join_row(parents, ready, row);
    for (const struct ready_row *row = ready->rows; row < end; row++)
        if (row->split == split) number_row(categories, parents, ready, row);
    free(parents);
    return 0;
}

void row_categories_free(struct row_categories *categories) {
    free(categories->of_text);
    free(categories->sizes);
    *categories = (struct row_categories){0};
}
