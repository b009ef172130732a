#include "daemon/lookup_page.h"

#include "kinds/common/lookup.h"

/* A page ends when it has reached either limit. */
enum { PAGE_NAMES = 8192, PAGE_BYTES = 256 << 10 };

struct page {
    const struct version *version;
    const char *name;
    size_t start;

    json_t *names;
    size_t total;
    int rc;
    struct error *err;
};

static int find_lookup(const struct version *version, const char *name, struct lookup *lookup,
                       struct error *err) {
    const json_t *names = json_object_get(version->info, "lookups");
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *known = json_string_value(json_array_get(names, i));
        if (strcmp(name, known) == 0) return lookup_open(lookup, version->store, name, err);
        nearest_offer(&nearest, known);
    }
    if (!nearest.best) return error_set(err, -ENOENT, "dataset '%s' has no lookups", version->name);
    return error_set(err, -ENOENT, "dataset '%s' has no lookup '%s'; the nearest is '%s'",
                     version->name, excerpt(span_of(name)).text, nearest.best);
}

static int add_names(struct page *page, struct error *err) {
    struct lookup lookup;
    TRY(find_lookup(page->version, page->name, &lookup, err));
    if (page->start > lookup.count)
        return error_set(err, -EINVAL, "start must be from 0 to %zu", lookup.count);
    page->total = lookup.count;
    size_t end = MIN(lookup.count, page->start + PAGE_NAMES);
    size_t bytes = 0;
    for (size_t id = page->start; id < end && bytes < PAGE_BYTES; id++) {
        struct span name = lookup_entry(&lookup, id);
        bytes += name.size;
        if (json_array_append_new(page->names, json_stringn_nocheck(name.data, name.size)) < 0)
            return error_memory(err);
    }
    return 0;
}

static void read_page(void *context) {
    struct page *page = context;
    page->rc = add_names(page, page->err);
}

int lookup_page(const struct version *version, const char *name, size_t start, json_t **fields,
                struct error *err) {
    struct page page = {
        .version = version, .name = name, .start = start, .names = json_array(), .err = err};
    if (!store_read(version->store, read_page, &page))
        page.rc =
            error_set(err, -EAGAIN, "dataset '%s' is loading: checking its index", version->name);
    if (page.rc < 0) {
        json_decref(page.names);
        return page.rc;
    }
    *fields = json_pack("{s:o, s:I, s:s}", "names", page.names, "total", (json_int_t)page.total,
                        "fingerprint", version->fingerprint);
    return 0;
}
