#include "source/io/manifest.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "source/io/file_names.h"
#include "source/io/partitions.h"

#define EXPORT_REMEDY "export the table as plain Parquet, or list its current files in 'path'"

static bool folder_has(const char *folder, const char *name) {
    char path[PATH_MAX];
    struct error too_long;
    return path_resolve(path, folder, name, &too_long) == 0 && access(path, F_OK) == 0;
}

/* Writes the folder of a file to out, going up past partitions. Returns the path below that. */
static const char *find_table_folder(char out[PATH_MAX], const char *path) {
    snprintf(out, PATH_MAX, "%s", path);
    char *name = (char *)file_name_of(out);
    while (name > out) {
        name[-1] = '\0';
        char *folder_name = (char *)file_name_of(out);
        if (!strchr(folder_name, '=')) return path + (name - out);
        name = folder_name;
    }
    snprintf(out, PATH_MAX, ".");
    return path;
}

static int explain_delta(const char *folder, const char *problem, struct error *err) {
    return error_set(err, -EINVAL, "%s: this Delta table %s; " EXPORT_REMEDY, folder, problem);
}

/* Applies one line of the log. A file's value is its deletion vector, or null. */
static int apply_delta_action(json_t *files, const json_t *action, struct error *err) {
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
        int rc = apply_delta_action(manifest->data_files, action, err);
        json_decref(action);
        TRY(rc);
    }
    return 0;
}

/* The log is a series of numbered commits. Old ones may have made way for a checkpoint. */
static int read_delta_log(struct manifest *manifest, struct error *err) {
    size_t commits = 0;
    for (;; commits++) {
        char name[64], path[PATH_MAX];
        snprintf(name, sizeof name, "_delta_log/%020zu.json", commits);
        TRY(path_resolve(path, manifest->folder, name, err));
        FILE *commit = fopen(path, "re");
        if (!commit && errno == ENOENT) break;
        if (!commit) return error_system(err, "%s: cannot open it", path);
        int rc = apply_delta_commit(manifest, commit, err);
        fclose(commit);
        TRY(rc);
    }
    if (!commits) return explain_delta(manifest->folder, "no longer has all of its log", err);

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
static int read_saved_dataset(struct manifest *manifest, struct error *err) {
    if (folder_has(manifest->folder, "../dataset_dict.json")) {
        if (manifest->has_split)
            return error_set(err, -EINVAL,
                             "%s: this is one of several splits of a saved DatasetDict; give each "
                             "split's folder to its own key, such as path and test_path",
                             manifest->folder);
        manifest->has_split = true;
    }
    char path[PATH_MAX];
    TRY(path_resolve(path, manifest->folder, "state.json", err));
    json_t *state = json_load_file(path, 0, NULL);
    const json_t *files = json_object_get(state, "_data_files");
    int rc = 0;
    if (!files || json_array_size(json_object_get(state, "_indices_data_files")))
        rc = error_set(err, -EINVAL,
                       "%s: it does not simply list data files; save the dataset again", path);
    for (size_t i = 0; !rc && i < json_array_size(files); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(files, i), "filename"));
        if (name && json_object_set_new(manifest->data_files, name, json_false()) < 0)
            rc = error_memory(err);
    }
    json_decref(state);
    return rc;
}

static bool is_iceberg_data(const char *folder) {
    char path[PATH_MAX];
    struct error too_long;
    if (strcmp(file_name_of(folder), "data") != 0) return false;
    if (path_resolve(path, folder, "../metadata/*.metadata.json", &too_long) < 0) return false;
    glob_t matches;
    bool found = glob(path, GLOB_NOSORT, NULL, &matches) == 0;
    globfree(&matches);
    return found;
}

static int read_record(struct manifest *manifest, struct error *err) {
    const char *folder = manifest->folder;
    if (folder_has(folder, ".hoodie") || is_iceberg_data(folder))
        return error_set(err, -EINVAL,
                         "%s: this is a Hudi or Iceberg table, whose folder keeps superseded "
                         "rows; " EXPORT_REMEDY,
                         folder);
    bool is_delta = folder_has(folder, "_delta_log");
    bool is_saved = folder_has(folder, "state.json") && folder_has(folder, "dataset_info.json");
    if (!is_delta && !is_saved) return 0;
    manifest->data_files = json_object();
    if (!manifest->data_files) return error_memory(err);
    TRY(is_delta ? read_delta_log(manifest, err) : read_saved_dataset(manifest, err));

    for (void *at = json_object_iter(manifest->data_files); at;
         at = json_object_iter_next(manifest->data_files, at)) {
        if (!folder_has(folder, json_object_iter_key(at)))
            return error_set(err, -EINVAL, "%s: its %s lists %s, which is missing; copy it again",
                             folder, is_delta ? "Delta log" : "state.json",
                             json_object_iter_key(at));
    }
    return 0;
}

int manifest_check(struct manifest *manifest, const char *path, bool *is_data, struct error *err) {
    char folder[PATH_MAX];
    const char *below = find_table_folder(folder, path);
    if (strcmp(folder, manifest->folder) != 0) {
        manifest_free(manifest);
        memcpy(manifest->folder, folder, sizeof folder);
        TRY(read_record(manifest, err));
    }
    if (manifest->data_files)
        *is_data = json_object_get(manifest->data_files, below) != NULL;
    else
        *is_data = strcmp(below, "dataset_dict.json") != 0;
    return 0;
}

void manifest_free(struct manifest *manifest) {
    json_decref(manifest->data_files);
    manifest->data_files = NULL;
}
