#include "kinds/common/lookup.h"

#include "sample/pairset_build.h"

static const struct {
    const char *offsets, *bytes;
    enum store_role role;
} parts[] = {{"name_offsets", "names", STORE_CANONICAL},
             {"infer_name_offsets", "infer_names", STORE_INFER}};

static size_t count_reserved(const struct lookup_entries *entries) {
    size_t count = 0;
    while (entries->reserved && entries->reserved[count]) count++;
    return count;
}

static struct span entry_at(const struct lookup_entries *entries, size_t i) {
    size_t reserved = count_reserved(entries);
    if (i < reserved) return span_of(entries->reserved[i]);
    i -= reserved;
    return strtab_get(entries->strings, entries->order ? entries->order[i] : i);
}

static int write_part(store_writer_t *writer, const char *name, size_t part,
                      const struct lookup_entries *entries, size_t first, size_t end,
                      struct error *err) {
    for (uint64_t i = first, offset = 0; i <= end; i++) {
        TRY(store_writer_append(writer, &offset, sizeof offset, err));
        if (i < end) offset += entry_at(entries, i).size;
    }
    TRY(store_writer_end(writer, name, parts[part].offsets, parts[part].role, err));
    for (size_t i = first; i < end; i++) {
        struct span text = entry_at(entries, i);
        TRY(store_writer_append(writer, text.data, text.size, err));
    }
    return store_writer_end(writer, name, parts[part].bytes, parts[part].role, err);
}

int stored_write_lookup(const struct index_job *job, const char *name,
                        struct lookup_entries entries, struct error *err) {
    size_t count = count_reserved(&entries) + entries.count;
    TRY(write_part(job->writer, name, 0, &entries, 0, count, err));
    if (entries.infer_count)
        TRY(write_part(job->writer, name, 1, &entries, count, count + entries.infer_count, err));
    return json_array_append_new(json_object_get(job->info, "lookups"), json_string(name)) < 0
               ? error_memory(err)
               : 0;
}

struct lookup stored_lookup(const store_t *store, const char *name) {
    struct lookup lookup = {0};
    for (size_t part = 0, size; part < COUNT_OF(parts); part++) {
        const uint64_t *offsets = store_array(store, name, parts[part].offsets, &size);
        lookup.parts[part] =
            (struct lookup_part){offsets ? size / sizeof *offsets - 1 : 0, offsets,
                                 store_array(store, name, parts[part].bytes, NULL)};
        lookup.count += lookup.parts[part].count;
    }
    return lookup;
}

struct span lookup_entry(const struct lookup *lookup, size_t index) {
    const struct lookup_part *part = lookup->parts;
    if (index >= part->count) index -= part++->count;
    return (struct span){part->bytes + part->offsets[index],
                         part->offsets[index + 1] - part->offsets[index]};
}

int stored_write_pairset(const struct index_job *job, const char *name, const struct pairset *set,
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

int stored_build_pairset(const struct index_job *job, const char *name, struct pairset set,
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
