#include "sample/pairset_build.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "base/sort.h"

struct build {
    const struct pairset *set;
    const struct pair *pairs;
    uint32_t *members, *table;
    struct array rooms[THREAD_LIMIT];
};

static int build_rows(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    struct build *build = context;
    for (uint32_t row = (uint32_t)begin; row < end; row++) {
        size_t first = build->set->offsets[row], size = pairset_row_size(build->set, row);
        struct keyed *records = sort_room(&build->rooms[worker], size, err);
        if (!records) return -ENOMEM;
        for (size_t i = 0; i < size; i++)
            records[i] = (struct keyed){build->pairs[first + i].column, 0};
        sort_keyed(records, size);
        for (size_t i = 0; i < size; i++) build->members[first + i] = (uint32_t)records[i].key;
        if (build->table) pairset_enter_row(build->set, row, build->table);
    }
    return 0;
}

int pairset_build(struct pairset *set, const struct pair *pairs, size_t count, bool with_table,
                  size_t threads, struct error *err) {
    struct build build = {.set = set, .pairs = pairs};
    uint64_t *offsets = array_zeroed((size_t)set->rows + 1, sizeof *offsets);
    set->offsets = offsets;
    set->members = build.members = array_zeroed(count, sizeof *build.members);
    set->table = NULL;
    if (!offsets || !build.members) return error_memory(err);
    for (size_t i = 0; i < count; i++) offsets[pairs[i].row + 1] = i + 1;
    for (size_t row = 0; row < set->rows; row++)
        offsets[row + 1] = MAX(offsets[row + 1], offsets[row]);
    if (with_table && !(set->table = build.table = array_zeroed(pairset_table_size(set), 1)))
        return error_memory(err);
    int rc = parallel_for(threads, set->rows, 256, build_rows, &build, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) array_free(&build.rooms[i]);
    return rc;
}

void pairset_free(struct pairset *set) {
    free((void *)set->offsets);
    free((void *)set->members);
    free((void *)set->table);
    *set = (struct pairset){0};
}
