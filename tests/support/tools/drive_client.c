/* Drives libfeeder by commands on standard input, answering each with one line of JSON.
 * usage: drive_client DATASET [option=value ...]
 * Commands: next, state, load JSON, epoch N, sizes, tick (a signal every 50 ms), and fork (a child
 * answers with the 100th batch from here, then we answer with its exit status). */
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/options.h"
#include "feeder.h"

static void answer(json_t *value) {
    json_dumpf(value, stdout, JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    putchar('\n');
    fflush(stdout);
    json_decref(value);
}

static json_t *failure(const struct feeder_error *error) {
    return json_pack("{siss}", "code", error->code, "error", error->message);
}

static json_t *next_batch(feeder_stream_t *stream) {
    static const char *const attributes[] = {"epoch", "step", "global_valid"};
    struct feeder_error error;
    feeder_batch_t *batch;
    int rc;
    while ((rc = feeder_next(stream, &batch, &error)) == -EINTR) continue;
    if (rc < 0) return failure(&error);
    json_t *out = json_object();
    const struct feeder_column *column;
    for (size_t i = 0; (column = feeder_batch_column_at(batch, i)); i++) {
        char *hex = calloc(2 * column->size + 1, 1);
        for (size_t at = 0; at < column->size; at++)
            snprintf(hex + 2 * at, 3, "%02x", ((unsigned char *)column->data)[at]);
        json_object_set_new(out, column->name,
                            (uintptr_t)column->data % 64 ? json_null() : json_string(hex));
        free(hex);
    }
    for (size_t i = 0; i < 3; i++) {
        struct feeder_attribute attribute;
        if (feeder_batch_attribute(batch, attributes[i], &attribute) == 0)
            json_object_set_new(out, attributes[i], json_integer(attribute.number));
    }
    feeder_batch_release(&batch);
    return out;
}

static json_t *next_in_child(feeder_stream_t **stream) {
    pid_t child = fork();
    if (!child) {
        json_t *batch = NULL;
        for (int i = 0; i < 100; i++) { /* enough to need the daemon */
            json_decref(batch);
            batch = next_batch(*stream);
        }
        answer(batch);
        feeder_close(stream);
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    return json_integer(status);
}

static void on_alarm(int number) {
    (void)number;
}

static void start_ticking(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
}

static json_t *obey(feeder_stream_t **handle, const char *line) {
    feeder_stream_t *stream = *handle;
    struct feeder_error error;
    char *text = NULL;
    int rc = 0;
    if (strcmp(line, "next\n") == 0) return next_batch(stream);
    if (strcmp(line, "fork\n") == 0) return next_in_child(handle);
    if (strcmp(line, "sizes\n") == 0)
        return json_pack("[IIII]", (json_int_t)feeder_steps(stream),
                         (json_int_t)feeder_num_samples(stream),
                         (json_int_t)feeder_info_number(stream, "num_items"),
                         (json_int_t)feeder_info_number(stream, "kind"));
    if (strcmp(line, "tick\n") == 0) start_ticking();
    if (strncmp(line, "load ", 5) == 0) rc = feeder_load_state(stream, line + 5, &error);
    if (strncmp(line, "epoch ", 6) == 0)
        rc = feeder_set_epoch(stream, strtoull(line + 6, NULL, 10), &error);
    if (rc < 0 || feeder_state(stream, &text, &error) < 0) return failure(&error);
    json_t *state = json_loads(text, 0, NULL);
    free(text);
    return state;
}

int main(int argc, char **argv) {
    (void)argc;
    struct feeder_error error;
    feeder_stream_t *stream;
    answer(feeder_open(&stream, argv[1], (const char *const *)argv + 2, &error) < 0
               ? failure(&error)
               : json_null());
    for (char line[4096]; stream && fgets(line, sizeof line, stdin);) answer(obey(&stream, line));
    feeder_close(&stream);
    return 0;
}
