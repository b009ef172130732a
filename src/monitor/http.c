#include "monitor/http.h"

#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "monitor/metrics.h"

enum { CONNECTIONS = 16, PATIENCE_SECONDS = 5 };

struct http {
    const struct service *service;
    struct MHD_Daemon *daemon;
    uv_poll_t poll;
};

/* One dataset that fails must not take the others out of a load balancer. */
static unsigned write_health(FILE *out, const struct catalog *catalog) {
    bool serving = catalog_count(catalog).ready;
    fputs(serving ? "ok\n" : "no dataset is ready\n", out);
    for (const struct dataset *dataset = NULL; (dataset = catalog_next(catalog, dataset));)
        if (!dataset->current) fprintf(out, "%s: %s\n", dataset->name, dataset_state(dataset));
    return serving ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
}

static unsigned write_page(FILE *out, const struct service *service, const char *method,
                           const char *url) {
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    if (strcmp(url, "/healthz") == 0) return write_health(out, service->catalog);
    if (strcmp(url, "/metrics") != 0) {
        fputs("there are /metrics and /healthz\n", out);
        return MHD_HTTP_NOT_FOUND;
    }
    metrics_write(out, service);
    return MHD_HTTP_OK;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *body,
                              size_t *body_size,
                              void **request) { // NOLINT(readability-non-const-parameter)
    (void)version, (void)body, (void)body_size, (void)request;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) return MHD_NO;
    unsigned status = write_page(out, ((http_t *)context)->service, method, url);
    struct MHD_Response *response =
        fclose(out) == 0 ? MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY)
                         : NULL;
    free(text);
    if (!response) return MHD_NO;
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Allow", "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

void http_tick(http_t *http) {
    /* It may have work left that no descriptor will announce. */
    MHD_UNSIGNED_LONG_LONG wait_ms = 0;
    for (int turns = 0; http && !wait_ms && turns < 8; turns++)
        if (MHD_run(http->daemon) == MHD_NO || MHD_get_timeout(http->daemon, &wait_ms) == MHD_NO)
            return;
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    http_tick(poll->data);
}

static int start_daemon(http_t *http, const char *address, struct error *err) {
    const char *port = strrchr(address, ':');
    size_t brackets = *address == '[';
    char host[256];
    snprintf(host, sizeof host, "%.*s", (int)((size_t)(port - address) - 2 * brackets),
             address + brackets);
    struct addrinfo *found,
        hints = {.ai_family = brackets ? AF_INET6 : AF_INET, .ai_socktype = SOCK_STREAM};
    int rc = getaddrinfo(strcmp(host, "*") == 0 ? "0.0.0.0" : host, port + 1, &hints, &found);
    if (rc) return error_set(err, -EIO, "metrics: cannot find %s: %s", address, gai_strerror(rc));
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | (brackets ? MHD_USE_IPv6 : 0), 0, NULL, NULL, answer, http,
        MHD_OPTION_SOCK_ADDR, found->ai_addr, MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)PATIENCE_SECONDS, MHD_OPTION_END);
    rc = http->daemon
             ? 0
             : error_set(err, -EIO, "metrics: cannot listen on %s: %s; choose another address",
                         address, strerror(errno));
    freeaddrinfo(found);
    return rc;
}

int http_open(http_t **out, uv_loop_t *loop, const char *address, const struct service *service,
              struct error *err) {
    http_t *http = calloc(1, sizeof *http);
    if (!http) return error_memory(err);
    http->service = service;
    int rc = start_daemon(http, address, err);
    if (!rc &&
        uv_poll_init(loop, &http->poll,
                     MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd) < 0)
        rc = error_set(err, -EIO, "metrics: cannot watch the socket");
    if (rc < 0) {
        if (http->daemon) MHD_stop_daemon(http->daemon);
        free(http);
        return rc;
    }
    http->poll.data = *out = http;
    uv_poll_start(&http->poll, UV_READABLE, on_poll);
    log_write(LOG_INFO, "metrics on http://%s/metrics", address);
    return 0;
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

void http_close(http_t **handle) {
    http_t *http = *handle;
    if (!http) return;
    *handle = NULL;
    uv_close((uv_handle_t *)&http->poll, on_closed);
    MHD_stop_daemon(http->daemon);
}
