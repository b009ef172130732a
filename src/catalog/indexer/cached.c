#include "catalog/indexer/cached.h"

#include <string.h>

#include "base/clock.h"
#include "catalog/indexer/messages.h"
#include "wire/message.h"

/* How long a process that has the index open for writing is given to finish. */
enum { WRITER_POLLS = 200 };

static int set_index(struct indexer *indexer, const char *name, struct error *err) {
    snprintf(indexer->index_name.text, sizeof indexer->index_name.text, "%s", name);
    return path_resolve(indexer->path, indexer->cache_dir, name, err);
}

int cached_name_index(struct indexer *indexer, bool has_relative_paths, struct error *err) {
    const char *folder = has_relative_paths ? indexer->folder : NULL;
    struct cache_name name;
    TRY(cache_index_name(&name, &indexer->dataset_config, folder, err));
    if (indexer->subwords) cache_add_tokenizer(&name, subwords_digest(indexer->subwords));
    return set_index(indexer, name.text, err);
}

/* Checks that the open index is the one that was asked for. */
typedef int check_fn(const struct indexer *indexer, struct error *err);

static int fail_for_writer(struct error *err) {
    return error_set(err, -EBADMSG, "another process has it open for writing");
}

int cached_open(struct indexer *indexer, struct error *err) {
    TRY(store_open(&indexer->store, indexer->path, err));
    for (size_t polls = 0; !store_take_lease(indexer->store); polls++) {
        if (polls == WRITER_POLLS) return fail_for_writer(err);
        clock_sleep_ms(INDEXER_POLL_MS);
    }
    return 0;
}

static bool is_large(const struct indexer *indexer) {
    return store_size(indexer->store) > (uint64_t)wire_int(indexer->task, "verify_first");
}

static int verify_unless_sealed(struct indexer *indexer, struct error *err) {
    bool may_skip = json_is_true(json_object_get(indexer->task, "may_skip_verifying"));
    indexer->unverified = may_skip && is_large(indexer) && store_is_sealed(indexer->store);
    if (indexer->unverified) return 0;
    int rc = store_verify(indexer->store, indexer->threads, err);
    if (rc == -EBADMSG) store_set_sealed(indexer->store, false);
    return rc;
}

/* Opens and checks the index, and tells the daemon of any damage, as it may be serving that file.
 * The index stays open if it is sound. */
static int check_index(struct indexer *indexer, check_fn *check, struct error *err) {
    struct stat status;
    bool exists = stat(indexer->path, &status) == 0;
    int rc = cached_open(indexer, err);
    if (!rc) rc = check(indexer, err);
    if (!rc) rc = verify_unless_sealed(indexer, err);
    if (!rc) {
        store_check_lease(indexer->store);
        if (!store_is_damaged(indexer->store)) return 0;
        rc = fail_for_writer(err);
    }
    indexer->unverified = false;
    store_close(&indexer->store);
    if (rc == -EBADMSG && exists)
        send_message(
            json_pack("{s[II]}", "damaged", (json_int_t)status.st_dev, (json_int_t)status.st_ino));
    return rc;
}

/* feederd 0.1.0 did not record the name. */
static int check_name(const struct indexer *indexer, struct error *err) {
    const char *written_as = wire_text(store_meta(indexer->store), "name");
    if (*written_as && strcmp(written_as, indexer->index_name.text) != 0)
        return error_set(err, -EBADMSG, "another index has been copied over it");
    return 0;
}

/* Fails with -ESTALE if the sources have changed since. */
static int check_current(const struct indexer *indexer, struct error *err) {
    const store_t *store = indexer->store;
    TRY(check_name(indexer, err));
    if (strcmp(wire_text(store_meta(store), "stamp"), indexer->stamp.text) != 0)
        return error_set(err, -ESTALE, "its sources have changed");
    if (*wire_text(indexer->task, "publish") && !json_object_get(store_meta(store), "feed"))
        return error_set(err, -ESTALE, "it lacks what a published index needs");
    const struct kind *kind = indexer->dataset_config.kind;
    if (kind && store_layout(store) != kind->layout)
        return error_set(err, -EBADMSG, "it has another layout");
    return 0;
}

bool cached_is_current(struct indexer *indexer, bool warn) {
    if (source_files_piped(indexer->files)) return false;
    struct error fault;
    int rc = check_index(indexer, check_current, &fault);
    if (rc < 0 && rc != -ENOENT && rc != -ESTALE && warn) {
        error_prefix(&fault, "rebuilding the cache %s: ", indexer->path);
        send_warning(indexer->name, &fault);
    }
    return rc == 0;
}

static bool has_sound_index(struct indexer *indexer, bool has_relative_paths) {
    struct error ignored;
    return cached_name_index(indexer, has_relative_paths, &ignored) == 0 &&
           check_index(indexer, check_name, &ignored) == 0;
}

bool cached_find_last(struct indexer *indexer) {
    return has_sound_index(indexer, true) || has_sound_index(indexer, false);
}

static const char *fingerprint_of(const store_t *store) {
    return wire_text(json_object_get(store_meta(store), "info"), "fingerprint");
}

static int check_version(const struct indexer *indexer, struct error *err) {
    if (strcmp(indexer->wanted_fingerprint, fingerprint_of(indexer->store)) != 0)
        return error_set(err, -EBADMSG, "it has another fingerprint");
    return 0;
}

int cached_verify_version(struct indexer *indexer, const char *file, struct error *err) {
    TRY(set_index(indexer, file, err));
    indexer->kept = true;
    int rc = check_index(indexer, check_version, err);
    if (rc < 0) error_prefix(err, "%s: ", indexer->path);
    return rc;
}

void cached_use_huge_pages(const struct indexer *indexer) {
    bool fits = store_size(indexer->store) <= (uint64_t)wire_int(indexer->task, "index_memory");
    if (fits) store_use_huge_pages(indexer->store);
}

void cached_keep_version(struct indexer *indexer) {
    const store_t *store = indexer->store;
    store_mark_used(store, 0);
    if (!indexer->unverified) cached_use_huge_pages(indexer);
    struct cache_name prefix =
        cache_version_prefix(indexer->name, &indexer->dataset_config, indexer->folder);
    struct error fault;
    int rc = cache_keep_version(indexer->path, indexer->cache_dir, &prefix, fingerprint_of(store),
                                &fault);
    indexer->kept = rc == 0;
    if (rc < 0) {
        error_prefix(&fault, "once superseded, this version will not outlast a restart: ");
        send_warning(indexer->name, &fault);
    }
    /* The daemon has it verified in the background by way of that link. */
    if (indexer->kept && !indexer->unverified && is_large(indexer)) store_set_sealed(store, true);
}
