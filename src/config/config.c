#include "config/config.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parallel.h"
#include "config/cpus.h"
#include "config/listen_address.h"
#include "config/variables.h"

enum { NAME_LIMIT = 100 };

#define KEY(field) OPTION(struct server_settings, field)

const struct option_spec server_setting_table[] = {
    {KEY(listen), OPTION_LIST,
     .help = "ipc://PATH or tcp://HOST:PORT, or a list [a socket in the runtime folder]",
     .paths = true},
    {KEY(threads), OPTION_INT, .help = "threads that index and fill batches [the CPUs available]",
     .min = 1, .max = THREAD_LIMIT},
    {KEY(io_threads), OPTION_INT,
     .help = "threads that send batches over sockets [a quarter of threads, at least 1]", .min = 1,
     .max = THREAD_LIMIT},
    {KEY(indexers), OPTION_INT, "4", .help = "datasets that are loaded at once", .min = 1,
     .max = THREAD_LIMIT},
    {KEY(cache_dir), OPTION_TEXT, .help = "where indexes are kept [$XDG_CACHE_HOME/feederd]",
     .paths = true},
    {KEY(python), OPTION_TEXT,
     .help = "the interpreter that runs pretrained tokenizers [$FEEDERD_PYTHON, or python3]",
     .paths = true},
    {KEY(ring_memory), OPTION_SIZE, "1G", .help = "memory for all streams' batches together",
     .min = 1 << 20, .max = INT64_MAX},
    {KEY(index_memory), OPTION_SIZE,
     .help = "larger indexes are read ahead, not cached [the machine's memory, or the cgroup's]",
     .min = 1, .max = INT64_MAX},
    {KEY(max_streams), OPTION_INT, "1024", .help = "streams open at once", .min = 1,
     .max = 1000000},
    {KEY(client_ring_memory), OPTION_SIZE,
     .help = "the most of ring_memory that one client may have [no limit]", .min = 1 << 20,
     .max = INT64_MAX},
    {KEY(client_streams), OPTION_INT, .help = "streams that one client may have open [no limit]",
     .min = 1, .max = 1000000},
    {"idle_timeout", offsetof(struct server_settings, idle_timeout_ms), OPTION_DURATION, "60s",
     .help = "when a silent stream's ring is released", .min = 100, .max = INT64_MAX},
    {"keep_versions", offsetof(struct server_settings, keep_versions_ms), OPTION_DURATION, "48h",
     .help = "how long unused versions and indexes are kept", .max = INT64_MAX},
    {KEY(verify_first), OPTION_SIZE, "1G",
     .help = "a larger index that is unchanged is served at once, and verified meanwhile",
     .max = INT64_MAX},
    {KEY(metrics), OPTION_TEXT, .help = "HOST:PORT for /metrics and the health checks",
     .paths = true},
    {KEY(secret_key_file), OPTION_TEXT,
     .help = "the daemon's key, which makes TCP endpoints use CURVE", .paths = true},
    {KEY(authorized_keys), OPTION_TEXT,
     .help = "a folder of the public keys that may connect to them", .paths = true},
    {KEY(allow_insecure), OPTION_BOOL, "false",
     .help = "allow TCP beyond loopback without keys, open to anyone"},
    {KEY(socket_mode), OPTION_MODE, "0660", .help = "permissions of ipc sockets"},
    {KEY(log_level), OPTION_CHOICE, "info", .help = "error, warning, info or debug",
     .words = log_level_names},
    {0},
};

struct loading {
    struct config *config;
    const char *name; /* of the file, for messages */
    const json_t *overrides;
    char current_folder[PATH_MAX];
};

/* Puts the file and the line of a config key, given as a path of keys, before the error. Returns
 * rc. */
static int add_line(const struct loading *loading, const char *const *path, int rc,
                    struct error *err) {
    error_prefix(err, "%s:%zu: ", loading->name, yaml_line(&loading->config->file, path));
    return rc;
}

/* The same for a server key, unless its value came from the command line. */
static int add_server_line(const struct loading *loading, const char *key, int rc,
                           struct error *err) {
    if (json_object_get(loading->overrides, key)) return rc;
    return add_line(loading, (const char *[]){"server", key, NULL}, rc, err);
}

/* A path on the command line starts where the user is; one in the file, where the file is. */
static const char *folder_for(const struct loading *loading, const char *key) {
    return json_object_get(loading->overrides, key) ? loading->current_folder
                                                    : loading->config->folder;
}

static int read_endpoints(const struct loading *loading, struct error *err) {
    struct config *config = loading->config;
    config->endpoint_count = MAX(json_array_size(config->server.listen), 1);
    config->endpoints = array_zeroed(config->endpoint_count, sizeof *config->endpoints);
    if (!config->endpoints) return error_memory(err);
    if (!config->server.listen) {
        TRY(endpoint_of_user(config->endpoints, err));
        return endpoint_check(config->endpoints->text, err);
    }
    for (size_t i = 0; i < config->endpoint_count; i++)
        TRY(listen_address_resolve(&config->endpoints[i],
                                   json_string_value(json_array_get(config->server.listen, i)),
                                   folder_for(loading, "listen"), config_may_expose(config), err));
    return 0;
}

static int read_cache_dir(const struct loading *loading, struct error *err) {
    struct config *config = loading->config;
    const char *given = config->server.cache_dir;
    const char *home = getenv("XDG_CACHE_HOME");
    if (given) return path_resolve(config->cache_dir, folder_for(loading, "cache_dir"), given, err);
    return path_resolve(config->cache_dir, home,
                        home && home[0] == '/' ? "feederd" : "~/.cache/feederd", err);
}

/* A name without a slash stays as it is, to be found in PATH. */
static int read_python(const struct loading *loading, struct error *err) {
    struct config *config = loading->config;
    const char *python = config->server.python;
    char path[PATH_MAX];
    if (python && strchr(python, '/')) {
        TRY(path_resolve(path, folder_for(loading, "python"), python, err));
        python = path;
    }
    if (!python) python = getenv("FEEDERD_PYTHON");
    json_t *value = json_string_nocheck(python && *python ? python : "python3");
    if (json_object_set_new(config->resolved, "python", value) < 0) return error_memory(err);
    config->server.python = json_string_value(value);
    return 0;
}

static int read_curve_keys(const struct loading *loading, struct error *err) {
    struct config *config = loading->config;
    const char *secret = config->server.secret_key_file;
    const char *folder = config->server.authorized_keys;
    if (!secret && !folder) return 0;
    if (!secret || !folder)
        return error_set(err, -EINVAL,
                         "secret_key_file and authorized_keys go together: the first encrypts, and "
                         "the second says who may connect; add %s",
                         secret ? "authorized_keys" : "secret_key_file");
    char path[PATH_MAX];
    struct stat status;
    TRY(path_resolve(config->authorized_keys, folder_for(loading, "authorized_keys"), folder, err));
    TRY(path_resolve(path, folder_for(loading, "secret_key_file"), secret, err));
    TRY(curve_key_read_pair(path, &config->identity, err));
    if (stat(path, &status) == 0 && status.st_mode & S_IROTH)
        log_write(LOG_WARNING, "%s: every user can read this secret key; run chmod 600 on it",
                  path);
    return 0;
}

static int check_metrics(const char *address, struct error *err) {
    struct endpoint endpoint;
    snprintf(endpoint.text, sizeof endpoint.text, "tcp://%s", address);
    if (!strchr(address, '/') && endpoint_check(endpoint.text, err) == 0) return 0;
    return error_set(err, -EINVAL, "metrics must be HOST:PORT, such as 127.0.0.1:9470, not '%s'",
                     excerpt(span_of(address)).text);
}

static int add_overrides(const struct loading *loading, json_t *given, const char **culprit,
                         struct error *err) {
    json_t *overrides = json_deep_copy(loading->overrides);
    if (!overrides) return error_memory(err);
    struct variable_rules rules = {.folder = loading->current_folder};
    int rc = variables_expand(overrides, server_setting_table, rules, culprit, err);
    if (!rc && json_object_update(given, overrides) < 0) rc = error_memory(err);
    json_decref(overrides);
    return rc;
}

/* Fills the server's settings from the file's keys, which it changes, and the command line's. */
static int read_server_keys(const struct loading *loading, json_t *given, const char **culprit,
                            struct error *err) {
    struct config *config = loading->config;
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)loading->overrides, key, value) json_object_del(given, key);
    struct variable_rules rules = {.folder = config->folder};
    TRY(variables_expand(given, server_setting_table, rules, culprit, err));
    TRY(add_overrides(loading, given, culprit, err));
    config->has_socket_mode = json_is_string(json_object_get(given, "socket_mode"));

    struct option_reading reading = {.noun = "key", .given = given};
    struct option_group group = {server_setting_table, &config->server};
    int rc = options_read(&reading, &group, 1, err);
    config->resolved = reading.resolved;
    if (reading.culprit) *culprit = reading.culprit;
    return rc;
}

/* Works out what follows from the server keys. On failure *culprit is the key at fault. */
static int resolve_server(const struct loading *loading, const char **culprit, struct error *err) {
    struct server_settings *server = &loading->config->server;
    if (server->threads == OPTION_UNSET) server->threads = cpus_available();
    server->threads = MIN(server->threads, THREAD_LIMIT);
    if (server->index_memory == OPTION_UNSET) server->index_memory = memory_available();
    if (server->io_threads == OPTION_UNSET) server->io_threads = MAX(server->threads / 4, 1);
    *culprit = "metrics";
    if (server->metrics) TRY(check_metrics(server->metrics, err));
    *culprit = server->secret_key_file ? "secret_key_file" : "authorized_keys";
    TRY(read_curve_keys(loading, err));
    *culprit = "listen";
    TRY(read_endpoints(loading, err));
    *culprit = "python";
    TRY(read_python(loading, err));
    *culprit = "cache_dir";
    return read_cache_dir(loading, err);
}

static int read_server(const struct loading *loading, json_t *section, struct error *err) {
    bool empty = !section || json_is_null(section) ||
                 (json_is_string(section) && !json_string_length(section));
    if (!empty && !json_is_object(section)) {
        int rc = error_set(err, -EINVAL, "'server' is a map of keys, indented under it");
        return add_server_line(loading, "", rc, err);
    }
    json_t *given = empty ? json_object() : json_incref(section);
    if (!given) return error_memory(err);

    const char *culprit = "";
    int rc = read_server_keys(loading, given, &culprit, err);
    if (!rc) rc = resolve_server(loading, &culprit, err);
    if (rc < 0) add_server_line(loading, culprit, rc, err);
    json_decref(given);
    return rc;
}

static int check_name(const char *name, struct error *err) {
    struct excerpt shown = excerpt(span_of(name));
    if (*name && strlen(name) <= NAME_LIMIT && strcmp(shown.text, name) == 0) return 0;
    return error_set(
        err, -EINVAL,
        "the dataset name '%s' must have 1 to %d bytes and no control or invisible characters",
        shown.text, NAME_LIMIT);
}

static int read_dataset(struct config_dataset *dataset, json_t *settings, const char *folder,
                        const char **culprit, struct error *err) {
    TRY(check_name(dataset->name, err));
    int rc = dataset_config_expand(settings, folder, culprit, err);
    if (!rc) rc = dataset_config_read(&dataset->dataset_config, settings, culprit, err);
    if (rc < 0) error_prefix(err, "dataset '%s': ", dataset->name);
    return rc;
}

static int read_datasets(const struct loading *loading, json_t *section, struct error *err) {
    struct config *config = loading->config;
    if (!json_object_size(section)) {
        int rc = error_set(err, -EINVAL,
                           "no datasets; under 'datasets', give each a name, and under that its "
                           "'kind' and 'path'");
        return add_line(loading, (const char *[]){"datasets", NULL}, rc, err);
    }
    config->datasets = array_zeroed(json_object_size(section), sizeof *config->datasets);
    if (!config->datasets) return error_memory(err);

    const char *name;
    json_t *settings;
    json_object_foreach (section, name, settings) {
        struct config_dataset *dataset = &config->datasets[config->dataset_count++];
        dataset->name = name;
        const char *culprit = NULL;
        int rc = read_dataset(dataset, settings, config->folder, &culprit, err);
        if (rc < 0)
            return add_line(loading, (const char *[]){"datasets", name, culprit, NULL}, rc, err);
    }
    return 0;
}

static int read_sections(const struct loading *loading, struct error *err) {
    json_t *root = loading->config->file.root;
    json_t *section;
    const char *key;
    json_object_foreach (root, key, section) {
        if (strcmp(key, "server") == 0 || strcmp(key, "datasets") == 0) continue;
        if (strncmp(key, "x-", 2) == 0) continue; /* a place for anchors, as in Docker Compose */
        struct nearest nearest = {.word = key};
        nearest_offer(&nearest, "server");
        nearest_offer(&nearest, "datasets");
        int rc = error_set(err, -EINVAL,
                           "unknown key '%s'; the nearest is '%s', and all keys go under 'server' "
                           "or 'datasets', unless they start with x- and only hold anchors",
                           excerpt(span_of(key)).text, nearest.best);
        return add_line(loading, (const char *[]){key, NULL}, rc, err);
    }
    TRY(read_server(loading, json_object_get(root, "server"), err));
    return read_datasets(loading, json_object_get(root, "datasets"), err);
}

int config_load(struct config *config, const char *path, const json_t *overrides,
                struct error *err) {
    *config = (struct config){.path = path, .overrides = overrides};
    bool piped = strcmp(path, "-") == 0;
    struct loading loading = {
        .config = config, .name = piped ? "config" : path, .overrides = overrides};
    char full[PATH_MAX];
    if (!getcwd(loading.current_folder, PATH_MAX))
        return error_system(err, "cannot find the current folder");
    TRY(path_resolve(full, loading.current_folder, path, err));
    FILE *in = piped ? stdin : fopen(full, "re");
    if (!in)
        return error_set(err, -ENOENT, "%s: cannot open the config: %s; name one with -c FILE",
                         path, strerror(errno));
    int rc = yaml_read(&config->file, in, loading.name, err);
    if (!piped) fclose(in);
    TRY(rc);
    if (!realpath(dirname(full), config->folder))
        return error_system(err, "%s: cannot find its folder", path);
    return read_sections(&loading, err);
}

void config_free(struct config *config) {
    for (size_t i = 0; i < config->dataset_count; i++)
        dataset_config_free(&config->datasets[i].dataset_config);
    free(config->datasets);
    free(config->endpoints);
    json_decref(config->resolved);
    yaml_free(&config->file);
}
