/* status: the daemon's datasets, and its streams by job and rank, once or (top) again and again. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/options.h"
#include "ctl/command.h"

/* A trainer that waits for less of its time than this is not being held up. */
#define NOTABLE_WAIT 0.05

static double number_in(const json_t *object, const char *name) {
    return json_number_value(json_object_get(object, name));
}

static struct excerpt shown(const json_t *object, const char *name) {
    return excerpt(span_of(command_text_in(object, name)));
}

static void print_remark(FILE *out, const char *start, const json_t *object, const char *name) {
    if (!json_object_get(object, name)) return;
    fputs(start, out);
    text_print(out, span_of(command_text_in(object, name)));
}

static void print_datasets(FILE *out, const json_t *datasets) {
    size_t i, width = strlen("DATASET");
    json_t *dataset;
    json_array_foreach (datasets, i, dataset)
        width = MAX(width, strlen(shown(dataset, "name").text));
    fprintf(out, "\n%-*s  %-12s  %-7s  DETAIL\n", (int)width, "DATASET", "KIND", "STATE");
    json_array_foreach (datasets, i, dataset) {
        fprintf(out, "%-*s  %-12s  %-7s  ", (int)width, shown(dataset, "name").text,
                shown(dataset, "kind").text, shown(dataset, "state").text);
        const json_t *rows = json_object_get(dataset, "rows");
        size_t older = json_array_size(json_object_get(dataset, "older_versions"));
        if (rows) fprintf(out, "rows %s", options_show(rows).text);
        if (rows && older) fprintf(out, "; older versions: %zu", older);
        if (json_object_get(dataset, "progress"))
            print_remark(out, rows ? "; reloading: " : "", dataset, "progress");
        else
            print_remark(out, rows ? "; reload failed: " : "", dataset, "error");
        fputc('\n', out);
    }
}

static int by_group(const json_t *a, const json_t *b) {
    static const char *const names[] = {"job", "dataset", "split"};
    int order = 0;
    for (size_t i = 0; !order && i < COUNT_OF(names); i++)
        order = strcmp(command_text_in(a, names[i]), command_text_in(b, names[i]));
    return order ? order : (int)(number_in(a, "world_size") - number_in(b, "world_size"));
}

static int by_group_and_rank(const void *left, const void *right) {
    const json_t *a = *(const json_t *const *)left, *b = *(const json_t *const *)right;
    int order = by_group(a, b);
    return order ? order : (int)(number_in(a, "rank") - number_in(b, "rank"));
}

/* A trainer that waits while its ring is full waits for the way between them. */
static const char *bottleneck_of(const json_t *stream) {
    if (number_in(stream, "trainer_wait_share") < NOTABLE_WAIT) return "trainer";
    return number_in(stream, "ring_wait_share") < 0.25 ? "feeder (workers)" : "feeder (transport)";
}

/* Ranks step together, so the one that waits longest speaks for all. */
static void print_heading(FILE *out, const json_t *const *streams, size_t count) {
    const json_t *worst = *streams;
    double rate = 0;
    for (size_t i = 0; i < count; i++) {
        rate += number_in(streams[i], "samples_per_second");
        if (number_in(streams[i], "trainer_wait_share") > number_in(worst, "trainer_wait_share"))
            worst = streams[i];
    }
    fputc('\n', out);
    if (*command_text_in(worst, "job")) fprintf(out, "job %s, ", shown(worst, "job").text);
    fprintf(out, "%s %s: %.0f samples/s; bottleneck: %s\n", shown(worst, "dataset").text,
            shown(worst, "split").text, rate, bottleneck_of(worst));
    fprintf(out, "%9s  %6s  %5s  %11s  %10s  %5s  TRAINER WAITS  RING WAITS\n", "RANK", "BATCH",
            "EPOCH", "POSITION", "SAMPLES/S", "RING");
}

static void print_streams(FILE *out, const json_t *streams) {
    size_t count = json_array_size(streams);
    const json_t **sorted = array_zeroed(count, sizeof(const json_t *));
    if (!sorted) return;
    for (size_t i = 0; i < count; i++) sorted[i] = json_array_get(streams, i);
    qsort(sorted, count, sizeof(const json_t *), by_group_and_rank);
    for (size_t i = 0, end = 0; i < count; i++) {
        const json_t *s = sorted[i];
        if (i == end) {
            while (end < count && by_group(s, sorted[end]) == 0) end++;
            print_heading(out, sorted + i, end - i);
        }
        fprintf(out,
                "%4.0f/%-4.0f  %6.0f  %5.0f  %11.0f  %10.0f  %2.0f/%-2.0f  %12.0f%%  %9.0f%%\n",
                number_in(s, "rank"), number_in(s, "world_size"), number_in(s, "batch_size"),
                number_in(s, "epoch"), number_in(s, "position"), number_in(s, "samples_per_second"),
                number_in(s, "ring_ready"), number_in(s, "ring_slots"),
                100 * number_in(s, "trainer_wait_share"), 100 * number_in(s, "ring_wait_share"));
    }
    free(sorted);
}

static void print_status(FILE *out, const json_t *status) {
    const json_t *memory = json_object_get(status, "ring_memory");
    fprintf(out, "feederd %s, pid %.0f, up %.0f s, %.0f threads (%s), rings %.1f of %.0f MiB",
            shown(status, "version").text, number_in(status, "pid"),
            number_in(status, "uptime_seconds"), number_in(status, "threads"),
            shown(status, "simd").text,
            (number_in(memory, "reserved") + number_in(memory, "lent")) / (1 << 20),
            number_in(memory, "limit") / (1 << 20));
    print_remark(out, "\nreload failed: ", status, "config_error");
    fputc('\n', out);
    print_datasets(out, json_object_get(status, "datasets"));
    print_streams(out, json_object_get(status, "streams"));
}

/* Over the last one, without a flicker, and cut to the terminal's size. */
static void print_frame(FILE *out, const json_t *status) {
    struct winsize window = {0};
    ioctl(fileno(out), TIOCGWINSZ, &window);
    char *text = NULL;
    size_t size = 0, room = window.ws_row > 1 ? window.ws_row - 1U : SIZE_MAX;
    FILE *frame = open_memstream(&text, &size);
    if (!frame) return;
    print_status(frame, status);
    fclose(frame);
    fputs("\033[H\033[?7l", out);
    const char *line = text;
    for (const char *end; line && room-- && (end = strchr(line, '\n')); line = end + 1)
        fprintf(out, "\033[K%.*s\n", (int)(end - line), line);
    fprintf(out, "\033[?7h\033[J%s", line && *line ? "(feederctl status shows the rest)\r" : "");
    free(text);
}

static int show_status(const struct invocation *call, command_print_fn *print, struct error *err) {
    struct feeder_error failure;
    char *text;
    if (feeder_status(call->options, &text, &failure) < 0) return command_failed(&failure, err);
    return command_show(call, text, print, err);
}

int command_status(const struct invocation *call, struct error *err) {
    return show_status(call, print_status, err);
}

int command_top(const struct invocation *call, struct error *err) {
    static const struct option_spec table[] = {
        {"frames", 0, OPTION_INT, .min = 1, .max = INT64_MAX}, {0}};
    int64_t frames = 0;
    struct option_reading reading = {.noun = "option", .given = call->own};
    int rc = options_read(&reading, &(struct option_group){table, &frames}, 1, err);
    json_decref(reading.resolved);
    TRY(rc);
    bool terminal = isatty(STDOUT_FILENO);
    if (frames == OPTION_UNSET) frames = terminal ? INT64_MAX : 1;
    for (;; clock_sleep_ms(1000)) {
        TRY(show_status(call, terminal ? print_frame : print_status, err));
        if (!--frames || fflush(stdout) != 0) return 0;
    }
}
