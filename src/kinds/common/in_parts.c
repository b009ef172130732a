#include "kinds/common/in_parts.h"

#include <stdlib.h>
#include <sys/statvfs.h>

/* Raise this when the bytes of a part, or the warnings that it holds, change in any way. */
enum { PART_VERSION = 1 };

static void remove_path_keys(json_t *keys, const struct option_spec *specs) {
    for (const struct option_spec *spec = specs; spec->name; spec++)
        if (spec->paths) json_object_del(keys, spec->name);
}

static void remove_keys(json_t *keys, const char *const *names) {
    for (size_t i = 0; names && names[i]; i++) json_object_del(keys, names[i]);
}

/* Keys that name files or choose among them are left out, since it is the files that matter. */
static int depend_on_config(struct part_store *store, const struct index_job *job,
                            const struct kind_parts *rules, struct error *err) {
    json_t *keys = json_deep_copy(job->keys);
    if (!keys) return error_memory(err);
    remove_path_keys(keys, source_setting_table);
    remove_path_keys(keys, rules->kind->settings);
    remove_keys(keys, KIND_NAMES("optional_splits", "max_depth", "part_order", "keep_parts"));
    remove_keys(keys, rules->join_keys);
    char *text = json_dumps(keys, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(keys);
    if (!text) return error_memory(err);
    part_store_depend_on(store, text, strlen(text));
    free(text);

    const uint32_t revisions[] = {PART_VERSION, READER_REVISION, rules->kind->layout};
    part_store_depend_on(store, revisions, sizeof revisions);
    part_store_depend_on(store, rules->kind->name, strlen(rules->kind->name));
    if (job->subwords) {
        struct digest tokenizer = subwords_digest(job->subwords);
        part_store_depend_on(store, &tokenizer, sizeof tokenizer);
    }
    return 0;
}

/* Parts about double what a dataset takes in the cache. That pays only where files come and go. */
static bool some_split_has_several_files(const struct index_job *job) {
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        size_t count = 0;
        for (size_t i = 0; i < job->files[split].count; i++)
            count += !job->files[split].items[i].is_index;
        if (count > 1) return true;
    }
    return false;
}

static bool has_parts(const struct index_job *job) {
    if (source_files_piped(job->files)) return false;
    return job->parts.location ||
           (job->source->keep_parts != 0 && some_split_has_several_files(job));
}

/* Parts must not take the room that the index needs. Neither is usually larger than its files. */
static bool cache_has_room(const struct index_job *job) {
    uint64_t bytes = 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        for (size_t i = 0; i < job->files[split].count; i++)
            bytes += (uint64_t)job->files[split].items[i].status.st_size;
    struct statvfs disk;
    return statvfs(job->scratch_folder, &disk) < 0 || disk.f_bavail * disk.f_frsize / 2 >= bytes;
}

static int set_up(struct part_store *store, const struct index_job *job,
                  const struct kind_parts *rules, struct error *err) {
    TRY(part_store_init(store, err));
    store->is_cache = !job->parts.location;
    store->location = store->is_cache ? job->scratch_folder : job->parts.location;
    store->scratch_folder = job->scratch_folder;
    store->is_read_only = store->is_cache && !job->parts.shards && !cache_has_room(job);
    if (!store->is_cache) TRY(part_store_prepare(store, err));
    if (job->parts.shards)
        TRY(part_store_take_shard(store, job->files, SPLIT_COUNT, job->parts.shard,
                                  job->parts.shards, err));
    return depend_on_config(store, job, rules, err);
}

static int tell_outcome(const struct part_store *store, const struct index_job *job,
                        struct error *err) {
    if (store->damaged_count)
        report_note(job->remarks, LOG_INFO, "damaged parts built again: %zu; the first was %s",
                    store->damaged_count, store->damage.message);
    if (store->write_fault.code && store->is_shard) {
        *err = store->write_fault;
        return err->code;
    }
    if (store->write_fault.code)
        report_note(job->remarks, LOG_WARNING, "%s", store->write_fault.message);
    if (store->is_read_only && store->files_read)
        report_note(job->remarks, LOG_INFO,
                    "no new parts are kept, since cache_dir lacks room for twice the files");
    report_note(job->remarks, LOG_INFO, "files read: %zu; parts reused: %zu", store->files_read,
                store->files_reused);
    if (store->is_shard || !store->is_cache) return 0;
    return json_array_extend(job->parts_used, store->names) < 0 ? error_memory(err) : 0;
}

/* Sets *has_met_damage if the failure is due to a part, which checks_first would have passed by. */
static int index_with_parts(const struct index_job *job, const struct kind_parts *rules,
                            bool checks_first, bool *has_met_damage, struct error *err) {
    struct part_store store;
    int rc = set_up(&store, job, rules, err);
    store.checks_first = checks_first;
    if (!rc) rc = rules->index(job, &store, err);
    if (!rc) rc = tell_outcome(&store, job, err);
    *has_met_damage = store.has_met_damage;
    part_store_free(&store);
    return rc;
}

/* Undoes all that a failed indexing has added. before has the job's values from the start. */
static int undo(const struct index_job *job, const json_t *before, struct error *err) {
    json_object_clear(job->info);
    json_array_clear(job->report->notes);
    json_object_clear(job->report->topics);
    if (json_object_update(job->info, json_object_get(before, "info")) < 0 ||
        json_array_extend(job->report->notes, json_object_get(before, "notes")) < 0 ||
        json_object_update(job->report->topics, json_object_get(before, "topics")) < 0)
        return error_memory(err);
    return store_writer_restart(job->writer, err);
}

int kind_index_in_parts(const struct index_job *job, const struct kind_parts *rules,
                        struct error *err) {
    if (job->parts.shards && source_files_piped(job->files))
        return error_set(err, -EINVAL,
                         "a pipe can be read only once, so this dataset has no parts; save the "
                         "data to files, or index it without --shard");
    if (!has_parts(job)) return rules->index(job, NULL, err);

    json_t *before = json_pack("{so*soso}", "info", json_deep_copy(job->info), "notes",
                               json_deep_copy(job->report->notes), "topics",
                               json_deep_copy(job->report->topics));
    if (!before) return error_memory(err);
    bool has_met_damage;
    int rc = index_with_parts(job, rules, false, &has_met_damage, err);
    /* Rows of the damaged part are in the index by now. Parts that were made so far are kept. */
    if (rc < 0 && has_met_damage) {
        rc = undo(job, before, err);
        if (!rc) rc = index_with_parts(job, rules, true, &has_met_damage, err);
    }
    json_decref(before);
    return rc;
}
