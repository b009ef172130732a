#include "client/results.h"

int results_timed_out(const char *endpoints, double timeout_seconds, struct error *err) {
    return error_set(err, -ETIMEDOUT,
                     "no answer from feederd at %s for %g s; start it, or check the endpoint "
                     "(FEEDERD_ENDPOINT) and the socket's permissions",
                     endpoints, timeout_seconds);
}

int results_wait_failed(struct error *err) {
    if (errno == EINTR) return error_set(err, -EINTR, "interrupted by a signal");
    return error_system(err, "cannot wait for the daemon");
}

int results_export_error(int rc, const struct error *err, struct feeder_error *error) {
    if (rc < 0 && error) {
        error->code = rc;
        snprintf(error->message, sizeof error->message, "%s", err->message);
    }
    return rc;
}

int results_export_json(const json_t *value, char **json, struct error *err) {
    *json = json_dumps(value, JSON_ENSURE_ASCII);
    return *json ? 0 : error_memory(err);
}
