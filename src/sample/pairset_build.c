#include "sample/pairset_build.h"

#include <assert.h>
#include <stdlib.h>

#include "base/parallel.h"
#include "base/sort.h"

enum { ROWS_PER_PIECE = 256 };

/* Shared by the threads. Each writes only its own rows and its own sort buffer. */
struct build {
    const struct pairset *set;
    const struct pair *pairs;
    uint32_t *members, *table; /* the set's arrays, but writable */
    struct array sort_buffers[THREAD_LIMIT];
};

static int build_rows(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    struct build *build = context;
    for (uint32_t row = (uint32_t)begin; row < end; row++) {
        size_t first = build->set->offsets[row];
        size_t size = pairset_row_size(build->set, row);
        struct keyed *records = sort_room(&build->sort_buffers[worker], size, err);
        if (!records) return -ENOMEM;
        for (size_t i = 0; i < size; i++)
            records[i] = (struct keyed){.key = build->pairs[first + i].column};
        sort_keyed(records, size);
        for (size_t i = 0; i < size; i++) build->members[first + i] = (uint32_t)records[i].key;
        if (build->table) pairset_enter_row(build->set, row, build->table);
    }
    return 0;
}

/* offsets starts as zeros. A row ends after its last pair, or if empty, where the row before ends.
 */
static void find_offsets(uint64_t *offsets, uint32_t rows, const struct pair *pairs, size_t count) {
    for (size_t i = 0; i < count; i++) offsets[pairs[i].row + 1] = i + 1;
    for (size_t row = 0; row < rows; row++) offsets[row + 1] = MAX(offsets[row + 1], offsets[row]);
    assert(offsets[rows] == count);
}

int pairset_build(struct pairset *set, const struct pair *pairs, size_t count, bool with_table,
                  size_t threads, struct error *err) {
    assert(count == 0 || pairs[count - 1].row < set->rows);
    struct build build = {.set = set, .pairs = pairs};
    uint64_t *offsets = array_zeroed((size_t)set->rows + 1, sizeof *offsets);
    build.members = array_zeroed(count, sizeof *build.members);
    set->offsets = offsets;
    set->members = build.members;
    set->table = NULL;
    if (!offsets || !build.members) return error_memory(err);
    find_offsets(offsets, set->rows, pairs, count);

    if (with_table) {
        build.table = array_zeroed(pairset_table_size(set), 1);
        if (!build.table) return error_memory(err);
        set->table = build.table;
    }
    int rc = parallel_for(threads, set->rows, ROWS_PER_PIECE, build_rows, &build, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) array_free(&build.sort_buffers[i]);
    return rc;
}

void pairset_free(struct pairset *set) {
    free((void *)set->offsets);
    free((void *)set->members);
    free((void *)set->table);
    *set = (struct pairset){0};
}
