#include "ctl/export/format.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

size_t export_count_options(const char *const *options) {
    size_t count = 0;
    while (options[count]) count++;
    return count;
}

bool export_has_split(const struct export *export, const char *split) {
    const json_t *rows = json_object_get(export->info, "rows");
    return json_integer_value(json_object_get(rows, split)) != 0;
}

int export_lookup(const struct export *export, const char *name, json_t **names,
                  struct error *err) {
    struct feeder_error failure;
    char *text;
    if (feeder_lookup(export->call->dataset, name, export->connection, &text, &failure) < 0)
        return command_failed(&failure, err);
    return command_parse_reply(text, names, err);
}

int export_json(struct export *export, const char *file_name, json_t *value, struct error *err) {
    if (!value) return error_memory(err);
    int rc = staging_add(&export->staging, file_name, err);
    if (rc == 0) {
        json_dumpf(value, export->staging.file, JSON_INDENT(1) | JSON_ENSURE_ASCII);
        fputc('\n', export->staging.file);
    }
    json_decref(value);
    return rc;
}

/* Whether an option that the user gave is passed on when a split is opened. */
static bool applies_to_split(const struct export *export, const char *option, const char *split) {
    if (strcmp(split, "train") == 0) return true;
    /* The infer split has only one shape. */
    if (strcmp(split, "infer") == 0 && command_same_option(option, "shape=")) return false;
    const char *const *names = export->format->options_for_all_splits;
    for (size_t i = 0; names && names[i]; i++)
        if (command_same_option(option, names[i])) return true;
    return false;
}

/* Fails if the user gave any of the forced options. Of several, the message names the last. */
static int check_not_given(const char *const *given, const char *const *forced, struct error *err) {
    int rc = 0;
    for (size_t f = 0; forced[f]; f++)
        for (size_t g = 0; given[g]; g++)
            if (command_same_option(given[g], forced[f]))
                rc = error_set(err, -EINVAL, "the format sets %s itself; leave out %s", forced[f],
                               given[g]);
    return rc;
}

/* Copies a NULL-terminated list, without its NULL, to options[count] on. Returns the new count. */
static size_t append_options(const char **options, size_t count, const char *const *list) {
    size_t added = export_count_options(list);
    memcpy(options + count, list, added * sizeof *options);
    return count + added;
}

static int open_split(const struct export *export, const char *split,
                      const char *const *format_options, feeder_stream_t **stream,
                      struct error *err) {
    char split_option[32];
    snprintf(split_option, sizeof split_option, "split=%s", split);
    const char *const defaults[] = {"batch_size=1024", "shuffle=false", NULL};
    const char *const whole_split[] = {split_option, "shard=false",  "drop_last=false",
                                       "rank=0",     "world_size=1", NULL};
    const char *const *given = export->call->options;
    TRY(check_not_given(given, format_options, err));
    TRY(check_not_given(given, whole_split, err));
    for (size_t i = 0; given[i]; i++)
        if (command_same_option(given[i], "select="))
            return error_set(err, -EINVAL, "the format sets the columns itself; leave out select");

    size_t capacity = export_count_options(defaults) + export_count_options(given) +
                      export_count_options(export->connection) + export_count_options(whole_split) +
                      export_count_options(format_options) + 1;
    const char **options = array_zeroed(capacity, sizeof *options);
    if (!options) return error_memory(err);

    /* A later option overrides an earlier one. */
    size_t count = append_options(options, 0, defaults);
    for (size_t i = 0; given[i]; i++)
        if (applies_to_split(export, given[i], split)) options[count++] = given[i];
    count = append_options(options, count, export->connection);
    count = append_options(options, count, whole_split);
    count = append_options(options, count, format_options);
    assert(count < capacity);

    struct feeder_error failure;
    int rc = feeder_open(stream, export->call->dataset, options, &failure);
    free(options);
    return rc < 0 ? command_failed(&failure, err) : 0;
}

static int write_epoch(struct export *export, feeder_stream_t *stream, export_rows_fn *write_rows,
                       struct error *err) {
    while (feeder_epoch(stream) == 0) {
        struct feeder_error failure;
        feeder_batch_t *batch;
        if (feeder_next(stream, &batch, &failure) < 0) return command_failed(&failure, err);
        /* There is one rank, so the real rows of the whole step are those of this batch. */
        struct feeder_attribute real_rows;
        if (feeder_batch_attribute(batch, "global_valid", &real_rows) == 0)
            write_rows(export->staging.file, batch, (size_t)real_rows.number);
        int rc = staging_check(&export->staging, err); /* while errno is still that of the write */
        feeder_batch_release(&batch);
        if (rc < 0) return rc;
        if (*export->interrupted) return -EINTR; /* command_export gives the message */
    }
    return 0;
}

bool export_has_option(const struct export *export, const char *name) {
    for (const char **option = export->call->options; *option; option++)
        if (command_same_option(*option, name)) return true;
    return false;
}

int export_split(struct export *export, const char *split, const char *const *format_options,
                 export_rows_fn *write_rows, struct error *err) {
    assert(export->staging.file);
    feeder_stream_t *stream;
    TRY(open_split(export, split, format_options, &stream, err));
    int rc = write_epoch(export, stream, write_rows, err);
    feeder_close(&stream);
    return rc;
}

void export_number(FILE *out, uint32_t number) {
    char reversed[10];
    size_t count = 0;
    do {
        reversed[count++] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    while (count > 0) putc_unlocked(reversed[--count], out);
}
