#include "monitor/http.h"

#include <assert.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "monitor/health.h"
#include "monitor/metrics.h"

#define DATASET_READY_PREFIX "/readyz/"

enum {
    CONNECTION_LIMIT = 16,
    IDLE_TIMEOUT_SECONDS = 5,
    RUNS_PER_TICK = 8, /* the most calls of MHD_run before the loop's other work gets a turn */
};

struct http {
    const struct service *service;
    struct MHD_Daemon *daemon;
    uv_poll_t poll;
};

static unsigned status_of_check(bool passes) {
    return passes ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
}

/* Returns the HTTP status. */
static unsigned write_page(FILE *out, const struct service *service, const char *method,
                           const char *url) {
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    if (strcmp(url, "/healthz") == 0) return status_of_check(health_write_serving(out, service));
    if (strcmp(url, "/readyz") == 0) return status_of_check(health_write_ready(out, service));
    if (span_starts_with(span_of(url), span_of(DATASET_READY_PREFIX)))
        return status_of_check(
            health_write_dataset(out, service, url + strlen(DATASET_READY_PREFIX)));
    if (strcmp(url, "/livez") == 0) { /* an answer shows that the loop runs */
        fputs("ok\n", out);
        return MHD_HTTP_OK;
    }
    if (strcmp(url, "/metrics") == 0) {
        metrics_write(out, service);
        return MHD_HTTP_OK;
    }
    fputs("there are /metrics, /livez, /readyz, /readyz/DATASET and /healthz\n", out);
    return MHD_HTTP_NOT_FOUND;
}

/* NULL if out of memory. */
static struct MHD_Response *make_response(const struct service *service, const char *method,
                                          const char *url, unsigned *status) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) return NULL;
    *status = write_page(out, service, method, url);
    struct MHD_Response *response = NULL;
    if (fclose(out) == 0)
        response = MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY);
    free(text);
    return response;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, // NOLINT(readability-non-const-parameter)
                                  void **request) {
    (void)version;
    (void)body;
    (void)body_size;
    (void)request;
    const http_t *http = context;
    unsigned status;
    struct MHD_Response *response = make_response(http->service, method, url, &status);
    if (!response) return MHD_NO;
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Allow", "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

void http_tick(http_t *http) {
    if (!http) return;
    /* A timeout of 0 means that libmicrohttpd has work left, which no descriptor will signal. */
    for (int run = 0; run < RUNS_PER_TICK; run++) {
        MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
        if (MHD_run(http->daemon) == MHD_NO) return;
        if (MHD_get_timeout(http->daemon, &timeout_ms) == MHD_NO || timeout_ms > 0) return;
    }
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    http_tick(poll->data);
}

/* The host is a name, an IPv4 address, an IPv6 address in brackets, or "*" for every interface. The
 * caller frees *found with freeaddrinfo. */
static int resolve_address(const char *address, struct addrinfo **found, struct error *err) {
    const char *colon = strrchr(address, ':');
    assert(colon);
    bool ipv6 = address[0] == '[';
    const char *host_start = ipv6 ? address + 1 : address;
    const char *host_end = ipv6 ? colon - 1 : colon;
    char host[256];
    snprintf(host, sizeof host, "%.*s", (int)(host_end - host_start), host_start);

    struct addrinfo hints = {.ai_family = ipv6 ? AF_INET6 : AF_INET, .ai_socktype = SOCK_STREAM};
    int rc = getaddrinfo(strcmp(host, "*") == 0 ? "0.0.0.0" : host, colon + 1, &hints, found);
    if (rc) return error_set(err, -EIO, "metrics: cannot find %s: %s", address, gai_strerror(rc));
    return 0;
}

static int start_listening(http_t *http, const char *address, struct error *err) {
    struct addrinfo *found;
    TRY(resolve_address(address, &found, err));
    unsigned flags = MHD_USE_EPOLL | (found->ai_family == AF_INET6 ? MHD_USE_IPv6 : 0);
    http->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, http, MHD_OPTION_SOCK_ADDR,
                                    found->ai_addr, MHD_OPTION_CONNECTION_LIMIT,
                                    (unsigned)CONNECTION_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT,
                                    (unsigned)IDLE_TIMEOUT_SECONDS, MHD_OPTION_END);
    int rc = 0;
    if (!http->daemon)
        rc = error_set(err, -EIO, "metrics: cannot listen on %s: %s; choose another address",
                       address, strerror(errno));
    freeaddrinfo(found);
    return rc;
}

static int watch_sockets(http_t *http, uv_loop_t *loop, struct error *err) {
    int fd = MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    if (uv_poll_init(loop, &http->poll, fd) < 0)
        return error_set(err, -EIO, "metrics: cannot watch the socket");
    http->poll.data = http;
    uv_poll_start(&http->poll, UV_READABLE, on_poll);
    return 0;
}

int http_open(http_t **out, uv_loop_t *loop, const char *address, const struct service *service,
              struct error *err) {
    http_t *http = calloc(1, sizeof *http);
    if (!http) return error_memory(err);
    http->service = service;
    int rc = start_listening(http, address, err);
    if (!rc) rc = watch_sockets(http, loop, err);
    if (rc < 0) {
        if (http->daemon) MHD_stop_daemon(http->daemon);
        free(http);
        return rc;
    }
    *out = http;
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
