#include "catalog/indexer_process.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "catalog/indexer.h"
#include "wire/message.h"

enum { READ_SIZE = 4096 };

struct indexer_process {
    struct indexer_process_calls calls; /* zeros if the child never started */
    uv_process_t child;
    uv_pipe_t output;
    size_t open_handles;
    struct array unread; /* of the child's output */
    struct indexer_process_result result;
    bool answered;
    int child_signal;
};

static void explain_silence(struct indexer_process *process, struct error *err) {
    if (process->child_signal == SIGKILL)
        error_format(
            err, -EIO,
            "indexing was killed, most likely for lack of memory; free some, or filter the data");
    else
        error_format(err, -EIO, "indexing ended without a result (%s); see the daemon's log",
                     process->child_signal ? strsignal(process->child_signal) : "it exited");
}

/* The child's exit and the end of its output come in either order. */
static void on_closed(uv_handle_t *handle) {
    struct indexer_process *process = handle->data;
    if (--process->open_handles) return;
    if (!process->answered && !process->result.error.code)
        explain_silence(process, &process->result.error);
    if (process->calls.done) process->calls.done(process->calls.context, &process->result);
    array_free(&process->unread);
    free(process);
}

static void take_message(struct indexer_process *process, const json_t *message) {
    struct indexer_process_result *result = &process->result;
    if (*wire_text(message, "progress")) {
        process->calls.progress(process->calls.context, wire_text(message, "progress"));
    } else if (*wire_text(message, "warning")) {
        log_write(LOG_WARNING, "%s", wire_text(message, "warning"));
    } else if (*wire_text(message, "error")) {
        error_format(&result->error, -EIO, "%s", wire_text(message, "error"));
    } else {
        snprintf(result->index, sizeof result->index, "%s", wire_text(message, "index"));
        result->cached = json_is_true(json_object_get(message, "cached"));
        process->answered = true;
    }
}

static void on_room(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    struct indexer_process *process = handle->data;
    struct array *unread = &process->unread;
    bool room = array_reserve(unread, unread->size + READ_SIZE, &process->result.error) == 0;
    *buffer =
        room ? uv_buf_init((char *)unread->data + unread->size, READ_SIZE) : uv_buf_init(NULL, 0);
}

static void on_output(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    (void)buffer;
    struct indexer_process *process = stream->data;
    struct array *unread = &process->unread;
    if (size < 0) {
        uv_close((uv_handle_t *)stream, on_closed);
        return;
    }
    unread->size += (size_t)size;
    char *line = unread->data;
    for (;;) {
        char *end = memchr(line, '\n', unread->size);
        if (!end) break;
        json_t *message = json_loadb(line, (size_t)(end - line), 0, NULL);
        if (message) take_message(process, message);
        json_decref(message);
        unread->size -= (size_t)(end + 1 - line);
        memmove(line, end + 1, unread->size);
    }
}

static void on_child_exit(uv_process_t *child, int64_t status, int signal_number) {
    (void)status;
    ((struct indexer_process *)child->data)->child_signal = signal_number;
    uv_close((uv_handle_t *)child, on_closed);
}

/* A new program image, since a fork of a process with threads could inherit a held lock. */
static int spawn(struct indexer_process *process, uv_loop_t *loop, const char *folder,
                 const char *cache_dir, int task_fd, struct error *err) {
    char *args[] = {"feederd", INDEXER_FLAG, (char *)cache_dir, NULL};
    uv_stdio_container_t stdio[] = {
        {UV_INHERIT_FD, .data.fd = task_fd},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&process->output},
        {UV_INHERIT_FD, .data.fd = STDERR_FILENO}};
    uv_process_options_t options = {
        .exit_cb = on_child_exit,
        .file = "/proc/self/exe",
        .args = args,
        .cwd = folder,
        .stdio_count = COUNT_OF(stdio),
        .stdio = stdio,
    };
    uv_pipe_init(loop, &process->output, 0);
    process->child.data = process;
    process->output.data = process;
    process->open_handles = 2;
    int rc = uv_spawn(loop, &process->child, &options);
    if (rc < 0) {
        uv_close((uv_handle_t *)&process->child, on_closed);
        uv_close((uv_handle_t *)&process->output, on_closed);
        return error_set(err, -EIO, "cannot start the indexing process: %s", uv_strerror(rc));
    }
    uv_read_start((uv_stream_t *)&process->output, on_room, on_output);
    return 0;
}

/* Returns a file that holds the task, ready to be read, or -1. Unlike a pipe, it never fills up. */
static int write_task(const json_t *task) {
    int fd = memfd_create("task", MFD_CLOEXEC);
    if (fd < 0) return -1;
    if (json_dumpfd(task, fd, JSON_COMPACT) == 0 && lseek(fd, 0, SEEK_SET) == 0) return fd;
    close(fd);
    return -1;
}

int indexer_process_start(indexer_process_t **out, uv_loop_t *loop, const char *folder,
                          const char *cache_dir, json_t *task, struct indexer_process_calls calls,
                          struct error *err) {
    *out = NULL;
    int task_fd = write_task(task);
    json_decref(task);
    if (task_fd < 0) return error_system(err, "cannot hand the keys to the indexing process");

    indexer_process_t *process = calloc(1, sizeof *process);
    int rc = process ? spawn(process, loop, folder, cache_dir, task_fd, err) : error_memory(err);
    close(task_fd);
    if (rc < 0) return rc; /* a process that could not be spawned is freed by on_closed */
    process->calls = calls;
    *out = process;
    return 0;
}

void indexer_process_signal(indexer_process_t *process, int signal_number) {
    if (process && !uv_is_closing((uv_handle_t *)&process->child))
        uv_process_kill(&process->child, signal_number);
}
