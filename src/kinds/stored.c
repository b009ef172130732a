#include "kinds/stored.h"

#include "sample/pairset_build.h"

int stored_write_lookup(const struct kind_indexing *job, const char *name,
                        const struct strtab *strings, const uint32_t *order, size_t count,
                        struct error *err) {
    struct array offsets = {0}, bytes = {0};
    int rc = array_resize(&offsets, (count + 1) * sizeof(uint64_t), err);
    for (size_t i = 0; !rc && i < count; i++) {
        struct span text = strtab_get(strings, order ? order[i] : i);
        rc = array_append(&bytes, text.data, text.size, err);
        ((uint64_t *)offsets.data)[i + 1] = bytes.size;
    }
    if (!rc)
        rc = store_writer_add(job->writer, name, "name_offsets", STORE_CANONICAL, offsets.data,
                              offsets.size, err);
    if (!rc)
        rc = store_writer_add(job->writer, name, "names", STORE_CANONICAL, bytes.data, bytes.size,
                              err);
    if (!rc && json_array_append_new(json_object_get(job->info, "lookups"), json_string(name)) < 0)
        rc = error_memory(err);
    array_free(&offsets);
    array_free(&bytes);
    return rc;
}

struct lookup stored_lookup(const store_t *store, const char *name) {
    size_t size;
    const uint64_t *offsets = store_array(store, name, "name_offsets", &size);
    return (struct lookup){offsets ? size / sizeof *offsets - 1 : 0, offsets,
                           store_array(store, name, "names", NULL)};
}

int stored_add_pairset(const struct kind_indexing *job, const char *name, const struct pairset *set,
                       struct error *err) {
    store_writer_t *writer = job->writer;
    TRY(store_writer_add(writer, name, "offsets", STORE_DERIVED, set->offsets,
                         (set->rows + 1UL) * sizeof *set->offsets, err));
    TRY(store_writer_add(writer, name, "members", STORE_DERIVED, set->members,
                         set->offsets[set->rows] * sizeof *set->members, err));
    if (!set->table) return 0;
    return store_writer_add(writer, name, "table", STORE_DERIVED, set->table,
                            pairset_table_size(set), err);
}

int stored_write_pairset(const struct kind_indexing *job, const char *name, struct pairset set,
                         const struct pair *pairs, size_t count, bool with_table,
                         struct error *err) {
    int rc = pairset_build(&set, pairs, count, with_table, job->threads, err);
    if (!rc) rc = stored_add_pairset(job, name, &set, err);
    pairset_free(&set);
    return rc;
}

bool stored_pairset(const store_t *store, const char *name, uint32_t columns, struct pairset *set) {
    size_t size;
    const uint64_t *offsets = store_array(store, name, "offsets", &size);
    if (!offsets) return false;
    *set = (struct pairset){(uint32_t)(size / sizeof *offsets - 1), columns, offsets,
                            store_array(store, name, "members", NULL),
                            store_array(store, name, "table", NULL)};
    return true;
}
