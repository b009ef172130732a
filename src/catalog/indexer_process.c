#include "catalog/indexer_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/report.h"
#include "catalog/indexer.h"
#include "wire/message.h"

enum { READ_SIZE = 4096 };

struct indexer_process {
    struct indexer_process_calls calls; /* zeros if the child never started */
    const char *cache_dir;
    pid_t child;             /* 0 once it has ended */
    uv_signal_t child_ended; /* any child, that is */
    uv_pipe_t output;
    size_t open_handles;
    struct array unread; /* of the child's output */
    struct indexer_result result;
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
    store_close(&process->result.store);
    array_free(&process->unread);
    free(process);
}

/* A writer that has come since is waiting for the indexer's lease to end. */
static void open_index(struct indexer_process *process, const char *name) {
    struct indexer_result *result = &process->result;
    char path[PATH_MAX];
    if (path_resolve(path, process->cache_dir, name, &result->error) < 0) return;
    if (store_open(&result->store, path, &result->error) < 0)
        error_prefix(&result->error, "%s: ", path);
    else if (!store_take_lease(result->store))
        store_mark_damaged(result->store);
}

static void take_message(struct indexer_process *process, const json_t *message) {
    const struct indexer_process_calls *calls = &process->calls;
    struct indexer_result *result = &process->result;
    const json_t *damaged = json_object_get(message, "damaged");
    if (*wire_text(message, "progress")) {
        calls->progress(calls->context, wire_text(message, "progress"));
    } else if (*wire_text(message, "warning")) {
        log_write(LOG_WARNING, "%s", wire_text(message, "warning"));
    } else if (json_object_get(message, "remarks")) {
        report_log(wire_text(message, "dataset"), json_object_get(message, "remarks"), false);
    } else if (json_object_get(message, "waits")) {
        calls->waits(calls->context);
    } else if (damaged) {
        struct file_id file = {.device = (dev_t)json_integer_value(json_array_get(damaged, 0)),
                               .inode = (ino_t)json_integer_value(json_array_get(damaged, 1))};
        calls->damaged(calls->context, file);
    } else if (*wire_text(message, "error")) {
        error_format(&result->error, -EIO, "%s", wire_text(message, "error"));
    } else {
        if (*wire_text(message, "index")) open_index(process, wire_text(message, "index"));
        result->postponed = json_is_true(json_object_get(message, "postponed"));
        result->cached = json_is_true(json_object_get(message, "cached"));
        result->kept = json_is_true(json_object_get(message, "kept"));
        result->unverified = json_is_true(json_object_get(message, "unverified"));
        result->built_shard = json_is_true(json_object_get(message, "shard"));
        if (*wire_text(message, "stale"))
            error_format(&result->stale, -EHOSTUNREACH,
                         "the last index is served, and may be out of date: %s",
                         wire_text(message, "stale"));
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
    if (process->answered) uv_close((uv_handle_t *)stream, on_closed); /* which lets it exit */
}

static void on_child_ended(uv_signal_t *handle, int signal_number) {
    (void)signal_number;
    struct indexer_process *process = handle->data;
    int status = 0;
    if (waitpid(process->child, &status, WNOHANG) == 0) return;
    process->child = 0;
    process->child_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    uv_close((uv_handle_t *)handle, on_closed);
}

/* uv_spawn would fork, and the loop would stand still while the page tables of all rings are
 * copied. Returns 0, or a positive errno. */
static int spawn(pid_t *child, const char *folder, const char *cache_dir, int input, int output) {
    char *args[] = {"feederd", INDEXER_FLAG, (char *)cache_dir, (char *)folder, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (!failure) failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure) failure = posix_spawn(child, "/proc/self/exe", &actions, NULL, args, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* Takes ownership of process, which on_closed frees even if this fails. */
static int start_child(struct indexer_process *process, uv_loop_t *loop, const char *folder,
                       const char *cache_dir, int task_fd, struct error *err) {
    uv_pipe_init(loop, &process->output, 0);
    uv_signal_init(loop, &process->child_ended);
    process->output.data = process;
    process->child_ended.data = process;
    process->open_handles = 2;
    uv_signal_start(&process->child_ended, on_child_ended, SIGCHLD);

    int ends[2];
    int failure = pipe2(ends, O_CLOEXEC) < 0 ? errno : 0;
    if (!failure) {
        uv_pipe_open(&process->output, ends[0]);
        failure = spawn(&process->child, folder, cache_dir, task_fd, ends[1]);
        close(ends[1]);
    }
    if (failure) {
        uv_close((uv_handle_t *)&process->child_ended, on_closed);
        uv_close((uv_handle_t *)&process->output, on_closed);
        return error_set(err, -EIO, "cannot start the indexing process: %s", strerror(failure));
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
                          const char *cache_dir, const json_t *task,
                          struct indexer_process_calls calls, struct error *err) {
    *out = NULL;
    int task_fd = write_task(task);
    if (task_fd < 0) return error_system(err, "cannot hand the keys to the indexing process");

    indexer_process_t *process = calloc(1, sizeof *process);
    int rc =
        process ? start_child(process, loop, folder, cache_dir, task_fd, err) : error_memory(err);
    close(task_fd);
    if (rc < 0) return rc;
    process->calls = calls;
    process->cache_dir = cache_dir;
    *out = process;
    return 0;
}

void indexer_process_signal(const indexer_process_t *process, int signal_number) {
    if (process->child) kill(process->child, signal_number);
}
