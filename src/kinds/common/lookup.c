#include "kinds/common/lookup.h"

#include <assert.h>

/* The arrays of one part of a lookup. */
struct part_arrays {
    const char *offsets;
    const char *bytes;
    enum store_role role;
};

static const struct part_arrays main_arrays = {"name_offsets", "names", STORE_CANONICAL};
static const struct part_arrays infer_arrays = {"infer_name_offsets", "infer_names", STORE_INFER};

static size_t count_reserved(const struct lookup_entries *entries) {
    size_t count = 0;
    while (entries->reserved && entries->reserved[count]) count++;
    return count;
}

static struct span entry_at(const struct lookup_entries *entries, size_t id) {
    size_t reserved = count_reserved(entries);
    if (id < reserved) return span_of(entries->reserved[id]);
    size_t index = id - reserved;
    return strtab_get(entries->strings, entries->order ? entries->order[index] : index);
}

/* Writes the entries [first, end). */
static int write_part(store_writer_t *writer, const char *name, const struct part_arrays *arrays,
                      const struct lookup_entries *entries, size_t first, size_t end,
                      struct error *err) {
    uint64_t offset = 0;
    TRY(store_writer_append(writer, &offset, sizeof offset, err));
    for (size_t id = first; id < end; id++) {
        offset += entry_at(entries, id).size;
        TRY(store_writer_append(writer, &offset, sizeof offset, err));
    }
    TRY(store_writer_end(writer, name, arrays->offsets, arrays->role, err));
    for (size_t id = first; id < end; id++) {
        struct span text = entry_at(entries, id);
        TRY(store_writer_append(writer, text.data, text.size, err));
    }
    return store_writer_end(writer, name, arrays->bytes, arrays->role, err);
}

int lookup_write(const struct index_job *job, const char *name, struct lookup_entries entries,
                 struct error *err) {
    size_t count = count_reserved(&entries) + entries.count;
    TRY(write_part(job->writer, name, &main_arrays, &entries, 0, count, err));
    if (entries.infer_count)
        TRY(write_part(job->writer, name, &infer_arrays, &entries, count,
                       count + entries.infer_count, err));
    if (json_array_append_new(json_object_get(job->info, "lookups"), json_string(name)) < 0)
        return error_memory(err);
    return 0;
}

static int open_part(struct lookup_part *part, const store_t *store, const char *name,
                     const struct part_arrays *arrays, struct error *err) {
    uint64_t offset_count = store_count(store, name, arrays->offsets, sizeof *part->offsets);
    part->count = MAX(offset_count, 1) - 1;
    TRY(STORE_GET(store, name, arrays->offsets, &part->offsets, part->count + 1, err));
    return STORE_GET(store, name, arrays->bytes, &part->bytes, part->offsets[part->count], err);
}

int lookup_open(struct lookup *lookup, const store_t *store, const char *name, struct error *err) {
    *lookup = (struct lookup){0};
    TRY(open_part(&lookup->main, store, name, &main_arrays, err));
    if (store_has(store, name, infer_arrays.offsets))
        TRY(open_part(&lookup->infer, store, name, &infer_arrays, err));
    lookup->count = lookup->main.count + lookup->infer.count;
    return 0;
}

struct span lookup_entry(const struct lookup *lookup, size_t id) {
    assert(id < lookup->count);
    bool in_main = id < lookup->main.count;
    const struct lookup_part *part = in_main ? &lookup->main : &lookup->infer;
    const uint64_t *offset = &part->offsets[in_main ? id : id - lookup->main.count];
    return (struct span){part->bytes + offset[0], offset[1] - offset[0]};
}

/* The names are back to back, so the ids that both have agree if the arrays start alike. */
bool lookup_has_moved_ids(const store_t *earlier, const store_t *later, const char *name) {
    struct lookup_part old, new;
    struct error ignored;
    if (open_part(&old, earlier, name, &main_arrays, &ignored) < 0) return false;
    if (open_part(&new, later, name, &main_arrays, &ignored) < 0) return false;
    size_t common = MIN(old.count, new.count);
    if (memcmp(old.offsets, new.offsets, (common + 1) * sizeof *old.offsets) != 0) return true;
    return memcmp(old.bytes, new.bytes, MIN(new.offsets[common], old.offsets[old.count])) != 0;
}

bool lookup_is_same(const store_t *first, const store_t *second, const char *name) {
    const char *const parts[] = {main_arrays.offsets, main_arrays.bytes};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcmp(store_checksum(first, name, parts[i]), store_checksum(second, name, parts[i])) !=
            0)
            return false;
    return true;
}

bool lookup_exists(const store_t *store, const char *name) {
    return store_has(store, name, main_arrays.offsets);
}
