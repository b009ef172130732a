#include "kinds/verify.h"

#include "kinds/common/verify_lookup.h"

enum {
    /* Of lists and maps within the info. Clients decode only so deep a message. */
    DEPTH_LIMIT = 16,
    DIGEST_DIGITS = sizeof(struct digest_text) - 1,
};

static bool is_deeper_than(json_t *value, size_t depth) {
    if (!json_is_array(value) && !json_is_object(value)) return false;
    if (depth == 0) return true;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (is_deeper_than(json_array_get(value, i), depth - 1)) return true;
    const char *name;
    json_t *member;
    json_object_foreach (value, name, member)
        if (is_deeper_than(member, depth - 1)) return true;
    return false;
}

static int verify_notes(struct info_value notes, struct error *err) {
    TRY(verify_list(notes, ANY_COUNT, err));
    for (size_t i = 0; i < json_array_size(notes.json); i++) {
        struct info_value note = info_item(notes, i);
        uint64_t level;
        TRY(verify_list(note, 2, err));
        TRY(verify_number(info_item(note, 0), LOG_ERROR, LOG_DEBUG, &level, err));
        TRY(verify_text(info_item(note, 1), NULL, err));
    }
    return 0;
}

/* A fingerprint becomes part of a file's name. */
static int verify_fingerprint(struct info_value fingerprint, struct error *err) {
    const char *text = json_string_value(fingerprint.json);
    if (text && strlen(text) == DIGEST_DIGITS && strspn(text, "0123456789abcdef") == DIGEST_DIGITS)
        return 0;
    return info_fault(fingerprint, err, "%d hex digits", DIGEST_DIGITS);
}

static int find_kind(const struct verify_job *job, const struct kind **kind, struct error *err) {
    struct info_value name = info_member(job->info, "kind");
    TRY(verify_text(name, NULL, err));
    if (kind_find(json_string_value(name.json), kind, err) < 0 || !(*kind)->verify)
        return error_set(err, -EBADMSG,
                         "it is of the kind %s, which this daemon does not know; upgrade feederd",
                         options_show(name.json).text);
    uint32_t layout = store_layout(job->store);
    if (layout == (*kind)->layout) return 0;
    return error_set(err, -EBADMSG,
                     "it has layout %" PRIu32 " of kind %s, and this daemon takes layout %" PRIu32
                     "; %s",
                     layout, (*kind)->name, (*kind)->layout,
                     layout > (*kind)->layout ? "upgrade feederd" : "publish it again");
}

static int verify_splits(struct info_value info, const struct kind *kind, struct error *err) {
    size_t known = 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        struct info_value rows = info_of_split(info, "rows", split);
        if (!rows.json && split != SPLIT_TRAIN) continue;
        if (!kind->options[split]) return verify_absent(rows, err);
        uint64_t count;
        TRY(verify_number(rows, split == SPLIT_TRAIN ? 1 : 0, PERMUTATION_LIMIT, &count, err));
        known++;
    }
    struct info_value rows = info_member(info, "rows");
    if (known != json_object_size(rows.json)) return info_fault(rows, err, "a map of splits");

    struct info_value fingerprint = info_member(info, "infer_fingerprint");
    if (info_of_split(info, "rows", SPLIT_INFER).json) return verify_fingerprint(fingerprint, err);
    return verify_absent(fingerprint, err);
}

/* seen is an object, which gets each lookup's name. */
static int verify_each_lookup(const struct verify_job *job, json_t *seen, struct error *err) {
    struct info_value lookups = info_member(job->info, "lookups");
    TRY(verify_texts(lookups, ANY_COUNT, err));
    for (size_t i = 0; i < json_array_size(lookups.json); i++) {
        struct info_value lookup = info_item(lookups, i);
        const char *name = json_string_value(lookup.json);
        if (json_object_get(seen, name)) return info_fault(lookup, err, "listed once");
        if (json_object_set_new(seen, name, json_true()) < 0) return error_memory(err);
        TRY(verify_lookup(job, name, err));
    }
    return 0;
}

static int verify_lookups(const struct verify_job *job, struct error *err) {
    json_t *seen = json_object();
    int rc = verify_each_lookup(job, seen, err);
    json_decref(seen);
    return rc;
}

int kind_verify_index(const store_t *store, size_t threads, struct error *err) {
    json_t *info = json_object_get(store_meta(store), "info");
    struct verify_job job = verify_job_of(store, info, threads);
    if (!json_is_object(info)) return info_fault(job.info, err, "a map");
    const struct kind *kind;
    TRY(find_kind(&job, &kind, err));
    if (is_deeper_than(info, DEPTH_LIMIT))
        return error_set(err, -EBADMSG, "its info is nested more than %d deep", DEPTH_LIMIT);

    TRY(verify_notes(info_root(json_object_get(store_meta(store), "notes"), "notes"), err));
    TRY(verify_fingerprint(info_member(job.info, "fingerprint"), err));
    TRY(verify_absent(info_member(job.info, "parts"), err)); /* clients know a mixture by that */
    struct info_value labels = info_member(job.info, "labels");
    if (labels.json) TRY(verify_texts(labels, ANY_COUNT, err));
    TRY(verify_splits(job.info, kind, err));
    TRY(verify_lookups(&job, err));
    return kind->verify(store, info, threads, err);
}
