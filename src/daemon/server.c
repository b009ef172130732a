#include "daemon/server.h"

#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "catalog/load_log.h"
#include "daemon/reload.h"
#include "daemon/requests.h"
#include "monitor/health.h"
#include "monitor/http.h"
#include "monitor/notify.h"
#include "stream/fd_limit.h"
#include "stream/upkeep.h"

enum {
    TICK_MS = 100,
    CHILD_GRACE_MS = 1000,   /* from asking the indexer processes to stop until killing them */
    STOP_DEADLINE_MS = 1500, /* from a signal to stop until the daemon exits, whatever is left */
};

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP, STORE_LEASE_SIGNAL};

struct server {
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(handled_signals)];
    uv_timer_t timer; /* runs on_tick while serving, and on_grace_over while stopping */
    struct mailbox mailbox;
    struct catalog catalog;
    struct streams streams;
    struct service service;
    struct reload reload;
    struct notify notify;
    http_t *http;
    pid_t watched_pid;    /* the process given with --parent, or 0 */
    pid_t initial_parent; /* getppid at the start */
    bool stopping;
};

static void on_grace_over(uv_timer_t *timer) {
    struct server *server = timer->data;
    catalog_stop(&server->catalog, SIGKILL);
}

static void on_deadline(int signal_number) {
    (void)signal_number;
    _exit(EXIT_SUCCESS);
}

/* Makes the process exit after this time; 0 cancels that. A worker cannot be interrupted in a long
 * slice, but it holds nothing that must be cleaned up. */
static void set_exit_deadline(long ms) {
    struct itimerval timer = {.it_value = {.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000}};
    signal(SIGALRM, on_deadline);
    setitimer(ITIMER_REAL, &timer, NULL);
}

/* Stops serving. From here on, only the indexer processes keep the loop running. */
static void stop(struct server *server) {
    if (server->stopping) return;
    server->stopping = true;
    catalog_stop(&server->catalog, SIGTERM);
    streams_close(&server->streams);
    router_close(&server->streams.router);
    http_close(&server->http);
    if (server->streams.mailbox) uv_unref((uv_handle_t *)&server->mailbox.wake);
    uv_timer_start(&server->timer, on_grace_over, CHILD_GRACE_MS, 0);
    uv_unref((uv_handle_t *)&server->timer);
}

static void on_signal(uv_signal_t *handle, int signal_number) {
    struct server *server = handle->data;
    bool serving = server->streams.router != NULL; /* not with --index, nor once stopping */
    if (signal_number == STORE_LEASE_SIGNAL) {
        open_versions_check_leases(&server->catalog.shared.versions);
        return;
    }
    if (signal_number == SIGHUP) {
        if (!serving) return;
        health_note_start(&server->service);
        notify_reloading(&server->notify);
        reload_run(&server->reload, &server->service);
        return;
    }

    if (server->stopping) return;
    log_write(LOG_INFO, "stopping");
    if (serving) {
        notify_stopping();
        set_exit_deadline(STOP_DEADLINE_MS);
    }
    stop(server);
}

static bool watched_process_has_ended(const struct server *server) {
    if (!server->watched_pid) return false;
    /* kill still finds a process that has died and is not yet reaped. If that was our own parent,
     * we have been given another. */
    if (getppid() != server->initial_parent) return true;
    return kill(server->watched_pid, 0) < 0 && errno == ESRCH;
}

static void on_tick(uv_timer_t *timer) {
    struct server *server = timer->data;
    router_tick(server->streams.router);
    upkeep_tick(&server->streams);
    catalog_tick(&server->catalog, server->streams.pool);
    health_note_start(&server->service);
    http_tick(server->http);
    notify_tick(&server->notify, &server->service);
    if (watched_process_has_ended(server)) kill(getpid(), SIGTERM);
}

static void handle_signals(struct server *server) {
#ifdef __SANITIZE_THREAD__
    usleep(1); /* GCC 12's sanitizer can lose a signal that comes in a thread's first wait */
#endif
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes applies to shared memory too */
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        uv_signal_t *handle = &server->signals[i];
        uv_signal_init(&server->loop, handle);
        handle->data = server;
        uv_signal_start(handle, on_signal, handled_signals[i]);
        uv_unref((uv_handle_t *)handle);
    }
}

/* Sets up what serving and --index both need. After success, call end_loop. */
static int start_loop(struct server *server, const struct config *config,
                      void (*on_change)(const struct dataset *dataset), struct error *err) {
    int rc = uv_loop_init(&server->loop);
    if (rc < 0) return error_set(err, -EIO, "cannot start the event loop: %s", uv_strerror(rc));
    reload_init(&server->reload, config);
    catalog_init(&server->catalog, &server->loop, config, &server->reload.settings, on_change);
    handle_signals(server);
    uv_timer_init(&server->loop, &server->timer);
    server->timer.data = server;
    return 0;
}

/* The mailbox is closed after the router and the pool, since ZeroMQ and the workers hand their
 * slots back through it. */
static void end_loop(struct server *server) {
    stop(server);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    pool_destroy(&server->streams.disk_pool);
    pool_destroy(&server->streams.pool);
    if (server->streams.mailbox) mailbox_close(&server->mailbox);

    catalog_free(&server->catalog);
    uv_close((uv_handle_t *)&server->timer, NULL);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        uv_close((uv_handle_t *)&server->signals[i], NULL);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);

    reload_free(&server->reload);
    set_exit_deadline(0);
}

static void on_names_changed(void *context) {
    const struct service *service = context;
    upkeep_review(service->streams);
}

static int start_serving(struct server *server, const struct config *config, struct error *err) {
    struct streams *streams = &server->streams;
    streams->settings = &server->reload.settings;
    streams->versions = &server->catalog.shared.versions;
    streams->budget.limit = (size_t)config->server.ring_memory;
    server->service = (struct service){
        .catalog = &server->catalog, .streams = streams, .started_at = clock_seconds()};

    fd_limit_raise();
    if (mailbox_init(&server->mailbox, &server->loop) < 0)
        return error_set(err, -EIO, "cannot start the event loop");
    streams->mailbox = &server->mailbox;
    struct router_calls calls = {
        .context = &server->service, .handle = requests_handle, .names_changed = on_names_changed};
    TRY(router_open(&streams->router, &server->loop, config, calls, err));
    if (config->server.metrics)
        TRY(http_open(&server->http, &server->loop, config->server.metrics, &server->service, err));
    TRY(pool_new(&streams->pool, (size_t)config->server.threads, err));

    uv_timer_start(&server->timer, on_tick, TICK_MS, TICK_MS);
    return catalog_load(&server->catalog, config, err);
}

int server_run(const struct config *config, pid_t parent, struct error *err) {
    struct server server = {.watched_pid = parent, .initial_parent = getppid()};
    TRY(start_loop(&server, config, load_log_write, err));
    int rc = start_serving(&server, config, err);
    if (!rc) uv_run(&server.loop, UV_RUN_DEFAULT);
    end_loop(&server);
    return rc;
}

static void on_indexing_tick(uv_timer_t *timer) {
    if (watched_process_has_ended(timer->data)) kill(getpid(), SIGTERM);
}

int server_index(const struct config *config, const json_t *flags, pid_t parent,
                 struct error *err) {
    struct server server = {.watched_pid = parent, .initial_parent = getppid()};
    TRY(start_loop(&server, config, load_log_print, err));
    uv_timer_start(&server.timer, on_indexing_tick, TICK_MS, TICK_MS);
    uv_unref((uv_handle_t *)&server.timer);
    server.catalog.shared.index_flags = flags;
    int rc = catalog_load(&server.catalog, config, err);
    uv_run(&server.loop, UV_RUN_DEFAULT);
    /* A machine that only publishes has no daemon to sweep its cache. */
    if (json_object_get(flags, "publish") && !server.stopping) catalog_tick(&server.catalog, NULL);
    struct catalog_counts counts = catalog_count(&server.catalog);
    if (counts.ready < counts.all)
        rc = error_set(err, -EIO, "%zu of %zu datasets could not be indexed",
                       counts.all - counts.ready, counts.all);
    end_loop(&server);
    return rc;
}
