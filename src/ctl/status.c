#include "ctl/status.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "ctl/part_table.h"
#include "ctl/stream_table.h"

/* A trainer that waits for batches for less than this fraction of its time is not being held up. */
#define NOTABLE_TRAINER_WAIT 0.05

/* A ring that is full for at least this fraction of the time has workers that keep up with it. */
#define NOTABLE_RING_WAIT 0.25

/* Streams that together spend this fraction of the time on reading are held up by the disk. */
#define NOTABLE_DISK_WAIT 0.5

/* A text member of an object, escaped and shortened. */
static struct excerpt excerpt_in(const json_t *object, const char *name) {
    return excerpt(span_of(command_text_in(object, name)));
}

/* Prints a prefix and the whole of a text member, or nothing if the object lacks that member. */
static void print_if_present(FILE *out, const char *prefix, const json_t *object,
                             const char *name) {
    if (!json_object_get(object, name)) return;
    fputs(prefix, out);
    text_print(out, span_of(command_text_in(object, name)));
}

/* A dataset has rows once a version is being served. Progress or an error is then of a reload. */
static void print_dataset_detail(FILE *out, const json_t *dataset) {
    const json_t *rows = json_object_get(dataset, "rows");
    if (rows) {
        fprintf(out, "rows %s", options_show(rows).text);
        size_t older = json_array_size(json_object_get(dataset, "older_versions"));
        if (older) fprintf(out, "; older versions: %zu", older);
    }
    if (json_object_get(dataset, "progress"))
        print_if_present(out, rows ? "; reloading: " : "", dataset, "progress");
    else
        print_if_present(out, rows ? "; reload failed: " : "", dataset, "error");
}

static void print_datasets(FILE *out, const json_t *datasets) {
    size_t name_width = strlen("DATASET");
    size_t i;
    json_t *dataset;
    json_array_foreach (datasets, i, dataset) {
        size_t width = strlen(excerpt_in(dataset, "name").text);
        name_width = MAX(name_width, width);
    }
    fprintf(out, "\n%-*s  %-12s  %-7s  DETAIL\n", (int)name_width, "DATASET", "KIND", "STATE");
    json_array_foreach (datasets, i, dataset) {
        fprintf(out, "%-*s  %-12s  %-7s  ", (int)name_width, excerpt_in(dataset, "name").text,
                excerpt_in(dataset, "kind").text, excerpt_in(dataset, "state").text);
        print_dataset_detail(out, dataset);
        fputc('\n', out);
    }
}

/* Streams with the same job, dataset, split and world size are a group: the ranks of one run. */
static int compare_groups(const json_t *a, const json_t *b) {
    static const char *const names[] = {"job", "dataset", "split"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int order = strcmp(command_text_in(a, names[i]), command_text_in(b, names[i]));
        if (order != 0) return order;
    }
    return (int)(command_number_in(a, "world_size") - command_number_in(b, "world_size"));
}

static int compare_streams(const void *left, const void *right) {
    const json_t *a = *(const json_t *const *)left;
    const json_t *b = *(const json_t *const *)right;
    int order = compare_groups(a, b);
    if (order != 0) return order;
    return (int)(command_number_in(a, "rank") - command_number_in(b, "rank"));
}

/* If the trainer waits although its ring is often full, the batches are ready but slow to arrive.
 */
static const char *bottleneck_of(const json_t *stream, double disk_wait) {
    if (command_number_in(stream, "trainer_wait_share") < NOTABLE_TRAINER_WAIT) return "trainer";
    if (command_number_in(stream, "ring_wait_share") >= NOTABLE_RING_WAIT)
        return "feeder (transport)";
    return disk_wait >= NOTABLE_DISK_WAIT ? "feeder (disk)" : "feeder (workers)";
}

/* Ranks step together, so the bottleneck of the rank that waits longest is that of the group. */
static void print_group_heading(FILE *out, const json_t *const *streams, size_t count) {
    assert(count > 0);
    const json_t *worst = streams[0];
    double samples_per_second = 0;
    double disk_bytes_per_second = 0;
    double disk_wait = 0; /* ranks take turns at the disk, so it is their sum that counts */
    for (size_t i = 0; i < count; i++) {
        disk_bytes_per_second += command_number_in(streams[i], "disk_bytes_per_second");
        disk_wait += command_number_in(streams[i], "disk_wait_share");
        samples_per_second += command_number_in(streams[i], "samples_per_second");
        if (command_number_in(streams[i], "trainer_wait_share") >
            command_number_in(worst, "trainer_wait_share"))
            worst = streams[i];
    }
    fputc('\n', out);
    if (*command_text_in(worst, "job")) fprintf(out, "job %s, ", excerpt_in(worst, "job").text);
    fprintf(out, "%s %s: %.0f samples/s", excerpt_in(worst, "dataset").text,
            excerpt_in(worst, "split").text, samples_per_second);
    if (disk_bytes_per_second > 0)
        fprintf(out, ", %.1f MiB/s from the disk", disk_bytes_per_second / (1 << 20));
    fprintf(out, "; bottleneck: %s\n", bottleneck_of(worst, disk_wait));
}

static void print_groups(FILE *out, const json_t **streams, size_t count, const json_t *mixtures) {
    qsort(streams, count, sizeof(const json_t *), compare_streams);
    for (size_t start = 0; start < count;) {
        size_t end = start + 1;
        while (end < count && compare_groups(streams[start], streams[end]) == 0) end++;
        print_group_heading(out, streams + start, end - start);
        stream_table_print(out, streams + start, end - start);
        for (size_t i = 0; i < json_array_size(mixtures); i++) {
            const json_t *mixture = json_array_get(mixtures, i);
            if (compare_groups(mixture, streams[start]) == 0)
                part_table_print_rows(out, json_object_get(mixture, "parts"));
        }
        start = end;
    }
}

static int compare_clients(const void *left, const void *right) {
    return strcmp(command_text_in(*(const json_t *const *)left, "client"),
                  command_text_in(*(const json_t *const *)right, "client"));
}

/* A daemon that is older than client names gives none. */
static void print_clients(FILE *out, const json_t **streams, size_t count) {
    if (count == 0 || !json_object_get(streams[0], "client")) return;
    qsort(streams, count, sizeof(const json_t *), compare_clients);
    fputs("\nSTREAMS       MEMORY  CLIENT\n", out);
    for (size_t start = 0; start < count;) {
        size_t end = start;
        double bytes = 0;
        for (; end < count && compare_clients(&streams[start], &streams[end]) == 0; end++)
            bytes += command_number_in(streams[end], "memory_bytes");
        fprintf(out, "%7zu  %7.1f MiB  %s\n", end - start, bytes / (1 << 20),
                excerpt_in(streams[start], "client").text);
        start = end;
    }
}

static void print_streams(FILE *out, const json_t *status) {
    const json_t *streams = json_object_get(status, "streams");
    size_t count = json_array_size(streams);
    const json_t **list = array_zeroed(count, sizeof(const json_t *));
    if (!list) return;
    for (size_t i = 0; i < count; i++) list[i] = json_array_get(streams, i);
    print_clients(out, list, count);
    print_groups(out, list, count, json_object_get(status, "mixtures"));
    free(list);
}

void status_print(FILE *out, const json_t *status) {
    const json_t *memory = json_object_get(status, "ring_memory");
    double used_bytes = command_number_in(memory, "reserved") + command_number_in(memory, "lent");
    fprintf(out, "feederd %s, pid %.0f, up %.0f s, %.0f threads (%s), rings %.1f of %.0f MiB",
            excerpt_in(status, "version").text, command_number_in(status, "pid"),
            command_number_in(status, "uptime_seconds"), command_number_in(status, "threads"),
            excerpt_in(status, "simd").text, used_bytes / (1 << 20),
            command_number_in(memory, "limit") / (1 << 20));
    print_if_present(out, "\nreload failed: ", status, "config_error");
    fputc('\n', out);
    print_datasets(out, json_object_get(status, "datasets"));
    print_streams(out, status);
}

int status_show(const struct invocation *call, command_print_fn *print, struct error *err) {
    struct feeder_error failure;
    char *text;
    if (feeder_status(call->options, &text, &failure) < 0) return command_failed(&failure, err);
    return command_print_reply(call, text, print, err);
}

int command_status(const struct invocation *call, struct error *err) {
    return status_show(call, status_print, err);
}
