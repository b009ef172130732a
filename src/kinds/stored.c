#include "kinds/stored.h"

#include "sample/pairset_build.h"

/* The reserved names, which may be NULL, and then count of the strings. */
struct entries {
    const char *const *reserved;
    size_t reserved_count;
    const struct strtab *strings;
    const uint32_t *order;
    size_t count;
};

static struct span entry_at(const struct entries *entries, size_t i) {
    if (i < entries->reserved_count) return span_of(entries->reserved[i]);
    i -= entries->reserved_count;
    return strtab_get(entries->strings, entries->order ? entries->order[i] : i);
}

static int write_entries(const struct kind_indexing *job, const char *name,
                         const struct entries *entries, struct error *err) {
    size_t count = entries->reserved_count + entries->count;
    for (uint64_t i = 0, offset = 0; i <= count; i++) {
        TRY(store_writer_append(job->writer, &offset, sizeof offset, err));
        if (i < count) offset += entry_at(entries, i).size;
    }
    TRY(store_writer_end(job->writer, name, "name_offsets", STORE_CANONICAL, err));
    for (size_t i = 0; i < count; i++) {
        struct span text = entry_at(entries, i);
        TRY(store_writer_append(job->writer, text.data, text.size, err));
    }
    TRY(store_writer_end(job->writer, name, "names", STORE_CANONICAL, err));
    return json_array_append_new(json_object_get(job->info, "lookups"), json_string(name)) < 0
               ? error_memory(err)
               : 0;
}

int stored_write_lookup(const struct kind_indexing *job, const char *name,
                        const struct strtab *strings, const uint32_t *order, size_t count,
                        struct error *err) {
    return write_entries(job, name, &(struct entries){NULL, 0, strings, order, count}, err);
}

int stored_write_lookup_after(const struct kind_indexing *job, const char *name,
                              const char *const *reserved, const struct strtab *strings,
                              struct error *err) {
    struct entries entries = {reserved, 0, strings, NULL, strings->count};
    while (reserved[entries.reserved_count]) entries.reserved_count++;
    return write_entries(job, name, &entries, err);
}

struct lookup stored_lookup(const store_t *store, const char *name) {
    size_t size;
    const uint64_t *offsets = store_array(store, name, "name_offsets", &size);
    return (struct lookup){offsets ? size / sizeof *offsets - 1 : 0, offsets,
                           store_array(store, name, "names", NULL)};
}

int stored_write_pairset(const struct kind_indexing *job, const char *name,
                         const struct pairset *set, struct error *err) {
    store_writer_t *writer = job->writer;
    TRY(store_writer_add(writer, name, "offsets", STORE_DERIVED, set->offsets,
                         (set->rows + 1UL) * sizeof *set->offsets, err));
    TRY(store_writer_add(writer, name, "members", STORE_DERIVED, set->members,
                         set->offsets[set->rows] * sizeof *set->members, err));
    if (!set->table) return 0;
    return store_writer_add(writer, name, "table", STORE_DERIVED, set->table,
                            pairset_table_size(set), err);
}

int stored_build_pairset(const struct kind_indexing *job, const char *name, struct pairset set,
                         const struct pair *pairs, size_t count, bool with_table,
                         struct error *err) {
    int rc = pairset_build(&set, pairs, count, with_table, job->threads, err);
    if (!rc) rc = stored_write_pairset(job, name, &set, err);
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
