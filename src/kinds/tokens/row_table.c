#include "kinds/tokens/row_table.h"

#include <stdlib.h>

#include "kinds/common/shared_table.h"
#include "kinds/tokens/best_fit.h"

static bool lists_long_documents(const struct tokens_plan *plan) {
    if (plan->longest <= (uint64_t)plan->sequence_length) return false;
    if (plan->packing == PACKING_WHOLE) return plan->overflow == OVERFLOW_SPLIT;
    return plan->overflow != OVERFLOW_TRUNCATE;
}

/* The rows that a long document has to itself. */
static uint64_t own_rows(const struct tokens_plan *plan, uint64_t length) {
    uint64_t width = (uint64_t)plan->sequence_length;
    if (plan->packing == PACKING_WHOLE) return length / width;
    return plan->overflow == OVERFLOW_SPLIT ? divide_up(length, width) : 0;
}

/* Counts the table's long documents and its rows outside bins. It lists those documents too, unless
 * list is NULL. */
static void list_long_documents(const struct tokens_plan *plan, struct row_table *table,
                                struct long_document *list) {
    table->rows = 0;
    table->long_count = 0;
    for (uint64_t document = 0; document < plan->document_count; document++) {
        uint64_t length = document_length(plan, document);
        if (length <= (uint64_t)plan->sequence_length) {
            table->rows += plan->packing == PACKING_NONE;
            continue;
        }
        uint64_t rows = own_rows(plan, length);
        if (list) list[table->long_count] = (struct long_document){document, table->rows, rows};
        table->long_count++;
        table->rows += rows;
    }
}

static bool pack_documents(const struct tokens_plan *plan, struct bins *bins) {
    uint32_t count = (uint32_t)plan->document_count;
    uint32_t *lengths = array_zeroed(count, sizeof *lengths);
    if (!lengths) return false;
    for (uint32_t i = 0; i < count; i++) lengths[i] = (uint32_t)length_in_bin(plan, i);
    bool is_packed = best_fit_pack(bins, lengths, count, (uint32_t)plan->sequence_length);
    free(lengths);
    return is_packed;
}

/* NULL if out of memory. */
static struct row_table *make_table(const struct tokens_plan *plan, const struct bins *bins) {
    struct row_table sizes = {0};
    if (lists_long_documents(plan)) list_long_documents(plan, &sizes, NULL);
    size_t list_size = sizes.long_count * sizeof(struct long_document);
    size_t starts_size = bins->count ? ((size_t)bins->count + 1) * sizeof *bins->starts : 0;
    size_t items_size = bins->count ? bins->starts[bins->count] * sizeof *bins->items : 0;
    struct row_table *table = calloc(1, sizeof *table + list_size + starts_size + items_size);
    if (!table) return NULL;

    struct long_document *list = (struct long_document *)(table + 1);
    if (sizes.long_count) list_long_documents(plan, table, list);
    table->long_documents = list;
    table->first_bin_row = table->rows;
    table->rows += bins->count;
    if (!bins->count) return table;
    char *after_list = (char *)list + list_size;
    table->bin_starts = memcpy(after_list, bins->starts, starts_size);
    table->bin_documents = memcpy(after_list + starts_size, bins->items, items_size);
    return table;
}

static void *build_table(const struct kind_plan *kind_plan) {
    const struct tokens_plan *plan = kind_plan->context;
    struct bins bins = {0};
    bool has_bins = plan->packing != PACKING_WHOLE || pack_documents(plan, &bins);
    struct row_table *table = has_bins ? make_table(plan, &bins) : NULL;
    bins_free(&bins);
    return table;
}

/* A number that differs for any two plans of one index whose tables do. */
static double table_key(const struct kind_plan *kind_plan) {
    const struct tokens_plan *plan = kind_plan->context;
    int64_t key = plan->sequence_length * OVERFLOWS + plan->overflow;
    key = key * 2 + (plan->packing == PACKING_WHOLE);
    return (double)(key * SPLIT_COUNT + kind_plan->split);
}

int row_table_get(struct kind_plan *kind_plan, struct error *err) {
    struct tokens_plan *plan = kind_plan->context;
    if (plan->packing == PACKING_CONCAT) {
        kind_plan->samples = divide_up(plan->token_count, (uint64_t)plan->sequence_length);
        return 0;
    }
    if (plan->packing == PACKING_NONE && !lists_long_documents(plan)) {
        kind_plan->samples = plan->document_count;
        return 0;
    }
    if (plan->packing == PACKING_WHOLE && plan->document_count >= UINT32_MAX)
        return error_set(err, -E2BIG,
                         "packing=\"whole\" takes fewer than 2^32 documents; use \"concat\"");
    const void *table;
    TRY(shared_table_get(kind_plan, build_table, table_key(kind_plan), &table, err));
    plan->table = table;
    kind_plan->samples = plan->table->rows;
    return 0;
}
