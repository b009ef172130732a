/* queries: info, lookups and status. They change nothing, so a lost one is simply sent again. */
#include "client/link.h"

static int start(struct link *link, const char *const *options, struct error *err) {
    TRY(link_init(link, options, err));
    if (json_object_size(link->options))
        return error_set(err, -EINVAL,
                         "unknown option '%s'; this call takes endpoint, timeout, fingerprint, "
                         "server_key and secret_key_file",
                         json_object_iter_key(json_object_iter(link->options)));
    return link_dial(link, err);
}

/* For the operations whose answer is in a field of the same name. */
static int query(const char *op, const char *dataset, const char *const *options, char **json,
                 struct feeder_error *error) {
    struct link link;
    struct error err;
    json_t *answer = NULL;
    int rc = start(&link, options, &err);
    if (!rc)
        rc = link_ask(&link, op,
                      json_pack("{sssO*}", "dataset", dataset, "fingerprint", link.fingerprint),
                      &answer, &err);
    if (!rc) rc = link_dump(json_object_get(answer, op), json, &err);
    json_decref(answer);
    link_free(&link);
    return link_result(rc, &err, error);
}

int feeder_info(const char *dataset, const char *const *options, char **json,
                struct feeder_error *error) {
    return query("info", dataset, options, json, error);
}

int feeder_status(const char *const *options, char **json, struct feeder_error *error) {
    return query("status", "", options, json, error);
}

/* 1 if there are more pages. All come from the version of the data that the first one did. */
static int add_page(struct link *link, const char *dataset, const char *name, json_t *names,
                    struct error *err) {
    json_t *page;
    size_t before = json_array_size(names);
    TRY(link_ask(link, "lookup",
                 json_pack("{sssssIsO*}", "dataset", dataset, "name", name, "start",
                           (json_int_t)before, "fingerprint", link->fingerprint),
                 &page, err));
    if (!link->fingerprint) link->fingerprint = json_incref(json_object_get(page, "fingerprint"));
    int rc = json_array_extend(names, json_object_get(page, "names")) < 0 ? error_memory(err) : 0;
    bool more = json_array_size(names) > before &&
                (int64_t)json_array_size(names) < wire_int(page, "total");
    json_decref(page);
    return rc < 0 ? rc : more;
}

int feeder_lookup(const char *dataset, const char *name, const char *const *options, char **json,
                  struct feeder_error *error) {
    struct link link;
    struct error err;
    json_t *names = json_array();
    int rc = start(&link, options, &err);
    for (bool more = !rc; more; more = rc > 0) rc = add_page(&link, dataset, name, names, &err);
    if (!rc) rc = link_dump(names, json, &err);
    json_decref(names);
    link_free(&link);
    return link_result(rc, &err, error);
}

const char *feeder_version(void) {
    return FEEDERD_VERSION;
}
