/* config: the daemon's settings and its datasets, from a YAML file and the command line. */
#pragma once
#include "base/path.h"
#include "config/dataset_config.h"
#include "config/yaml.h"
#include "wire/curve_key.h"
#include "wire/endpoint.h"

struct server_settings {
    const json_t *listen;
    const char *cache_dir, *metrics, *secret_key_file, *authorized_keys, *python;
    int64_t threads, io_threads, ring_memory, max_streams, idle_timeout_ms, keep_versions_ms,
        socket_mode, log_level, indexers, verify_first;
    int64_t index_memory;
    int64_t client_streams, client_ring_memory; /* OPTION_UNSET for no limit */
    bool allow_insecure;
};

extern const struct option_spec server_setting_table[];

struct config_dataset {
    const char *name;
    struct dataset_config dataset_config;
};

struct config {
    /* The arguments of config_load, which its caller owns. */
    const char *path;
    const json_t *overrides;

    struct server_settings server;
    bool has_socket_mode;  /* the user gave that key */
    char folder[PATH_MAX]; /* where the datasets' relative paths start */
    char cache_dir[PATH_MAX], authorized_keys[PATH_MAX]; /* absolute */
    struct curve_key_pair identity;                      /* from secret_key_file */
    struct endpoint *endpoints;
    size_t endpoint_count;
    struct config_dataset *datasets;
    size_t dataset_count;
    struct yaml_file file;
    json_t *resolved; /* the server keys with their defaults, which server points into */
};

/* path "-" is standard input. overrides is an object of server keys that win over the file's.
 * Call config_free after success or failure. */
int config_load(struct config *config, const char *path, const json_t *overrides,
                struct error *err);
void config_free(struct config *config);

/* Whether a TCP endpoint may be other than loopback. */
static inline bool config_may_expose(const struct config *config) {
    return config->server.allow_insecure || config->server.secret_key_file;
}
