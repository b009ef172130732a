#include "kinds/common/verify_lookup.h"

#include "kinds/common/lookup.h"

struct names {
    struct index_starts offsets;
    struct index_array bytes;
};

/* A pretrained tokenizer may have NUL among its tokens. */
static bool is_utf8(struct span name) {
    for (;;) {
        const char *nul = memchr(name.data, '\0', name.size);
        if (!nul) return text_valid(name);
        size_t before = (size_t)(nul - name.data);
        if (!text_valid((struct span){name.data, before})) return false;
        name = (struct span){nul + 1, name.size - before - 1};
    }
}

static int check_names(void *context, uint64_t first, uint64_t end, struct error *err) {
    const struct names *names = context;
    const uint64_t *at = names->offsets.at;
    for (uint64_t id = first; id < end; id++) {
        struct span name = {(const char *)names->bytes.items + at[id], at[id + 1] - at[id]};
        if (!is_utf8(name))
            return array_fault(&names->bytes, id, err, "is '%s', which is not UTF-8 text",
                               excerpt(name).text);
    }
    return 0;
}

static int verify_part(const struct verify_job *job, const char *name, const char *offsets_part,
                       const char *bytes_part, struct error *err) {
    struct names names;
    TRY(verify_starts(job, name, offsets_part, ANY_COUNT, 0, &names.offsets, err));
    TRY(verify_array(job, name, bytes_part, 1, names.offsets.total, &names.bytes, err));
    return verify_in_pieces(job, names.offsets.runs, names.bytes.count, check_names, &names, err);
}

int verify_lookup(const struct verify_job *job, const char *name, struct error *err) {
    TRY(verify_part(job, name, "name_offsets", "names", err));
    if (!store_has(job->store, name, "infer_name_offsets")) return 0;
    return verify_part(job, name, "infer_name_offsets", "infer_names", err);
}

int verify_lookup_size(const struct verify_job *job, const char *name, uint64_t least,
                       uint64_t most, struct error *err) {
    struct info_value lookups = info_member(job->info, "lookups");
    if (!info_lists(lookups, name)) return info_fault(lookups, err, "a list with \"%s\"", name);
    struct lookup lookup;
    TRY(lookup_open(&lookup, job->store, name, err));
    if (lookup.count >= least && lookup.count <= most) return 0;
    bool has_too_few = lookup.count < least;
    return error_set(err, -EBADMSG,
                     "its lookup '%s' has %zu names, and its info has %" PRIu64 " ids", name,
                     lookup.count, has_too_few ? least : most);
}

int verify_named_count(const struct verify_job *job, const char *field, const char *lookup,
                       uint32_t *count, struct error *err) {
    uint64_t number;
    TRY(verify_number(info_member(job->info, field), 1, INT32_MAX, &number, err));
    *count = (uint32_t)number;
    return verify_lookup_size(job, lookup, number, number, err);
}
