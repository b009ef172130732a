#include "catalog/indexer/published.h"

#include <string.h>

#include "catalog/indexer/messages.h"
#include "kinds/verify.h"
#include "source/io/location.h"
#include "wire/message.h"

static int check_fingerprint(const store_t *store, const char *field, enum store_role role,
                             struct error *err) {
    const json_t *info = json_object_get(store_meta(store), "info");
    struct digest actual = store_fingerprint(store, role, wire_text(info, "kind"));
    if (strcmp(wire_text(info, field), digest_hex(actual).text) == 0) return 0;
    return error_set(err, -EBADMSG, "its data does not have the %s that it states", field);
}

static int check_version(const store_t *store, struct error *err) {
    json_int_t version = wire_int(store_meta(store), "feed");
    if (version < 1) return error_set(err, -EBADMSG, "it is not a published index");
    if (version > FEED_VERSION)
        return error_set(err, -ENOTSUP,
                         "it has version %lld of the format, and this feederd knows versions up "
                         "to %d; upgrade feederd",
                         version, FEED_VERSION);
    return 0;
}

/* Each check relies on those before it. */
static int check_all(const store_t *store, size_t threads, struct error *err) {
    TRY(check_version(store, err));
    TRY(store_check_directory(store, err));
    TRY(store_verify(store, threads, err));
    TRY(check_fingerprint(store, "fingerprint", STORE_CANONICAL, err));
    if (json_object_get(json_object_get(store_meta(store), "info"), "infer_fingerprint"))
        TRY(check_fingerprint(store, "infer_fingerprint", STORE_INFER, err));
    return kind_verify_index(store, threads, err);
}

int published_check_place(const struct indexer *indexer, const char *folder, struct error *err) {
    if (strchr(indexer->name, '/'))
        return error_set(err, -EINVAL,
                         "a name with a slash cannot be that of a file; to publish the dataset, "
                         "rename it");
    return location_check_folder(folder, err);
}

int published_put(struct indexer *indexer, const char *folder, struct error *err) {
    char name[NAME_MAX];
    char location[PATH_MAX];
    snprintf(name, sizeof name, "%s" FEED_SUFFIX, indexer->name);
    TRY(location_join(location, folder, name, err));
    send_progress("publishing");
    TRY(location_put(indexer->path, location, err));
    report_note(&indexer->remarks, LOG_INFO, "published as %s", location);
    return 0;
}

int published_stamp(struct indexer *indexer, struct error *err) {
    char location[PATH_MAX];
    struct digest stamp;
    TRY(location_join(location, indexer->folder, indexer->dataset_config.published, err));
    TRY(location_stamp(location, &stamp, err));
    indexer->stamp = digest_hex(stamp);
    return 0;
}

/* The copy gets this cache's name and stamp in place of those of the cache that it came from. */
static int commit_copy(struct indexer *indexer, const store_t *copy, struct error *err) {
    const json_t *theirs = store_meta(copy);
    json_t *meta =
        json_pack("{sOsssssOsO}", "feed", json_object_get(theirs, "feed"), "name",
                  indexer->index_name.text, "stamp", indexer->stamp.text, "info",
                  json_object_get(theirs, "info"), "notes", json_object_get(theirs, "notes"));
    int rc = store_writer_finish_copy(indexer->writer, copy, meta, err);
    json_decref(meta);
    TRY(rc);
    return store_writer_commit(indexer->writer, err);
}

static void explain_refusal(const char *location, struct error *err) {
    if (err->code == -EBADMSG)
        text_append(err->message, sizeof err->message,
                    "; write it again with feederd --index --publish");
    error_prefix(err, "%s: ", location);
}

int published_fetch(struct indexer *indexer, struct error *err) {
    char location[PATH_MAX];
    TRY(location_join(location, indexer->folder, indexer->dataset_config.published, err));
    int file = store_writer_start_copy(indexer->writer);
    struct digest stamp; /* a newer one may have been published in the meantime */
    send_progress("copying the published index");
    TRY(location_fetch(location, file, &stamp, err));
    indexer->stamp = digest_hex(stamp);

    send_progress("checking the published index");
    store_t *copy;
    int rc = store_open_descriptor(&copy, file, err);
    if (!rc) rc = check_all(copy, indexer->threads, err);
    if (rc < 0) explain_refusal(location, err);
    if (!rc) rc = commit_copy(indexer, copy, err);
    store_close(&copy);
    return rc;
}
