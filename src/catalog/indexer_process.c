#include "catalog/indexer_process.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "catalog/indexer.h"
#include "wire/message.h"

enum { READ_SIZE = 4096 };

struct loader {
    struct loader_calls calls; /* zeros if the child never started */
    uv_process_t child;
    uv_pipe_t output;
    size_t open_handles;
    struct array unread; /* of the child's output */
    struct loader_result result;
    bool answered;
    int child_signal;
};

static void explain_silence(struct loader *loader, struct error *err) {
    if (loader->child_signal == SIGKILL)
        error_format(
            err, -EIO,
            "indexing was killed, most likely for lack of memory; free some, or filter the data");
    else
        error_format(err, -EIO, "indexing ended without a result (%s); see the daemon's log",
                     loader->child_signal ? strsignal(loader->child_signal) : "it exited");
}

/* The child's exit and the end of its output come in either order. */
static void on_closed(uv_handle_t *handle) {
    struct loader *loader = handle->data;
    if (--loader->open_handles) return;
    if (!loader->answered && !loader->result.error.code)
        explain_silence(loader, &loader->result.error);
    if (loader->calls.done) loader->calls.done(loader->calls.context, &loader->result);
    array_free(&loader->unread);
    free(loader);
}

static void take_message(struct loader *loader, const json_t *message) {
    struct loader_result *result = &loader->result;
    if (*wire_text(message, "progress")) {
        loader->calls.progress(loader->calls.context, wire_text(message, "progress"));
    } else if (*wire_text(message, "warning")) {
        log_write(LOG_WARNING, "%s", wire_text(message, "warning"));
    } else if (*wire_text(message, "error")) {
        error_format(&result->error, -EIO, "%s", wire_text(message, "error"));
    } else {
        snprintf(result->index, sizeof result->index, "%s", wire_text(message, "index"));
        result->cached = json_is_true(json_object_get(message, "cached"));
        loader->answered = true;
    }
}

static void on_room(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    struct loader *loader = handle->data;
    struct array *unread = &loader->unread;
    bool room = array_reserve(unread, unread->size + READ_SIZE, &loader->result.error) == 0;
    *buffer =
        room ? uv_buf_init((char *)unread->data + unread->size, READ_SIZE) : uv_buf_init(NULL, 0);
}

static void on_output(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    (void)buffer;
    struct loader *loader = stream->data;
    struct array *unread = &loader->unread;
    if (size < 0) {
        uv_close((uv_handle_t *)stream, on_closed);
        return;
    }
    unread->size += (size_t)size;
    for (char *line = unread->data, *end; (end = memchr(line, '\n', unread->size));) {
        json_t *message = json_loadb(line, (size_t)(end - line), 0, NULL);
        if (message) take_message(loader, message);
        json_decref(message);
        unread->size -= (size_t)(end + 1 - line);
        memmove(line, end + 1, unread->size);
    }
}

static void on_child_exit(uv_process_t *child, int64_t status, int signal_number) {
    (void)status;
    ((struct loader *)child->data)->child_signal = signal_number;
    uv_close((uv_handle_t *)child, on_closed);
}

/* A new program image, since a fork of a process with threads could inherit a held lock. */
static int spawn(struct loader *loader, uv_loop_t *loop, const char *folder, const char *cache_dir,
                 int task_fd, struct error *err) {
    char *args[] = {"feederd", INDEXER_FLAG, (char *)cache_dir, NULL};
    uv_stdio_container_t stdio[] = {
        {UV_INHERIT_FD, .data.fd = task_fd},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&loader->output},
        {UV_INHERIT_FD, .data.fd = STDERR_FILENO}};
    uv_process_options_t options = {
        on_child_exit, "/proc/self/exe", args, .cwd = folder, .stdio_count = COUNT_OF(stdio),
        .stdio = stdio};
    uv_pipe_init(loop, &loader->output, 0);
    loader->child.data = loader->output.data = loader;
    loader->open_handles = 2;
    int rc = uv_spawn(loop, &loader->child, &options);
    if (rc < 0) {
        uv_close((uv_handle_t *)&loader->child, on_closed);
        uv_close((uv_handle_t *)&loader->output, on_closed);
        return error_set(err, -EIO, "cannot start the indexing process: %s", uv_strerror(rc));
    }
    uv_read_start((uv_stream_t *)&loader->output, on_room, on_output);
    return 0;
}

int loader_start(loader_t **out, uv_loop_t *loop, const char *folder, const char *cache_dir,
                 json_t *task, struct loader_calls calls, struct error *err) {
    int fd = memfd_create("task", MFD_CLOEXEC), rc = 0;
    loader_t *loader = NULL;
    if (fd < 0 || json_dumpfd(task, fd, JSON_COMPACT) < 0 || lseek(fd, 0, SEEK_SET) < 0 ||
        !(loader = calloc(1, sizeof *loader)))
        rc = error_system(err, "cannot hand the keys to the indexing process");
    else if (!(rc = spawn(loader, loop, folder, cache_dir, fd, err)))
        loader->calls = calls;
    if (fd >= 0) close(fd);
    json_decref(task);
    *out = rc < 0 ? NULL : loader;
    return rc;
}

void loader_signal(loader_t *loader, int signal_number) {
    if (loader && !uv_is_closing((uv_handle_t *)&loader->child))
        uv_process_kill(&loader->child, signal_number);
}
