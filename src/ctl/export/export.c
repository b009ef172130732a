#include "ctl/export/export.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

static const struct export_format *const formats[] = {&paddle_format, &encoder_format,
                                                      &jsonl_format};

static volatile sig_atomic_t interrupted;

static void on_signal(int number) {
    (void)number;
    interrupted = true;
}

/* So that the unfinished files can be removed. */
static void catch_signals(void) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction before;
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(endings[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
}

int export_find(const char *name, const struct export_format **format, struct error *err) {
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcmp(name, (*format = formats[i])->name) == 0) return 0;
        nearest_offer(&nearest, formats[i]->name);
    }
    return error_set(err, -EINVAL, "unknown format '%s'; the nearest is '%s'", name, nearest.best);
}

static size_t count_of(const char *const *options) {
    size_t count = 0;
    while (options[count]) count++;
    return count;
}

static bool same_name(const char *option, const char *other) {
    return strncmp(option, other, strcspn(other, "=") + 1) == 0;
}

static bool is_of_connection(const char *option) {
    return same_name(option, "endpoint=") || same_name(option, "timeout=") ||
           same_name(option, "fingerprint=") || same_name(option, "server_key=") ||
           same_name(option, "secret_key_file=");
}

/* Takes over the text of a library call. */
static int parse(char *text, json_t **value, struct error *err) {
    *value = json_loads(text, 0, NULL);
    free(text);
    return *value ? 0 : error_memory(err);
}

bool export_has_split(const struct export *export, const char *split) {
    return json_integer_value(json_object_get(json_object_get(export->info, "rows"), split));
}

int export_lookup(const struct export *export, const char *name, json_t **names,
                  struct error *err) {
    struct feeder_error failure;
    char *text;
    if (feeder_lookup(export->call->dataset, name, export->connection, &text, &failure) < 0)
        return command_failed(&failure, err);
    return parse(text, names, err);
}

int export_json(struct export *export, const char *name, json_t *value, struct error *err) {
    int rc = value ? staging_add(&export->staging, name, err) : error_memory(err);
    if (!rc) {
        json_dumpf(value, export->staging.open, JSON_INDENT(1) | JSON_ENSURE_ASCII);
        fputc('\n', export->staging.open);
    }
    json_decref(value);
    return rc;
}

static bool counts_for(const struct export *export, const char *option, const char *split) {
    if (strcmp(split, "infer") == 0 && same_name(option, "shape=")) return false; /* it has one */
    for (const char *const *name = export->format->for_all_splits; name && *name; name++)
        if (same_name(option, *name)) return true;
    return strcmp(split, "train") == 0;
}

static int open_split(const struct export *export, const char *split, const char *const *fixed,
                      feeder_stream_t **stream, struct error *err) {
    char split_option[32];
    snprintf(split_option, sizeof split_option, "split=%s", split);
    const char *const *given = export->call->options;
    const char *const defaults[] = {"batch_size=1024", "shuffle=false", NULL},
                      *const whole[] = {split_option, "shard=false",  "drop_last=false",
                                        "rank=0",     "world_size=1", NULL};
    const char *const *const lists[] = {defaults, given, export->connection, whole, fixed};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) count += count_of(lists[i]);
    const char **options = array_zeroed(count + 1, sizeof *options), **next = options;
    if (!options) return error_memory(err);
    int rc = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const char *const *option = lists[i]; *option; option++) {
            if (lists[i] != given || counts_for(export, *option, split)) *next++ = *option;
            for (size_t j = 0; (lists[i] == whole || lists[i] == fixed) && given[j]; j++)
                if (same_name(given[j], *option))
                    rc = error_set(err, -EINVAL, "the format sets %s itself; leave out %s", *option,
                                   given[j]);
        }
    }
    struct feeder_error failure;
    if (!rc && feeder_open(stream, export->call->dataset, options, &failure) < 0)
        rc = command_failed(&failure, err);
    free(options);
    return rc;
}

int export_split(struct export *export, const char *split, const char *const *fixed,
                 export_rows_fn *write_rows, struct error *err) {
    feeder_stream_t *stream = NULL;
    int rc = open_split(export, split, fixed, &stream, err);
    while (!rc && !feeder_epoch(stream)) {
        struct feeder_error failure;
        struct feeder_attribute rows;
        feeder_batch_t *batch = NULL;
        if (feeder_next(stream, &batch, &failure) < 0) rc = command_failed(&failure, err);
        if (!rc && feeder_batch_attribute(batch, "global_valid", &rows) == 0)
            write_rows(export->staging.open, batch, (size_t)rows.number);
        if (!rc) rc = interrupted ? -EINTR : staging_check(&export->staging, err);
        feeder_batch_release(&batch);
    }
    feeder_close(&stream);
    return rc;
}

void export_number(FILE *out, uint32_t number) {
    char digits[10], *at = digits;
    do *at++ = (char)('0' + number % 10);
    while (number /= 10);
    while (at > digits) putc_unlocked(*--at, out);
}

static int find_data(struct export *export, struct error *err) {
    const struct invocation *call = export->call;
    const struct export_format *format = export->format;
    const char **next = export->connection =
        array_zeroed(count_of(call->options) + 2, sizeof *next);
    if (!next) return error_memory(err);
    for (const char **option = call->options; *option; option++) {
        if (is_of_connection(*option))
            *next++ = *option;
        else if (!format->takes_options)
            return error_set(err, -EINVAL, "the format %s takes no option '%s'", format->name,
                             *option);
    }
    struct feeder_error failure;
    char *text;
    if (feeder_info(call->dataset, export->connection, &text, &failure) < 0)
        return command_failed(&failure, err);
    TRY(parse(text, &export->info, err));
    snprintf(export->fingerprint, sizeof export->fingerprint, "fingerprint=%s",
             command_text_in(export->info, "fingerprint"));
    *next = export->fingerprint;
    const char *kind = command_text_in(export->info, "kind");
    if (strcmp(kind, format->kind) == 0) return 0;
    return error_set(err, -EINVAL, "the format %s is for %s, and dataset '%s' is of kind %s",
                     format->name, format->kind, call->dataset, kind);
}

static int list_files(const struct export *export, struct error *err) {
    json_t *names = json_array();
    for (size_t i = 0; i < export->staging.count; i++) {
        json_array_append_new(names, json_string(export->staging.names[i]));
        if (export->call->json) continue;
        text_print(stdout, span_of(export->call->out));
        printf("/%s\n", export->staging.names[i]);
    }
    json_t *result = json_pack("{sosO}", "files", names, "fingerprint",
                               json_object_get(export->info, "fingerprint"));
    if (export->call->json) return command_print_json(result, err);
    json_decref(result);
    return 0;
}

int command_export(const struct invocation *call, struct error *err) {
    struct export export = {.call = call};
    TRY(export_find(call->format, &export.format, err));
    int rc = find_data(&export, err);
    catch_signals();
    if (!rc) rc = staging_init(&export.staging, call->out, export.format->mark, err);
    if (!rc) rc = export.format->write(&export, err);
    if (interrupted) rc = error_set(err, -EINTR, "interrupted; nothing was exported");
    if (!rc) rc = staging_commit(&export.staging, err);
    if (!rc) rc = list_files(&export, err);
    staging_free(&export.staging);
    json_decref(export.info);
    free(export.connection);
    return rc;
}
