#include "source/io/manifest.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/number.h"
#include "base/parallel.h"
#include "source/io/file_names.h"
#include "source/io/location.h"
#include "source/io/objects/object_store.h"
#include "source/io/objects/url.h"
#include "source/io/partitions.h"

#define EXPORT_REMEDY "export the table as plain Parquet, or list its current files in 'path'"
#define LOST_LOG "no longer has all of its log"

/* Returns 1 if the folder has a file of that name, and 0 if not. */
static int has_file(const struct manifest *manifest, const char *folder, const char *name,
                    struct error *err) {
    char path[PATH_MAX];
    if (location_join(path, folder, name, err) < 0) return 0;
    return folders_has_file(manifest->folders, path, err);
}

static int has_folder(const struct manifest *manifest, const char *folder, const char *name,
                      struct error *err) {
    char path[PATH_MAX];
    if (location_join(path, folder, name, err) < 0) return 0;
    return folders_has_folder(manifest->folders, path, err);
}

/* As folders_read, for a name in a folder. */
static int read_folder(const struct manifest *manifest, const char *folder, const char *name,
                       json_t **entries, struct error *err) {
    char path[PATH_MAX];
    *entries = NULL;
    if (location_join(path, folder, name, err) < 0) return 0;
    return folders_read(manifest->folders, path, entries, err);
}

static int explain_delta(const char *folder, const char *problem, struct error *err) {
    return error_set(err, -EINVAL, "%s: this Delta table %s; " EXPORT_REMEDY, folder, problem);
}

/* Applies one line of the log. A file's value is its deletion vector, or null. */
static int apply_delta_action(struct manifest *manifest, const json_t *action, struct error *err) {
    const json_t *settings = json_object_get(json_object_get(action, "metaData"), "configuration");
    const char *mapping = json_string_value(json_object_get(settings, "delta.columnMapping.mode"));
    if (mapping && strcmp(mapping, "none") != 0)
        return error_set(err, -EINVAL,
                         "%s: this Delta table maps its column names, which feederd cannot undo; "
                         "export the table as plain Parquet",
                         manifest->folder);
    json_t *files = manifest->data_files;
    const json_t *added = json_object_get(action, "add");
    const json_t *file = added ? added : json_object_get(action, "remove");
    const char *uri = json_string_value(json_object_get(file, "path"));
    if (!uri) return 0;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", uri);
    path[partitions_unescape(path, strlen(path))] = '\0';

    json_t *vector = json_object_get(file, "deletionVector");
    if (!vector) vector = json_null();
    if (added) return json_object_set_nocheck(files, path, vector) < 0 ? error_memory(err) : 0;
    /* A commit that deletes some rows adds their file with a new vector, and may remove it with the
     * old one afterwards. */
    if (json_equal(json_object_get(files, path), vector)) json_object_del(files, path);
    return 0;
}

static int apply_delta_commit(struct manifest *manifest, FILE *commit, struct error *err) {
    char next;
    while (fscanf(commit, " %c", &next) == 1) {
        ungetc(next, commit);
        json_t *action = json_loadf(commit, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, NULL);
        if (!action) return explain_delta(manifest->folder, "has a damaged _delta_log", err);
        int rc = apply_delta_action(manifest, action, err);
        json_decref(action);
        TRY(rc);
    }
    return 0;
}

/* Whether the log has a commit or a checkpoint with this number or a higher one. */
static bool log_goes_on(json_t *log, size_t number) {
    for (void *at = json_object_iter(log); at; at = json_object_iter_next(log, at)) {
        const char *name = json_object_iter_key(at);
        if (is_digit(name[0]) && strtoull(name, NULL, 10) >= number) return true;
    }
    return false;
}

struct commit_name {
    char text[64]; /* below the table's folder */
};

static struct commit_name name_commit(size_t number) {
    struct commit_name name;
    snprintf(name.text, sizeof name.text, "_delta_log/%020zu.json", number);
    return name;
}

/* Commits that are opened together, since each one in a store costs several requests. */
struct commits {
    const char *folder;
    size_t first; /* the number of files[0] */
    FILE *files[OBJECT_CONNECTIONS];
};

static int open_commits(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    (void)worker;
    struct commits *commits = context;
    for (size_t i = begin; i < end; i++) {
        char path[PATH_MAX];
        TRY(location_join(path, commits->folder, name_commit(commits->first + i).text, err));
        int rc = location_open(&commits->files[i], path, NULL, err);
        if (rc == -ENOENT) return explain_delta(commits->folder, LOST_LOG, err);
        TRY(rc);
    }
    return 0;
}

static int apply_delta_commits(struct manifest *manifest, size_t first, size_t count,
                               struct error *err) {
    struct commits commits = {.folder = manifest->folder, .first = first};
    size_t threads = location_is_url(manifest->folder) ? count : 1;
    int rc = parallel_for(threads, count, 1, open_commits, &commits, err);
    for (size_t i = 0; i < count; i++) {
        if (rc == 0) rc = apply_delta_commit(manifest, commits.files[i], err);
        if (commits.files[i]) fclose(commits.files[i]);
    }
    return rc;
}

/* The log is a series of numbered commits. Old ones may have made way for a checkpoint. */
static int apply_delta_log(struct manifest *manifest, json_t *log, struct error *err) {
    size_t count = 0;
    while (json_object_get(log, file_name_of(name_commit(count).text))) count++;
    for (size_t first = 0; first < count; first += OBJECT_CONNECTIONS)
        TRY(apply_delta_commits(manifest, first, MIN(count - first, OBJECT_CONNECTIONS), err));
    if (!count || log_goes_on(log, count)) return explain_delta(manifest->folder, LOST_LOG, err);
    return 0;
}

static int read_delta_log(struct manifest *manifest, struct error *err) {
    json_t *log;
    int rc = read_folder(manifest, manifest->folder, "_delta_log", &log, err);
    if (rc == 0) rc = apply_delta_log(manifest, log, err);
    json_decref(log);
    TRY(rc);

    const char *path;
    json_t *vector;
    json_object_foreach (manifest->data_files, path, vector) {
        if (!json_is_null(vector))
            return error_set(err, -EINVAL,
                             "%s: in this Delta table, %s has a deletion vector, which feederd "
                             "cannot apply; export the table as plain Parquet",
                             manifest->folder, path);
    }
    return 0;
}

/* state.json lists the Arrow files. Others beside them are the caches of map and filter. */
static int take_saved_state(struct manifest *manifest, const json_t *state, struct error *err) {
    int is_split = has_file(manifest, manifest->folder, "../dataset_dict.json", err);
    TRY(is_split);
    if (is_split) {
        if (manifest->has_split)
            return error_set(err, -EINVAL,
                             "%s: this is one of several splits of a saved DatasetDict; give each "
                             "split's folder to its own key, such as path and test_path",
                             manifest->folder);
        manifest->has_split = true;
    }
    if (json_array_size(json_object_get(state, "_indices_data_files")))
        return error_set(err, -EINVAL,
                         "%s: its rows are selected by indices; save the dataset again",
                         manifest->folder);
    const json_t *files = json_object_get(state, "_data_files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(files, i), "filename"));
        if (name && json_object_set_new(manifest->data_files, name, json_null()) < 0)
            return error_memory(err);
    }
    return 0;
}

/* Sets *state to the content of the folder's state.json, if that is from datasets.save_to_disk. */
static int load_saved_state(const struct manifest *manifest, const char *folder, json_t **state,
                            struct error *err) {
    *state = NULL;
    int has_info = has_file(manifest, folder, "dataset_info.json", err);
    if (has_info <= 0) return has_info;
    char path[PATH_MAX];
    if (location_join(path, folder, "state.json", err) < 0) return 0;
    FILE *file;
    int rc = location_open(&file, path, NULL, err);
    if (rc < 0) return rc == -ENOENT || !location_is_url(path) ? 0 : rc;
    json_t *content = json_loadf(file, 0, NULL);
    fclose(file);
    if (json_object_get(content, "_data_files"))
        *state = content;
    else
        json_decref(content);
    return 0;
}

/* Returns 1 if the folder is that of a Hudi table or has the data of an Iceberg one, and 0 if not.
 */
static int is_unreadable_table(const struct manifest *manifest, const char *folder,
                               struct error *err) {
    int rc = has_folder(manifest, folder, ".hoodie", err);
    if (rc != 0 || strcmp(file_name_of(folder), "data") != 0) return rc;
    json_t *names;
    rc = read_folder(manifest, folder, "../metadata", &names, err);
    for (void *at = json_object_iter(names); at && rc == 0; at = json_object_iter_next(names, at))
        rc = fnmatch("*.metadata.json", json_object_iter_key(at), FNM_PERIOD) == 0;
    json_decref(names);
    return rc;
}

static int check_files_exist(const struct manifest *manifest, const char *record,
                             struct error *err) {
    for (void *at = json_object_iter(manifest->data_files); at;
         at = json_object_iter_next(manifest->data_files, at)) {
        int exists = has_file(manifest, manifest->folder, json_object_iter_key(at), err);
        TRY(exists);
        if (!exists)
            return error_set(err, -EINVAL, "%s: its %s lists %s, which is missing; copy it again",
                             manifest->folder, record, json_object_iter_key(at));
    }
    return 0;
}

/* Makes the manifest that of a folder. Returns 1, or 0 if the folder has no record. */
static int read_record(struct manifest *manifest, const char *folder, struct error *err) {
    if (manifest->data_files && strcmp(folder, manifest->folder) == 0) return 1;
    int is_unreadable = is_unreadable_table(manifest, folder, err);
    TRY(is_unreadable);
    if (is_unreadable)
        return error_set(err, -EINVAL,
                         "%s: this is a Hudi or Iceberg table, whose folder keeps superseded "
                         "rows; " EXPORT_REMEDY,
                         folder);
    json_t *state;
    TRY(load_saved_state(manifest, folder, &state, err));
    int has_record = state ? 1 : has_folder(manifest, folder, "_delta_log", err);
    if (has_record <= 0) return has_record;

    manifest_free(manifest);
    snprintf(manifest->folder, sizeof manifest->folder, "%s", folder);
    manifest->data_files = json_object();
    int rc = manifest->data_files ? 0 : error_memory(err);
    if (!rc) rc = state ? take_saved_state(manifest, state, err) : read_delta_log(manifest, err);
    if (!rc) rc = check_files_exist(manifest, state ? "state.json" : "Delta log", err);
    json_decref(state);
    return rc < 0 ? rc : 1;
}

/* Finds the nearest record in the folders of a path, and notes how much of the path leads there. */
static int find_record(struct manifest *manifest, const char *path, struct error *err) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    bool is_url = location_is_url(path);
    const char *top =
        folder + (is_url ? url_root_size(path) : 1); /* the earliest end of a folder */
    for (char *slash = strrchr(folder, '/'); slash && slash >= top; slash = strrchr(folder, '/')) {
        *slash = '\0';
        manifest->folder_bytes = (size_t)(slash - folder) + 1;
        int found = read_record(manifest, folder, err);
        if (found != 0) return MIN(found, 0);
    }
    manifest->folder_bytes = 0;
    bool is_below_here = !is_url && path[0] != '/' && path[0] != '.';
    int found = is_below_here ? read_record(manifest, ".", err) : 0;
    if (found == 0) manifest_free(manifest);
    return MIN(found, 0);
}

int manifest_check(struct manifest *manifest, const char *path, bool *is_data, struct error *err) {
    size_t size = (size_t)(file_name_of(path) - path);
    const char *last = manifest->last_path;
    bool is_beside_last =
        last && (size_t)(file_name_of(last) - last) == size && memcmp(last, path, size) == 0;
    manifest->last_path = path;
    if (!is_beside_last) TRY(find_record(manifest, path, err));
    if (manifest->data_files)
        *is_data = json_object_get(manifest->data_files, path + manifest->folder_bytes) != NULL;
    else
        *is_data = strcmp(file_name_of(path), "dataset_dict.json") != 0;
    return 0;
}

void manifest_free(struct manifest *manifest) {
    json_decref(manifest->data_files);
    manifest->data_files = NULL;
}
