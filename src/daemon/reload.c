#include "daemon/reload.h"

#include <string.h>

#include "stream/upkeep.h"

/* The server settings that a reload cannot change. */
static const char *const restart_settings[] = {
    "secret_key_file", "allow_insecure", "listen",    "socket_mode",
    "threads",         "io_threads",     "cache_dir", "metrics",
};

void reload_init(struct reload *reload, const struct config *initial) {
    *reload = (struct reload){.initial = initial, .settings = initial->server};
}

static bool setting_differs(const struct config *old, const struct config *new, const char *name) {
    /* The same file may now hold another key. */
    if (strcmp(name, "secret_key_file") == 0 &&
        strcmp(old->identity.public_key.text, new->identity.public_key.text) != 0)
        return true;
    const json_t *old_value = json_object_get(old->resolved, name);
    const json_t *new_value = json_object_get(new->resolved, name);
    if (!old_value && !new_value) return false;
    return !json_equal(old_value, new_value);
}

static int check_restart_settings(const struct config *initial, const struct config *config,
                                  struct error *err) {
    char changed[128] = "";
    for (size_t i = 0; i < COUNT_OF(restart_settings); i++)
        if (setting_differs(initial, config, restart_settings[i]))
            text_append(changed, sizeof changed, "%s%s", *changed ? ", " : "", restart_settings[i]);
    if (!*changed) return 0;
    return error_set(err, -EINVAL, "the new value of %s needs a restart", changed);
}

/* Reads the config file into reload->latest, and puts its limits and times in force. */
static int read_config(struct reload *reload, struct error *err) {
    const struct config *initial = reload->initial;
    if (strcmp(initial->path, "-") == 0) return 0; /* standard input cannot be read again */

    struct config config;
    int rc = config_load(&config, initial->path, initial->overrides, err);
    if (rc < 0) {
        config_free(&config);
        return rc;
    }
    config_free(&reload->latest);
    reload->latest = config;

    reload->settings.ring_memory = config.server.ring_memory;
    reload->settings.max_streams = config.server.max_streams;
    reload->settings.client_ring_memory = config.server.client_ring_memory;
    reload->settings.client_streams = config.server.client_streams;
    reload->settings.python = config.server.python;
    reload->settings.indexers = config.server.indexers;
    reload->settings.idle_timeout_ms = config.server.idle_timeout_ms;
    reload->settings.keep_versions_ms = config.server.keep_versions_ms;
    reload->settings.verify_first = config.server.verify_first;
    log_set_level((enum log_level)config.server.log_level);
    return 0;
}

/* A config without errors has at least one dataset. */
static const struct config *last_good_config(const struct reload *reload) {
    return reload->latest.dataset_count ? &reload->latest : reload->initial;
}

/* Only a daemon that started with keys checks any, and it goes on checking until it restarts. */
static int read_authorized_keys(const struct reload *reload, router_t *router, struct error *err) {
    if (!reload->initial->server.authorized_keys) return 0;
    const struct config *config = last_good_config(reload);
    if (!config->server.authorized_keys) config = reload->initial;
    return router_read_keys(router, config->authorized_keys, err);
}

/* extent continues the words "reload failed". */
static void record_failure(struct service *service, const struct error *err, const char *extent) {
    log_write(LOG_ERROR, "reload failed%s: %s", extent, err->message);
    service->config_error = *err;
}

void reload_run(struct reload *reload, struct service *service) {
    log_write(LOG_INFO, "reloading");
    service->reloads++;
    service->config_error.code = 0;

    struct error err;
    int rc = read_config(reload, &err);
    if (!rc) rc = catalog_load(service->catalog, last_good_config(reload), &err);
    if (rc < 0)
        record_failure(service, &err, ", so the datasets stay as before");
    else if (check_restart_settings(reload->initial, last_good_config(reload), &err) < 0)
        record_failure(service, &err, " in part");

    /* Even after a failure: a mistake in the config must not keep a key from being revoked. */
    if (read_authorized_keys(reload, service->streams->router, &err) < 0)
        record_failure(service, &err, " in part");
    router_expire_names(service->streams->router);
    upkeep_review(service->streams);
}

void reload_free(struct reload *reload) {
    config_free(&reload->latest);
}
