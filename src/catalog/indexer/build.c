#include "catalog/indexer/build.h"

#include "catalog/indexer/messages.h"
#include "catalog/indexer/published.h"
#include "kinds/common/lookup.h"
#include "wire/message.h"

/* Fills info, which may be NULL for lack of memory. */
static int run_kind(struct indexer *indexer, json_t *info, struct error *err) {
    if (!info) return error_memory(err);
    const json_t *task = indexer->task;
    struct index_job job = {
        .settings = indexer->dataset_config.settings,
        .source = &indexer->dataset_config.source,
        .files = indexer->files,
        .threads = indexer->threads,
        .report = &indexer->report,
        .remarks = &indexer->remarks,
        .scratch_folder = indexer->cache_dir,
        .subwords = indexer->subwords,
        .writer = indexer->writer,
        .keys = indexer->dataset_config.resolved,
        .parts = {.location = json_string_value(json_object_get(task, "parts")),
                  .shard = (uint32_t)wire_int(task, "shard"),
                  .shards = (uint32_t)wire_int(task, "shards")},
        .parts_used = indexer->parts_used,
        .info = info,
    };
    TRY(indexer->dataset_config.kind->index(&job, err));
    subwords_close(&indexer->subwords);
    /* A file that was being written would be served in part, and cached as if whole. */
    return source_files_check_unchanged(indexer->files, err);
}

static json_t *new_info(const struct kind *kind) {
    return json_pack("{sssns{}s[]}", "kind", kind->name, "fingerprint", "rows", "lookups");
}

static int add_fingerprint(const struct indexer *indexer, json_t *info, const char *name,
                           enum store_role role, struct error *err) {
    struct digest digest =
        store_writer_fingerprint(indexer->writer, role, indexer->dataset_config.kind->name);
    if (json_object_set_new(info, name, json_string(digest_hex(digest).text)) < 0)
        return error_memory(err);
    return 0;
}

static int finish_index(struct indexer *indexer, json_t *info, struct error *err) {
    json_int_t bad_rows = json_integer_value(json_object_get(info, "bad_rows"));
    if (bad_rows) report_note(&indexer->report, LOG_WARNING, "bad rows skipped: %lld", bad_rows);
    TRY(add_fingerprint(indexer, info, "fingerprint", STORE_CANONICAL, err));
    if (indexer->files[SPLIT_INFER].count)
        TRY(add_fingerprint(indexer, info, "infer_fingerprint", STORE_INFER, err));
    json_t *meta =
        json_pack("{sisssssOsOsO*}", "feed", FEED_VERSION, "name", indexer->index_name.text,
                  "stamp", indexer->stamp.text, "info", info, "notes", indexer->report.notes,
                  "parts_used", json_array_size(indexer->parts_used) ? indexer->parts_used : NULL);
    int rc = store_writer_finish(indexer->writer, indexer->dataset_config.kind->layout, meta, err);
    json_decref(meta);
    TRY(rc);
    return store_writer_commit(indexer->writer, err);
}

int build_index(struct indexer *indexer, struct error *err) {
    json_t *info = new_info(indexer->dataset_config.kind);
    int rc = run_kind(indexer, info, err);
    if (!rc) rc = finish_index(indexer, info, err);
    json_decref(info);
    return rc;
}

int build_shard(struct indexer *indexer, struct error *err) {
    const struct kind *kind = indexer->dataset_config.kind;
    indexer->built_shard = true;
    if (!kind || !kind->has_parts) {
        struct error warning;
        error_set(&warning, -ENOTSUP,
                  "only tokens, table and clicks have parts, so a run without --shard builds all "
                  "of this dataset");
        send_warning(indexer->name, &warning);
        return 0;
    }
    json_t *info = new_info(kind);
    int rc = run_kind(indexer, info, err);
    json_decref(info);
    return rc;
}

struct comparison {
    const struct indexer *indexer;
    const struct kind *kind;
    const store_t *previous;
};

static bool has_moved_ids(const struct comparison *comparison, const char *lookup) {
    if (kind_names_include(comparison->kind->meaning.own_lookups, lookup)) return false;
    return lookup_has_moved_ids(comparison->previous, comparison->indexer->store, lookup);
}

static void warn_of_moved_ids(const struct indexer *indexer, const char *lookup,
                              const char *remedy) {
    struct error warning;
    error_set(&warning, -ESTALE,
              "some %s ids now stand for other names than in the previous version, so its "
              "embeddings do not fit; to keep ids stable, %s",
              excerpt(span_of(lookup)).text, remedy);
    send_warning(indexer->name, &warning);
}

static void compare_mapped_lookups(const struct comparison *comparison) {
    for (const char *const *lookup = comparison->kind->mapped_lookups; *lookup; lookup++) {
        if (!has_moved_ids(comparison, *lookup)) continue;
        char remedy[64];
        snprintf(remedy, sizeof remedy, "set %s_map to a saved lookup", *lookup);
        warn_of_moved_ids(comparison->indexer, *lookup, remedy);
    }
}

/* They have one remedy, so the first that has moved stands for all. */
static void compare_dictionaries(const struct comparison *comparison) {
    const json_t *info = json_object_get(store_meta(comparison->indexer->store), "info");
    const json_t *lookups = json_object_get(info, "lookups");
    for (size_t i = 0; i < json_array_size(lookups); i++) {
        const char *lookup = json_string_value(json_array_get(lookups, i));
        if (!has_moved_ids(comparison, lookup)) continue;
        warn_of_moved_ids(comparison->indexer, lookup, comparison->kind->dictionary_remedy);
        return;
    }
}

static void compare_lookups(void *context) {
    const struct comparison *comparison = context;
    if (comparison->kind->mapped_lookups) compare_mapped_lookups(comparison);
    if (comparison->kind->dictionary_remedy) compare_dictionaries(comparison);
}

void build_warn_of_moved_ids(const struct indexer *indexer, store_t *previous) {
    struct comparison comparison = {.indexer = indexer, .previous = previous};
    const json_t *info = json_object_get(store_meta(indexer->store), "info");
    struct error unknown;
    if (kind_find(wire_text(info, "kind"), &comparison.kind, &unknown) == 0)
        store_read(previous, compare_lookups, &comparison);
}
