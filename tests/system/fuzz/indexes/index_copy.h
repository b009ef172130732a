/* An index in memory, to be changed as a faulty writer might have written it, and opened again. */
#pragma once
#include "../fuzz.h"
#include "store/layout.h"

/* Their header is not on every machine. They are NULL in a build without ASan. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *start, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

enum {
    COPY_ARRAY_LIMIT = 128,
    COPY_GAP = 1024, /* the bytes after each array, which ASan is told that nothing may read */
};

struct copied_array {
    char name[STORE_NAME_LIMIT];
    struct array bytes;
};

struct index_copy {
    uint32_t layout;
    json_t *meta;
    struct copied_array arrays[COPY_ARRAY_LIMIT];
    size_t count;
};

/* NULL if there is none. */
static inline struct copied_array *copy_find(struct index_copy *copy, const char *name) {
    for (size_t i = 0; i < copy->count; i++)
        if (strcmp(copy->arrays[i].name, name) == 0) return &copy->arrays[i];
    return NULL;
}

/* Adds an array, or replaces the one of that name. */
static inline void copy_put(struct index_copy *copy, const char *name, const void *data,
                            size_t size) {
    struct copied_array *array = copy_find(copy, name);
    if (!array) {
        FUZZ_CHECK(copy->count < COPY_ARRAY_LIMIT);
        array = &copy->arrays[copy->count++];
        *array = (struct copied_array){0};
        text_append(array->name, sizeof array->name, "%s", name);
    }
    struct error err;
    array->bytes.size = 0;
    FUZZ_CHECK(array_reserve(&array->bytes, size, &err) == 0);
    FUZZ_CHECK(array_append(&array->bytes, data, size, &err) == 0);
}

static inline void copy_remove(struct index_copy *copy, struct copied_array *array) {
    array_free(&array->bytes);
    *array = copy->arrays[--copy->count];
}

static inline void copy_read(struct index_copy *copy, const char *path) {
    FILE *file = fopen(path, "re");
    FUZZ_CHECK(file);
    struct store_header header;
    FUZZ_CHECK(fread(&header, sizeof header, 1, file) == 1);
    char *bytes = malloc(header.directory_offset);
    FUZZ_CHECK(bytes && fseek(file, 0, SEEK_SET) == 0);
    FUZZ_CHECK(fread(bytes, header.directory_offset, 1, file) == 1);
    json_t *directory = json_loadf(file, 0, NULL);
    FUZZ_CHECK(directory && fclose(file) == 0);

    copy->layout = header.layout;
    copy->meta = json_incref(json_object_get(directory, "meta"));
    copy->count = 0;
    const char *name;
    json_t *entry;
    json_object_foreach (json_object_get(directory, "arrays"), name, entry)
        copy_put(copy, name, bytes + json_integer_value(json_array_get(entry, STORE_ENTRY_OFFSET)),
                 (size_t)json_integer_value(json_array_get(entry, STORE_ENTRY_SIZE)));
    json_decref(directory);
    free(bytes);
}

static inline void copy_clone(struct index_copy *copy, const struct index_copy *original) {
    copy->layout = original->layout;
    copy->meta = json_deep_copy(original->meta);
    copy->count = 0;
    for (const struct copied_array *array = original->arrays;
         array < original->arrays + original->count; array++)
        copy_put(copy, array->name, array->bytes.data, array->bytes.size);
}

static inline void copy_free(struct index_copy *copy) {
    while (copy->count) copy_remove(copy, copy->arrays);
    json_decref(copy->meta);
}

/* Writes the copy as a file in memory. The arrays get no checksums, as store_open reads none. */
static inline const char *copy_write(struct index_copy *copy) {
    struct error err;
    struct array file = {0};
    json_t *entries = json_object();
    FUZZ_CHECK(array_resize(&file, COPY_GAP, &err) == 0);
    for (struct copied_array *array = copy->arrays; array < copy->arrays + copy->count; array++) {
        json_object_set_new(
            entries, array->name,
            json_pack("[IIs]", (json_int_t)file.size, (json_int_t)array->bytes.size, ""));
        FUZZ_CHECK(array_append(&file, array->bytes.data, array->bytes.size, &err) == 0);
        FUZZ_CHECK(array_resize(&file, align_up(file.size + COPY_GAP, STORE_ALIGNMENT), &err) == 0);
    }
    json_t *directory = json_pack("{sosO}", "arrays", entries, "meta", copy->meta);
    char *text = json_dumps(directory, JSON_COMPACT);
    struct store_header header = {.version = STORE_VERSION,
                                  .layout = copy->layout,
                                  .directory_offset = file.size,
                                  .directory_size = strlen(text),
                                  .directory_digest = digest_of(text, strlen(text))};
    memcpy(header.magic, STORE_MAGIC, sizeof header.magic);
    memcpy(file.data, &header, sizeof header);
    FUZZ_CHECK(array_append(&file, text, strlen(text), &err) == 0);
    const char *path = fuzz_file(file.data, file.size);
    free(text);
    json_decref(directory);
    array_free(&file);
    return path;
}

/* ASan knows no bounds within a mapping, so the gaps are poisoned while the store is in use. */
static inline void copy_guard_gaps(const struct index_copy *copy, const store_t *store,
                                   bool is_guarded) {
    if (!__asan_poison_memory_region) return;
    for (const struct copied_array *array = copy->arrays; array < copy->arrays + copy->count;
         array++) {
        char group[STORE_NAME_LIMIT];
        memcpy(group, array->name, sizeof group);
        char *dot = strrchr(group, '.');
        *dot = '\0';
        const char *bytes;
        FUZZ_CHECK(
            STORE_GET(store, group, dot + 1, &bytes, array->bytes.size, &(struct error){0}) == 0);
        size_t gap = align_up(array->bytes.size + COPY_GAP, STORE_ALIGNMENT) - array->bytes.size;
        if (is_guarded) __asan_poison_memory_region(bytes + array->bytes.size, gap);
        if (!is_guarded) __asan_unpoison_memory_region(bytes + array->bytes.size, gap);
    }
}

/* A value within the meta object, by its place in the list or the map that holds it. */
struct copied_value {
    json_t *holder;
    const char *name; /* NULL in a list */
    size_t index;
    char path[128];
};

static inline json_t *copied_json(const struct copied_value *value) {
    return value->name ? json_object_get(value->holder, value->name)
                       : json_array_get(value->holder, value->index);
}

/* Finds the value that has *skip others before it, depth first. Returns false if there are too few,
 * and has then subtracted their number. */
static inline bool copy_find_value(json_t *holder, size_t *skip, struct copied_value *found) {
    void *member = json_object_iter(holder);
    for (size_t index = 0; member || index < json_array_size(holder); index++) {
        const char *name = json_object_iter_key(member);
        json_t *value = member ? json_object_iter_value(member) : json_array_get(holder, index);
        bool is_wanted = *skip == 0;
        if (is_wanted)
            *found = (struct copied_value){.holder = holder, .name = name, .index = index};
        if (!is_wanted) --*skip;
        if (is_wanted || copy_find_value(value, skip, found)) {
            struct copied_value within = *found;
            *found->path = '\0';
            text_append(found->path, sizeof found->path, "/%s%s", name ? name : "*", within.path);
            return true;
        }
        member = json_object_iter_next(holder, member);
    }
    return false;
}

/* Takes over json. NULL removes the value. */
static inline void copy_set_value(const struct copied_value *value, json_t *json) {
    if (value->name && json)
        json_object_set_new(value->holder, value->name, json);
    else if (value->name)
        json_object_del(value->holder, value->name);
    else if (json)
        json_array_set_new(value->holder, value->index, json);
    else
        json_array_remove(value->holder, value->index);
}
