/* Drives libfeeder for the tests. drive_client.py does the same for the Python client, and
 * describes the commands. Each line of standard input is one command, and gets one line of JSON in
 * answer. */
#include <errno.h>
#include <jansson.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "feeder.h"

enum { STREAM_LIMIT = 64, OPTION_LIMIT = 32, THREAD_COUNT = 4 };

static feeder_stream_t *streams[STREAM_LIMIT];
static size_t stream_count;

/* Returns the result, or NULL after filling error. */
typedef json_t *command_fn(const json_t *command, struct feeder_error *error);

static void serve_commands(void);

static const char *text_in(const json_t *command, const char *name) {
    return json_string_value(json_object_get(command, name));
}

static json_int_t number_in(const json_t *command, const char *name) {
    return json_integer_value(json_object_get(command, name));
}

static feeder_stream_t **stream_in(const json_t *command) {
    return &streams[number_in(command, "stream")];
}

/* The command's options as libfeeder takes them. The command owns the texts. */
struct option_list {
    const char *texts[OPTION_LIMIT + 1];
};

static struct option_list options_in(const json_t *command) {
    struct option_list list = {0};
    const json_t *given = json_object_get(command, "option_texts");
    for (size_t i = 0; i < json_array_size(given) && i < OPTION_LIMIT; i++)
        list.texts[i] = json_string_value(json_array_get(given, i));
    return list;
}

static json_t *parse_and_free(char *text) {
    json_t *value = json_loads(text, 0, NULL);
    free(text);
    return value;
}

static json_t *open_stream(const json_t *command, struct feeder_error *error) {
    struct option_list options = options_in(command);
    if (stream_count == STREAM_LIMIT) abort();
    if (feeder_open(&streams[stream_count], text_in(command, "dataset"), options.texts, error) < 0)
        return NULL;
    stream_count++;
    return json_integer((json_int_t)stream_count - 1);
}

static json_t *close_stream(const json_t *command, struct feeder_error *error) {
    (void)error;
    feeder_close(stream_in(command));
    return json_null();
}

static json_t *hex_of(const unsigned char *bytes, size_t size) {
    static const char digits[] = "0123456789abcdef";
    char *hex = malloc(2 * size + 1);
    if (!hex) abort();
    for (size_t i = 0; i < size; i++) {
        hex[2 * i] = digits[bytes[i] >> 4];
        hex[2 * i + 1] = digits[bytes[i] & 15];
    }
    json_t *text = json_stringn(hex, 2 * size);
    free(hex);
    return text;
}

static json_t *describe_column(const feeder_batch_t *batch, const char *name) {
    static const char *const dtypes[] = {[FEEDER_BOOL] = "bool",
                                         [FEEDER_INT32] = "int32",
                                         [FEEDER_INT64] = "int64",
                                         [FEEDER_FLOAT32] = "float32",
                                         [FEEDER_FLOAT64] = "float64"};
    const struct feeder_column *column = feeder_batch_column(batch, name);
    size_t sizes[3] = {1, 1, 1};
    size_t dimensions = feeder_batch_shape(batch, name, sizes, 3);
    if (column->dimensions != (dimensions == 1 ? 1 : 2)) abort();
    if (column->shape[0] != sizes[0] || column->shape[1] != sizes[1] * sizes[2]) abort();
    json_t *shape = json_array();
    for (size_t axis = 0; axis < dimensions; axis++)
        json_array_append_new(shape, json_integer((json_int_t)sizes[axis]));
    bool aligned = (uintptr_t)column->data % 64 == 0;
    return json_pack("[s, s, o, o]", column->name, dtypes[column->dtype], shape,
                     aligned ? hex_of(column->data, column->size) : json_null());
}

static json_t *describe_batch(const feeder_batch_t *batch) {
    json_t *columns = json_array();
    for (size_t i = 0; feeder_batch_column_at(batch, i); i++) {
        const char *name = feeder_batch_column_at(batch, i)->name;
        json_array_append_new(columns, describe_column(batch, name));
    }
    json_t *described = json_pack("{s:o}", "columns", columns);
    for (size_t i = 0; feeder_batch_attribute_name(batch, i); i++) {
        const char *name = feeder_batch_attribute_name(batch, i);
        struct feeder_attribute value;
        feeder_batch_attribute(batch, name, &value);
        json_object_set_new(described, name,
                            value.text ? json_string(value.text) : json_integer(value.number));
    }
    return described;
}

static json_t *next_batch(const json_t *command, struct feeder_error *error) {
    feeder_batch_t *batch;
    int rc = -EINTR;
    while (rc == -EINTR) rc = feeder_next(*stream_in(command), &batch, error);
    if (rc < 0) return NULL;
    json_t *described = describe_batch(batch);
    feeder_batch_release(&batch);
    return described;
}

static json_t *get_state(const json_t *command, struct feeder_error *error) {
    char *text;
    return feeder_state(*stream_in(command), &text, error) < 0 ? NULL : parse_and_free(text);
}

static json_t *load_state(const json_t *command, struct feeder_error *error) {
    int rc = feeder_load_state(*stream_in(command), text_in(command, "json"), error);
    return rc < 0 ? NULL : json_null();
}

static json_t *set_epoch(const json_t *command, struct feeder_error *error) {
    int rc = feeder_set_epoch(*stream_in(command), (uint64_t)number_in(command, "epoch"), error);
    return rc < 0 ? NULL : json_null();
}

static json_t *set_weights(const json_t *command, struct feeder_error *error) {
    char *text;
    if (feeder_set_weights(*stream_in(command), text_in(command, "weights"), error) < 0)
        return NULL;
    return feeder_stream_info(*stream_in(command), &text, error) < 0 ? NULL : parse_and_free(text);
}

static json_t *get_transport(const json_t *command, struct feeder_error *error) {
    (void)error;
    return json_string(feeder_transport(*stream_in(command)));
}

static json_t *get_sizes(const json_t *command, struct feeder_error *error) {
    (void)error;
    const feeder_stream_t *stream = *stream_in(command);
    return json_pack("{s:I, s:I, s:I, s:I}", "steps", (json_int_t)feeder_steps(stream), "samples",
                     (json_int_t)feeder_num_samples(stream), "epoch",
                     (json_int_t)feeder_epoch(stream), "info_number",
                     (json_int_t)feeder_info_number(stream, text_in(command, "name")));
}

static json_t *get_info(const json_t *command, struct feeder_error *error) {
    struct option_list options = options_in(command);
    char *text;
    int rc = feeder_info(text_in(command, "dataset"), options.texts, &text, error);
    return rc < 0 ? NULL : parse_and_free(text);
}

static json_t *get_lookup(const json_t *command, struct feeder_error *error) {
    struct option_list options = options_in(command);
    char *text;
    int rc = feeder_lookup(text_in(command, "dataset"), text_in(command, "name"), options.texts,
                           &text, error);
    return rc < 0 ? NULL : parse_and_free(text);
}

static json_t *get_status(const json_t *command, struct feeder_error *error) {
    struct option_list options = options_in(command);
    char *text;
    return feeder_status(options.texts, &text, error) < 0 ? NULL : parse_and_free(text);
}

/* A thread's function. Returns a list with the first state of each stream that it could open. */
static void *open_and_close_repeatedly(void *command) {
    struct option_list options = options_in(command);
    json_t *states = json_array();
    for (json_int_t i = 0; i < number_in(command, "count"); i++) {
        feeder_stream_t *stream;
        char *text;
        if (feeder_open(&stream, text_in(command, "dataset"), options.texts, NULL) == 0 &&
            feeder_state(stream, &text, NULL) == 0)
            json_array_append_new(states, parse_and_free(text));
        feeder_close(&stream);
    }
    return states;
}

static json_t *open_in_threads(const json_t *command, struct feeder_error *error) {
    (void)error;
    pthread_t threads[THREAD_COUNT];
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        if (pthread_create(&threads[i], NULL, open_and_close_repeatedly, (void *)command)) abort();
    }
    json_t *all = json_array();
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        void *states;
        pthread_join(threads[i], &states);
        json_array_extend(all, states);
        json_decref(states);
    }
    return all;
}

static json_t *open_and_read(const json_t *command, struct feeder_error *error) {
    struct option_list options = options_in(command);
    for (json_int_t i = 0; i < number_in(command, "count"); i++) {
        feeder_stream_t *stream;
        feeder_batch_t *batch = NULL;
        int rc = feeder_open(&stream, text_in(command, "dataset"), options.texts, error);
        if (rc == 0) rc = feeder_next(stream, &batch, error);
        feeder_batch_release(&batch);
        feeder_close(&stream);
        if (rc < 0) return NULL;
    }
    return json_integer(getpid());
}

static json_t *set_variable(const json_t *command, struct feeder_error *error) {
    (void)error;
    setenv(text_in(command, "name"), text_in(command, "value"), true);
    return json_null();
}

static void on_alarm(int number) {
    (void)number;
}

static json_t *start_ticking(const json_t *command, struct feeder_error *error) {
    (void)error;
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};
    struct timeval period = {.tv_usec = number_in(command, "microseconds")};
    struct itimerval timer = {.it_interval = period, .it_value = period};
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &timer, NULL);
    return json_null();
}

/* Takes over the answer. */
static void print_answer(json_t *answer) {
    json_dumpf(answer, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    fflush(stdout);
    json_decref(answer);
}

static json_t *fork_child(const json_t *command, struct feeder_error *error) {
    (void)command;
    (void)error;
    pid_t child = fork();
    if (child < 0) abort();
    if (child == 0) {
        print_answer(json_pack("{s:n}", "result"));
        serve_commands();
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    return json_integer(status);
}

static const struct {
    const char *name;
    command_fn *run;
} commands[] = {
    {"open", open_stream},        {"close", close_stream},
    {"next", next_batch},         {"state", get_state},
    {"load_state", load_state},   {"set_epoch", set_epoch},
    {"sizes", get_sizes},         {"info", get_info},
    {"lookup", get_lookup},       {"status", get_status},
    {"setenv", set_variable},     {"tick", start_ticking},
    {"fork", fork_child},         {"open_in_threads", open_in_threads},
    {"transport", get_transport}, {"open_and_read", open_and_read},
    {"set_weights", set_weights},
};

static json_t *run_command(const json_t *command) {
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(commands[i].name, text_in(command, "call")) != 0) continue;
        struct feeder_error error = {0};
        json_t *result = commands[i].run(command, &error);
        if (result) return json_pack("{s:o}", "result", result);
        return json_pack("{s:i, s:s}", "code", error.code, "error", error.message);
    }
    abort();
}

/* Runs until the line "exit" or the end of the input, and then closes all streams. */
static void serve_commands(void) {
    char line[8192];
    while (fgets(line, sizeof line, stdin) && strcmp(line, "exit\n") != 0) {
        json_t *command = json_loads(line, 0, NULL);
        print_answer(run_command(command));
        json_decref(command);
    }
    for (size_t i = 0; i < stream_count; i++) feeder_close(&streams[i]);
}

int main(void) {
    serve_commands();
    return 0;
}
