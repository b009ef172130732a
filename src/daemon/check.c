#include "daemon/check.h"

#include <sys/stat.h>
#include <unistd.h>

#include "net/auth.h"
#include "source/io/location.h"

/* type is S_IFDIR or S_IFSOCK. A path with nothing at it passes, since the daemon will make it. */
static int check_file_type(const char *setting, const char *path, mode_t type, struct error *err) {
    struct stat status;
    if (stat(path, &status) < 0 || (status.st_mode & S_IFMT) == type) return 0;
    return error_set(err, -EINVAL, "%s: %s exists and is not a %s; move it, or choose another path",
                     setting, path, type == S_IFDIR ? "folder" : "socket");
}

static int check_server(const struct config *config, struct error *err) {
    TRY(check_file_type("cache_dir", config->cache_dir, S_IFDIR, err));
    for (size_t i = 0; i < config->endpoint_count; i++) {
        const char *path = endpoint_path(config->endpoints[i].text);
        if (path) TRY(check_file_type("listen", path, S_IFSOCK, err));
    }
    if (!config->server.authorized_keys) return 0;
    struct auth auth = {0};
    int rc = auth_read_keys(&auth, config->authorized_keys, err);
    auth_free(&auth);
    return rc;
}

/* Only a local tokenizer's files are looked for, so that a check needs no network. */
static int check_tokenizer(const struct dataset_config *dataset_config, struct report *report,
                           struct error *err) {
    struct subwords_keys keys = dataset_config_subwords(dataset_config);
    if (!keys.tokenizer || subwords_is_on_hub(keys.tokenizer)) return 0;
    subwords_t *subwords;
    TRY(subwords_open(&subwords, keys, NULL, report, err));
    subwords_close(&subwords);
    return 0;
}

static bool check_published(const struct config_dataset *dataset) {
    char location[PATH_MAX];
    struct digest stamp;
    struct error err;
    int rc = location_join(location, ".", dataset->dataset_config.published, &err);
    if (!rc) rc = location_stamp(location, &stamp, &err);
    if (rc < 0)
        log_write(LOG_ERROR, "%s: %s", dataset->name, err.message);
    else
        printf("%s: ok, 1 file\n", dataset->name);
    return rc == 0;
}

/* Whether the dataset's files can be listed. Says so either way. */
static bool check_dataset(const struct config_dataset *dataset) {
    if (dataset->dataset_config.published) return check_published(dataset);
    struct source_files files[FILE_LISTS];
    struct report report;
    struct error err;
    report_init(&report, NULL);
    int rc = source_files_list(files, &dataset->dataset_config.source, &report, &err);
    if (!rc) rc = check_tokenizer(&dataset->dataset_config, &report, &err);
    report_log(dataset->name, report.notes, false);

    size_t count = 0;
    for (size_t list = 0; list < FILE_LISTS; list++) count += files[list].count;
    if (rc < 0)
        log_write(LOG_ERROR, "%s: %s", dataset->name, err.message);
    else
        printf("%s: ok, %zu %s\n", dataset->name, count, count == 1 ? "file" : "files");

    source_files_free(files);
    report_free(&report);
    return rc == 0;
}

int check_config(const struct config *config, struct error *err) {
    TRY(check_server(config, err));
    if (chdir(config->folder) < 0) return error_system(err, "cannot enter %s", config->folder);

    size_t failed = 0;
    for (size_t i = 0; i < config->dataset_count; i++)
        if (!check_dataset(&config->datasets[i])) failed++;
    if (!failed) return 0;
    return error_set(err, -EINVAL, "%zu of %zu datasets failed the check", failed,
                     config->dataset_count);
}
