/* queries: the functions of feeder.h that need no stream. Each call has a link of its own, so any
 * thread may make one at any time. */
#include "client/daemon_pid.h"
#include "client/link.h"
#include "client/results.h"

/* Asks the daemon with these request fields, and gives a result that the caller releases. */
typedef int query_fn(struct link *link, json_t *fields, json_t **result, struct error *err);

/* For an operation whose result is the reply's field of the same name. */
static int ask_for_field(struct link *link, const char *op, json_t *fields, json_t **result,
                         struct error *err) {
    json_t *answer;
    TRY(link_ask(link, op, fields, &answer, err));
    *result = json_incref(json_object_get(answer, op));
    json_decref(answer);
    return 0;
}

static int query_info(struct link *link, json_t *fields, json_t **info, struct error *err) {
    TRY(link_use_pinned_version(link, wire_text(fields, "dataset"), err));
    return ask_for_field(link, "info", fields, info, err);
}

static int query_status(struct link *link, json_t *fields, json_t **status, struct error *err) {
    return ask_for_field(link, "status", fields, status, err);
}

static int append_page(json_t *names, const json_t *page, bool *complete, struct error *err) {
    json_t *page_names = json_object_get(page, "names");
    if (json_array_extend(names, page_names) < 0) return error_memory(err);
    *complete = (int64_t)json_array_size(names) >= wire_int(page, "total");
    if (!*complete && json_array_size(page_names) == 0)
        return error_set(err, -EPROTO, "the daemon sent an empty page in the middle of a lookup");
    return 0;
}

static int query_lookup(struct link *link, json_t *fields, json_t **names, struct error *err) {
    TRY(link_use_pinned_version(link, wire_text(fields, "dataset"), err));
    *names = json_array();
    bool complete = false;
    while (!complete) {
        json_t *start = json_integer((json_int_t)json_array_size(*names));
        if (json_object_set_new(fields, "start", start) < 0) return error_memory(err);
        json_t *page;
        TRY(link_ask(link, "lookup", fields, &page, err));
        /* All pages must be of one version, even if the daemon reloads between two of them. */
        link_set_fingerprint(link, json_object_get(page, "fingerprint"));
        int rc = append_page(*names, page, &complete, err);
        json_decref(page);
        TRY(rc);
    }
    return 0;
}

/* Call link_free after success or failure. */
static int init_query_link(struct link *link, const char *const *options, struct error *err) {
    json_t *unknown;
    int rc = link_init(link, options, &unknown, err);
    if (rc == 0 && json_object_size(unknown) > 0)
        rc = error_set(err, -EINVAL,
                       "unknown option '%s'; this call takes endpoint, timeout, fingerprint, "
                       "server_key and secret_key_file",
                       json_object_iter_key(json_object_iter(unknown)));
    json_decref(unknown);
    return rc;
}

/* Releases fields. They are NULL if a name in them could not be made a JSON string. */
static int run_query(query_fn *query, json_t *fields, const char *const *options, char **json,
                     struct feeder_error *error) {
    struct error err;
    struct link link;
    json_t *result = NULL;
    int rc = init_query_link(&link, options, &err);
    if (rc < 0) goto done;
    if (!fields) {
        rc = error_set(&err, -EINVAL, "names must be UTF-8 text");
        goto done;
    }
    rc = query(&link, fields, &result, &err);
    if (rc < 0) goto done;
    rc = results_export_json(result, json, &err);
done:
    json_decref(result);
    json_decref(fields);
    link_free(&link);
    return results_export_error(rc, &err, error);
}

int feeder_info(const char *dataset, const char *const *options, char **json,
                struct feeder_error *error) {
    json_t *fields = json_pack("{s:s}", "dataset", dataset);
    return run_query(query_info, fields, options, json, error);
}

int feeder_lookup(const char *dataset, const char *name, const char *const *options, char **json,
                  struct feeder_error *error) {
    json_t *fields = json_pack("{s:s, s:s}", "dataset", dataset, "name", name);
    return run_query(query_lookup, fields, options, json, error);
}

int feeder_status(const char *const *options, char **json, struct feeder_error *error) {
    return run_query(query_status, json_object(), options, json, error);
}

int feeder_daemon_pid(const char *const *options, int64_t *pid, struct feeder_error *error) {
    struct error err;
    struct link link;
    pid_t found = 0;
    int rc = init_query_link(&link, options, &err);
    if (!rc && replicas_count(&link.replicas) > 1)
        rc = error_set(&err, -EINVAL, "each replica is a process of its own; give one endpoint");
    if (!rc)
        rc = daemon_pid_find(replicas_current(&link.replicas), link.timers.timeout_seconds, &found,
                             &err);
    *pid = found;
    link_free(&link);
    return results_export_error(rc, &err, error);
}

const char *feeder_version(void) {
    return FEEDERD_VERSION;
}
