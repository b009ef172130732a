#include "kinds/common/pairset_file.h"

#include "sample/pairset_build.h"

int pairset_file_write(const struct index_job *job, const char *name, const struct pairset *set,
                       enum store_role role, struct error *err) {
    store_writer_t *writer = job->writer;
    TRY(store_writer_add(writer, name, "offsets", role, set->offsets,
                         (set->rows + 1UL) * sizeof *set->offsets, err));
    TRY(store_writer_add(writer, name, "members", role, set->members,
                         set->offsets[set->rows] * sizeof *set->members, err));
    if (!set->table) return 0;
    return store_writer_add(writer, name, "table", STORE_DERIVED, set->table,
                            pairset_table_size(set), err);
}

int pairset_file_build(const struct index_job *job, const char *name, struct pairset size,
                       const struct pair *pairs, size_t count, bool with_table, struct error *err) {
    struct pairset set = size;
    int rc = pairset_build(&set, pairs, count, with_table, job->threads, err);
    if (!rc) rc = pairset_file_write(job, name, &set, STORE_DERIVED, err);
    pairset_free(&set);
    return rc;
}

int pairset_file_open(struct pairset *set, const store_t *store, const char *name, uint32_t columns,
                      struct error *err) {
    uint64_t offset_count = store_count(store, name, "offsets", sizeof *set->offsets);
    *set = (struct pairset){.rows = (uint32_t)(MAX(offset_count, 1) - 1), .columns = columns};
    TRY(STORE_GET(store, name, "offsets", &set->offsets, set->rows + 1UL, err));
    TRY(STORE_GET(store, name, "members", &set->members, set->offsets[set->rows], err));
    if (!store_has(store, name, "table")) return 0;
    return STORE_GET(store, name, "table", &set->table,
                     pairset_table_size(set) / sizeof *set->table, err);
}
