#include "daemon/reload.h"

#include <string.h>

static int check_fixed_keys(const struct config *first, const struct config *config,
                            struct error *err) {
    static const char *const fixed[] = {"secret_key_file", "allow_insecure", "listen",
                                        "socket_mode",     "threads",        "cache_dir",
                                        "metrics"};
    char changed[128] = "";
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        const json_t *a = json_object_get(first->resolved, fixed[i]),
                     *b = json_object_get(config->resolved, fixed[i]);
        bool new_key =
            !i && strcmp(first->identity.public_key.text, config->identity.public_key.text) != 0;
        if (new_key || (a != b && !json_equal(a, b)))
            text_append(changed, sizeof changed, "%s%s", *changed ? ", " : "", fixed[i]);
    }
    return *changed ? error_set(err, -EINVAL, "the new value of %s needs a restart", changed) : 0;
}

static int read_config(struct reload *reload, struct error *err) {
    const struct config *first = reload->first;
    if (strcmp(first->path, "-") == 0) return 0;
    struct config config;
    int rc = config_load(&config, first->path, first->overrides, err);
    config_free(rc < 0 ? &config : &reload->latest);
    TRY(rc);
    reload->latest = config;
    reload->settings.ring_memory = config.server.ring_memory;
    reload->settings.max_streams = config.server.max_streams;
    reload->settings.idle_timeout_ms = config.server.idle_timeout_ms;
    reload->settings.keep_versions_ms = config.server.keep_versions_ms;
    log_set_level((enum log_level)config.server.log_level);
    return 0;
}

static void note_failure(struct service *service, const struct error *err, const char *scope) {
    log_write(LOG_ERROR, "reload failed%s: %s", scope, err->message);
    service->config_error = *err;
}

void reload_run(struct reload *reload, struct service *service) {
    struct error err;
    log_write(LOG_INFO, "reloading");
    service->reloads++;
    service->config_error.code = 0;
    int rc = read_config(reload, &err);
    const struct config *config = reload->latest.dataset_count ? &reload->latest : reload->first;
    if (!rc) rc = catalog_load(service->catalog, config, &err);
    if (rc < 0) note_failure(service, &err, ", so the datasets stay as before");
    if (!rc && check_fixed_keys(reload->first, config, &err) < 0)
        note_failure(service, &err, " in part");
    /* A slip in the config must not keep a key from being revoked. */
    const char *folder = (config->server.authorized_keys ? config : reload->first)->authorized_keys;
    if (reload->first->server.authorized_keys &&
        router_read_keys(service->streams->router, folder, &err) < 0)
        note_failure(service, &err, " in part");
    streams_review(service->streams);
}

void reload_free(struct reload *reload) {
    config_free(&reload->latest);
}
