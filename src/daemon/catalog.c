#include "daemon/catalog.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/indexer.h"
#include "wire/message.h"

enum { READ_SIZE = 4096 };

static int open_index(struct dataset *dataset, struct error *err) {
    if (err->code) return err->code;
    if (dataset->child_signal == SIGKILL)
        return error_set(
            err, -EIO,
            "indexing was killed, most likely for lack of memory; free some, or filter the data");
    if (!dataset->index_name[0])
        return error_set(err, -EIO, "indexing ended without a result (%s); see the daemon's log",
                         dataset->child_signal ? strsignal(dataset->child_signal) : "it exited");
    char path[PATH_MAX];
    TRY(path_resolve(path, dataset->catalog->config->cache_dir, dataset->index_name, err));
    int rc = store_open(&dataset->store, path, err);
    if (rc < 0) error_prefix(err, "%s: ", path);
    TRY(rc);
    dataset->info = json_object_get(store_meta(dataset->store), "info");
    return 0;
}

/* The child's exit and the end of its output come in either order. */
static void settle(struct dataset *dataset) {
    if (dataset->running || dataset->reading || dataset->catalog->stopping) return;
    dataset->state = open_index(dataset, &dataset->error) < 0 ? DATASET_FAILED : DATASET_READY;
    dataset->load_seconds = clock_seconds() - dataset->started_at;
    dataset->catalog->on_change(dataset);
}

static void take_message(struct dataset *dataset, const json_t *message) {
    if (*wire_text(message, "progress")) {
        snprintf(dataset->progress, sizeof dataset->progress, "%s", wire_text(message, "progress"));
        dataset->catalog->on_change(dataset);
    } else if (*wire_text(message, "warning")) {
        log_write(LOG_WARNING, "%s: %s", dataset->name, wire_text(message, "warning"));
    } else if (*wire_text(message, "error")) {
        error_set(&dataset->error, -EIO, "%s", wire_text(message, "error"));
    } else {
        snprintf(dataset->index_name, sizeof dataset->index_name, "%s",
                 wire_text(message, "index"));
        dataset->cached = json_is_true(json_object_get(message, "cached"));
    }
}

static void on_room(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    struct dataset *dataset = handle->data;
    struct array *unread = &dataset->unread;
    bool room = array_reserve(unread, unread->size + READ_SIZE, &dataset->error) == 0;
    *buffer =
        room ? uv_buf_init((char *)unread->data + unread->size, READ_SIZE) : uv_buf_init(NULL, 0);
}

static void on_output(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    (void)buffer;
    struct dataset *dataset = stream->data;
    struct array *unread = &dataset->unread;
    if (size < 0) {
        uv_close((uv_handle_t *)stream, NULL);
        dataset->reading = false;
        settle(dataset);
        return;
    }
    unread->size += (size_t)size;
    for (char *line = unread->data, *end; (end = memchr(line, '\n', unread->size));) {
        json_t *message = json_loadb(line, (size_t)(end - line), 0, NULL);
        if (message) take_message(dataset, message);
        json_decref(message);
        unread->size -= (size_t)(end + 1 - line);
        memmove(line, end + 1, unread->size);
    }
}

static void on_child_exit(uv_process_t *child, int64_t status, int signal_number) {
    (void)status;
    struct dataset *dataset = child->data;
    uv_close((uv_handle_t *)child, NULL);
    dataset->running = false;
    dataset->child_signal = signal_number;
    settle(dataset);
}

/* A new program image, since a fork of a process with threads could inherit a held lock. */
static int spawn(struct dataset *dataset, uv_loop_t *loop, int keys_fd, struct error *err) {
    const struct config *config = dataset->catalog->config;
    char threads[24];
    snprintf(threads, sizeof threads, "%d", (int)config->server.threads);
    char *args[] = {"feederd", INDEXER_FLAG, (char *)config->cache_dir, threads, NULL};
    uv_stdio_container_t stdio[] = {
        {UV_INHERIT_FD, .data.fd = keys_fd},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&dataset->output},
        {UV_INHERIT_FD, .data.fd = STDERR_FILENO}};
    uv_process_options_t options = {on_child_exit,
                                    "/proc/self/exe",
                                    args,
                                    .cwd = config->folder,
                                    .stdio_count = COUNT_OF(stdio),
                                    .stdio = stdio};
    uv_pipe_init(loop, &dataset->output, 0);
    dataset->child.data = dataset->output.data = dataset;
    int rc = uv_spawn(loop, &dataset->child, &options);
    if (rc < 0) {
        uv_close((uv_handle_t *)&dataset->child, NULL);
        uv_close((uv_handle_t *)&dataset->output, NULL);
        return error_set(err, -EIO, "cannot start the indexing process: %s", uv_strerror(rc));
    }
    dataset->running = dataset->reading = true;
    uv_read_start((uv_stream_t *)&dataset->output, on_room, on_output);
    return 0;
}

static void load(struct dataset *dataset, uv_loop_t *loop, const json_t *keys) {
    dataset->started_at = clock_seconds();
    int fd = memfd_create("keys", MFD_CLOEXEC);
    if (fd < 0 || json_dumpfd(keys, fd, JSON_COMPACT) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        error_system(&dataset->error, "cannot hand the keys to the indexing process");
    else
        spawn(dataset, loop, fd, &dataset->error);
    if (fd >= 0) close(fd);
    settle(dataset);
}

int catalog_start(struct catalog *catalog, uv_loop_t *loop, const struct config *config,
                  catalog_fn *on_change, struct error *err) {
    *catalog = (struct catalog){
        config, on_change, .datasets = array_zeroed(config->dataset_count, sizeof(struct dataset))};
    if (!catalog->datasets) return error_memory(err);
    for (; catalog->count < config->dataset_count; catalog->count++) {
        const struct config_dataset *entry = &config->datasets[catalog->count];
        struct dataset *dataset = &catalog->datasets[catalog->count];
        *dataset = (struct dataset){entry->name, entry->recipe.kind, .progress = "starting",
                                    .catalog = catalog};
        load(dataset, loop, entry->recipe.given);
    }
    return 0;
}

void catalog_stop(struct catalog *catalog, int signal_number) {
    catalog->stopping = true;
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->datasets[i].running)
            uv_process_kill(&catalog->datasets[i].child, signal_number);
}

void catalog_free(struct catalog *catalog) {
    for (size_t i = 0; i < catalog->count; i++) {
        store_close(&catalog->datasets[i].store);
        array_free(&catalog->datasets[i].unread);
    }
    free(catalog->datasets);
    *catalog = (struct catalog){0};
}

static int check_ready(const struct dataset *dataset, const char *fingerprint, struct error *err) {
    if (dataset->state == DATASET_LOADING)
        return error_set(err, -EAGAIN, "dataset '%s' is loading: %s", dataset->name,
                         dataset->progress);
    if (dataset->state == DATASET_FAILED)
        return error_set(err, -EIO, "dataset '%s' failed to load: %s", dataset->name,
                         dataset->error.message);
    const char *served = wire_text(dataset->info, "fingerprint");
    if (*fingerprint && strcmp(fingerprint, served) != 0)
        return error_set(err, -ESTALE,
                         "dataset '%s' has changed: its fingerprint is %s, not %s; serve the "
                         "earlier data again, or close this process's streams on it and start anew",
                         dataset->name, served, excerpt(span_of(fingerprint)).text);
    return 0;
}

int catalog_find(const struct catalog *catalog, const char *name, const char *fingerprint,
                 const struct dataset **dataset, struct error *err) {
    for (*dataset = catalog->datasets; *dataset < catalog->datasets + catalog->count; ++*dataset)
        if (strcmp((*dataset)->name, name) == 0) return check_ready(*dataset, fingerprint, err);
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < catalog->count; i++) nearest_offer(&nearest, catalog->datasets[i].name);
    return error_set(err, -ENOENT, "unknown dataset '%s'; the nearest is '%s'",
                     excerpt(span_of(name)).text, nearest.best);
}
