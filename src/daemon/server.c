#include "daemon/server.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/announce.h"
#include "daemon/requests.h"

enum { TICK_MS = 100, CHILD_GRACE_MS = 1000 };

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct server {
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(handled_signals)];
    uv_timer_t timer;
    struct mailbox mailbox;
    struct catalog catalog;
    struct streams streams;
    struct service service;
    pid_t parent, parent_at_start;
    bool stopping;
};

static void on_grace_over(uv_timer_t *timer) {
    catalog_stop(&((struct server *)timer->data)->catalog, SIGKILL);
}

/* The order matters: workers and ZeroMQ hand their slots back through the mailbox. */
static void stop(struct server *server) {
    if (server->stopping) return;
    server->stopping = true;
    catalog_stop(&server->catalog, SIGTERM);
    streams_close(&server->streams);
    pool_destroy(&server->streams.pool);
    router_close(&server->streams.router);
    if (server->streams.mailbox) mailbox_close(&server->mailbox);
    uv_timer_start(&server->timer, on_grace_over, CHILD_GRACE_MS, 0);
    uv_unref((uv_handle_t *)&server->timer);
}

static void on_signal(uv_signal_t *handle, int number) {
    if (number == SIGHUP) {
        log_write(LOG_WARNING,
                  "SIGHUP is ignored; restart the daemon to read the config and the data again");
        return;
    }
    log_write(LOG_INFO, "stopping");
    stop(handle->data);
}

static void on_tick(uv_timer_t *timer) {
    struct server *server = timer->data;
    streams_tick(&server->streams);
    /* A parent that has died but is not yet reaped still answers kill, so check both ways. */
    if (server->parent &&
        (getppid() != server->parent_at_start || (kill(server->parent, 0) < 0 && errno == ESRCH)))
        stop(server);
}

static int start_loop(struct server *server, struct error *err) {
    int rc = uv_loop_init(&server->loop);
    if (rc < 0) return error_set(err, -EIO, "cannot start the event loop: %s", uv_strerror(rc));
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        uv_signal_init(&server->loop, &server->signals[i]);
        server->signals[i].data = server;
        uv_signal_start(&server->signals[i], on_signal, handled_signals[i]);
        uv_unref((uv_handle_t *)&server->signals[i]);
    }
    uv_timer_init(&server->loop, &server->timer);
    server->timer.data = server;
    return 0;
}

static void end_loop(struct server *server) {
    stop(server);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&server->timer, NULL);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        uv_close((uv_handle_t *)&server->signals[i], NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
    catalog_free(&server->catalog);
}

/* Each stream is a connection, and the usual soft limit is below max_streams. */
static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static int start_serving(struct server *server, const struct config *config, struct error *err) {
    struct streams *streams = &server->streams;
    streams->keys = &config->server;
    streams->budget.limit = (size_t)config->server.ring_memory;
    server->service = (struct service){&server->catalog, streams, clock_seconds()};
    raise_descriptor_limit();
    if (mailbox_init(&server->mailbox, &server->loop) < 0)
        return error_set(err, -EIO, "cannot start the event loop");
    streams->mailbox = &server->mailbox;
    TRY(router_open(&streams->router, &server->loop, config, requests_handle, &server->service,
                    err));
    TRY(pool_new(&streams->pool, (size_t)config->server.threads, err));
    uv_timer_start(&server->timer, on_tick, TICK_MS, TICK_MS);
    return catalog_start(&server->catalog, &server->loop, config, announce_to_log, err);
}

int server_run(const struct config *config, pid_t parent, struct error *err) {
    struct server server = {.parent = parent, .parent_at_start = getppid()};
    TRY(start_loop(&server, err));
    int rc = start_serving(&server, config, err);
    if (!rc) uv_run(&server.loop, UV_RUN_DEFAULT);
    end_loop(&server);
    return rc;
}

int server_index(const struct config *config, struct error *err) {
    struct server server = {0};
    TRY(start_loop(&server, err));
    int rc = catalog_start(&server.catalog, &server.loop, config, announce_to_output, err);
    uv_run(&server.loop, UV_RUN_DEFAULT);
    size_t unready = 0;
    for (size_t i = 0; i < server.catalog.count; i++)
        unready += server.catalog.datasets[i].state != DATASET_READY;
    if (unready)
        rc = error_set(err, -EIO, "%zu of %zu datasets could not be indexed", unready,
                       server.catalog.count);
    end_loop(&server);
    return rc;
}
