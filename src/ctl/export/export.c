#include "ctl/export/export.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "ctl/export/format.h"

static const struct export_format *const formats[] = {&paddle_format, &encoder_format,
                                                      &jsonl_format};

static volatile sig_atomic_t interrupted;

static void on_signal(int number) {
    (void)number;
    interrupted = true;
}

/* Turns the signals that would end the process into failures, so that the unfinished files are
 * removed. A signal that is ignored, as SIGHUP is under nohup, stays ignored. */
static void catch_signals(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = on_signal};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction previous;
        if (sigaction(signals[i], NULL, &previous) == 0 && previous.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* a write past the limit on file size then fails with EFBIG */
}

static int find_format(const char *name, const struct export_format **format, struct error *err) {
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcmp(name, formats[i]->name) == 0) {
            *format = formats[i];
            return 0;
        }
        nearest_offer(&nearest, formats[i]->name);
    }
    return error_set(err, -EINVAL, "unknown format '%s'; the nearest is '%s'", name, nearest.best);
}

int export_check_format(const char *name, struct error *err) {
    const struct export_format *format;
    return find_format(name, &format, err);
}

static bool is_connection_option(const char *option) {
    static const char *const names[] = {
        "endpoint=", "timeout=", "fingerprint=", "server_key=", "secret_key_file="};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (command_same_option(option, names[i])) return true;
    return false;
}

/* Fills export->connection, and leaves a spare entry there for the fingerprint. */
static int collect_connection_options(struct export *export, struct error *err) {
    const char **given = export->call->options;
    export->connection = array_zeroed(export_count_options(given) + 2, sizeof *export->connection);
    if (!export->connection) return error_memory(err);
    size_t count = 0;
    for (size_t i = 0; given[i]; i++) {
        if (is_connection_option(given[i]))
            export->connection[count++] = given[i];
        else if (!export->format->takes_options)
            return error_set(err, -EINVAL, "the format %s takes no option '%s'",
                             export->format->name, given[i]);
    }
    return 0;
}

/* Fetches export->info, and pins all later requests to the version that it describes. */
static int fetch_info(struct export *export, struct error *err) {
    struct feeder_error failure;
    char *text;
    if (feeder_info(export->call->dataset, export->connection, &text, &failure) < 0)
        return command_failed(&failure, err);
    TRY(command_parse_reply(text, &export->info, err));
    if (json_object_get(export->info, "parts"))
        return error_set(err, -EINVAL, "a mixture cannot be exported; export each of its parts");
    snprintf(export->fingerprint_option, sizeof export->fingerprint_option, "fingerprint=%s",
             command_text_in(export->info, "fingerprint"));
    export->connection[export_count_options(export->connection)] = export->fingerprint_option;
    return 0;
}

static int check_kind(const struct export *export, struct error *err) {
    const struct export_format *format = export->format;
    const char *kind = command_text_in(export->info, "kind");
    if (strcmp(kind, format->kind) == 0) return 0;
    return error_set(err, -EINVAL, "the format %s is for %s, and dataset '%s' is of kind %s",
                     format->name, format->kind, export->call->dataset, kind);
}

static int write_files(struct export *export, struct error *err) {
    catch_signals();
    int rc = staging_init(&export->staging, export->call->out, export->format->mark, err);
    if (rc == 0) rc = export->format->write(export, err);
    /* A signal may have made a call fail, so it takes precedence over any other error. */
    if (interrupted) return error_set(err, -EINTR, "interrupted; nothing was exported");
    if (rc < 0) return rc;
    return staging_commit(&export->staging, err);
}

static int print_files(const struct export *export, struct error *err) {
    const struct staging *staging = &export->staging;
    if (export->call->json) {
        json_t *names = json_array();
        for (size_t i = 0; i < staging->count; i++)
            json_array_append_new(names, json_string(staging->names[i]));
        json_t *fingerprint = json_object_get(export->info, "fingerprint");
        json_t *result = json_pack("{so sO}", "files", names, "fingerprint", fingerprint);
        return command_print_json(result, err);
    }
    for (size_t i = 0; i < staging->count; i++) {
        text_print(stdout, span_of(export->call->out));
        printf("/%s\n", staging->names[i]);
    }
    return 0;
}

static int run_export(struct export *export, struct error *err) {
    TRY(find_format(export->call->format, &export->format, err));
    TRY(collect_connection_options(export, err));
    TRY(fetch_info(export, err));
    TRY(check_kind(export, err));
    TRY(write_files(export, err));
    return print_files(export, err);
}

int command_export(const struct invocation *call, struct error *err) {
    struct export export = {.call = call, .interrupted = &interrupted};
    int rc = run_export(&export, err);
    staging_free(&export.staging);
    json_decref(export.info);
    free(export.connection);
    return rc;
}
