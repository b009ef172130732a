/* show: the commands that print what the daemon knows: status, info and lookup. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/options.h"
#include "ctl/command.h"

int command_print_json(json_t *value, struct error *err) {
    if (!value) return error_memory(err);
    json_dumpf(value, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(value);
    return 0;
}

/* Takes over the text of a library call, and prints it as it is or with print. */
static int show(const struct invocation *call, char *text, void (*print)(const json_t *value),
                struct error *err) {
    json_t *value = call->json ? NULL : json_loads(text, 0, NULL);
    if (call->json) puts(text);
    if (value) print(value);
    int rc = call->json || value ? 0 : error_memory(err);
    json_decref(value);
    free(text);
    return rc;
}

static double number_in(const json_t *object, const char *name) {
    return json_number_value(json_object_get(object, name));
}

static struct excerpt shown(const json_t *object, const char *name) {
    return excerpt(span_of(command_text_in(object, name)));
}

static void print_datasets(const json_t *datasets, int width) {
    size_t i;
    json_t *dataset;
    printf("\n%-*s  %-12s  %-7s  DETAIL\n", width, "DATASET", "KIND", "STATE");
    json_array_foreach (datasets, i, dataset) {
        printf("%-*s  %-12s  %-7s  ", width, shown(dataset, "name").text,
               shown(dataset, "kind").text, shown(dataset, "state").text);
        if (json_object_get(dataset, "rows"))
            printf("rows %s", options_show(json_object_get(dataset, "rows")).text);
        text_print(stdout, span_of(command_text_in(
                               dataset, json_object_get(dataset, "error") ? "error" : "progress")));
        putchar('\n');
    }
}

static int by_dataset_and_rank(const void *left, const void *right) {
    const json_t *a = *(const json_t *const *)left, *b = *(const json_t *const *)right;
    int order = strcmp(command_text_in(a, "dataset"), command_text_in(b, "dataset"));
    if (!order) order = strcmp(command_text_in(a, "split"), command_text_in(b, "split"));
    return order ? order : (int)(number_in(a, "rank") - number_in(b, "rank"));
}

static void print_streams(const json_t *streams, int width) {
    size_t count = json_array_size(streams);
    const json_t **sorted = array_zeroed(count, sizeof(const json_t *));
    if (!sorted) return;
    for (size_t i = 0; i < count; i++) sorted[i] = json_array_get(streams, i);
    qsort(sorted, count, sizeof(const json_t *), by_dataset_and_rank);
    if (count)
        printf("\n%-*s  %-5s  %9s  %7s  %5s  %12s  %11s  %5s  WAITING FOR\n", width, "STREAM",
               "SPLIT", "RANK", "BATCH", "EPOCH", "POSITION", "SAMPLES/S", "RING");
    for (size_t i = 0; i < count; i++) {
        const json_t *s = sorted[i];
        printf("%-*s  %-5s  %4.0f/%-4.0f  %7.0f  %5.0f  %12.0f  %11.0f  %2.0f/%-2.0f  %s\n", width,
               shown(s, "dataset").text, shown(s, "split").text, number_in(s, "rank"),
               number_in(s, "world_size"), number_in(s, "batch_size"), number_in(s, "epoch"),
               number_in(s, "position"), number_in(s, "samples_per_second"),
               number_in(s, "ring_ready"), number_in(s, "ring_slots"),
               shown(s, "waiting_for").text);
    }
    free(sorted);
}

static void print_status(const json_t *status) {
    const json_t *memory = json_object_get(status, "ring_memory"),
                 *datasets = json_object_get(status, "datasets");
    printf("feederd %s, pid %.0f, up %.0f s, %.0f threads (%s), rings %.1f of %.0f MiB\n",
           shown(status, "version").text, number_in(status, "pid"),
           number_in(status, "uptime_seconds"), number_in(status, "threads"),
           shown(status, "simd").text,
           (number_in(memory, "reserved") + number_in(memory, "lent")) / (1 << 20),
           number_in(memory, "limit") / (1 << 20));
    size_t width = strlen("DATASET");
    for (size_t i = 0; i < json_array_size(datasets); i++)
        width = MAX(width, strlen(shown(json_array_get(datasets, i), "name").text));
    print_datasets(datasets, (int)width);
    print_streams(json_object_get(status, "streams"), (int)width);
}

static void print_info(const json_t *info) {
    options_print_values(stdout, "", info);
}

static void print_lookup(const json_t *names) {
    size_t id;
    json_t *name;
    json_array_foreach (names, id, name) {
        printf("%zu\t", id);
        text_print(stdout, (struct span){json_string_value(name), json_string_length(name)});
        putchar('\n');
    }
}

int command_status(const struct invocation *call, struct error *err) {
    struct feeder_error failure;
    char *text;
    return feeder_status(call->options, &text, &failure) < 0 ? command_failed(&failure, err)
                                                             : show(call, text, print_status, err);
}

int command_info(const struct invocation *call, struct error *err) {
    struct feeder_error failure;
    char *text;
    return feeder_info(call->dataset, call->options, &text, &failure) < 0
               ? command_failed(&failure, err)
               : show(call, text, print_info, err);
}

int command_lookup(const struct invocation *call, struct error *err) {
    struct feeder_error failure;
    char *text;
    if (feeder_lookup(call->dataset, call->name, call->options, &text, &failure) < 0)
        return command_failed(&failure, err);
    return show(call, text, print_lookup, err);
}
