/* reload: sends the daemon SIGHUP, waits for its datasets to load, and reports how that went.
 * It is a signal and not a request, so the kernel decides who may, and no client can. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "ctl/command.h"

enum {
    POLL_MS = 50,
    SIGNAL_POLLS = 100, /* the daemon handles a signal on the loop that answers each of these */
};

struct reloading {
    const struct invocation *call;
    json_t *before; /* the status from before the signal */
    json_t *status; /* the latest one */
};

/* The id that a process has in its own PID namespace. 0 if that cannot be read. */
static int64_t innermost_pid(int64_t pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRId64 "/status", pid);
    FILE *in = fopen(path, "re");
    if (!in) return 0;
    int64_t innermost = 0;
    char line[512];
    while (fgets(line, sizeof line, in))
        if (span_starts_with(span_of(line), span_of("NSpid:\t")))
            innermost = strtoll(strrchr(line, '\t'), NULL, 10);
    fclose(in);
    return innermost;
}

/* SIGHUP would end a relay, such as ssh or socat, that answers in the daemon's place. */
static int check_is_daemon(int64_t pid, const json_t *status, struct error *err) {
    int64_t reported = json_integer_value(json_object_get(status, "pid"));
    if (pid == reported || innermost_pid(pid) == reported) return 0;
    return error_set(err, -EINVAL,
                     "the process %" PRId64
                     " only relays this socket; run this on the daemon's own socket",
                     pid);
}

static int send_signal(int64_t pid, struct error *err) {
    if (kill((pid_t)pid, SIGHUP) == 0) return 0;
    return error_system(err,
                        "only the daemon's own user and root may reload it (try sudo), and "
                        "signalling its process %" PRId64 " failed",
                        pid);
}

static bool has_restarted(const json_t *earlier, const json_t *later) {
    return command_number_in(later, "pid") != command_number_in(earlier, "pid") ||
           command_number_in(later, "uptime_seconds") <
               command_number_in(earlier, "uptime_seconds");
}

static int refresh(struct reloading *reloading, struct error *err) {
    json_t *status;
    TRY(command_get_status(reloading->call, &status, err));
    bool restarted = has_restarted(reloading->status, status);
    json_decref(reloading->status);
    reloading->status = status;
    if (!restarted) return 0;
    return error_set(err, -EIO, "the daemon restarted during the reload; see its log");
}

static bool has_read_config(const struct reloading *reloading) {
    return command_number_in(reloading->status, "reloads") >
           command_number_in(reloading->before, "reloads");
}

/* Whether any dataset in the status has this member. */
static bool any_dataset_has(const json_t *status, const char *member) {
    size_t i;
    json_t *dataset;
    json_array_foreach (json_object_get(status, "datasets"), i, dataset) {
        if (json_object_get(dataset, member)) return true;
    }
    return false;
}

/* last_load also covers the datasets that are for other readers, but an older daemon lacks it. */
static bool has_loaded(const struct reloading *reloading) {
    return strcmp(command_text_in(reloading->status, "last_load"), "running") != 0 &&
           !any_dataset_has(reloading->status, "progress");
}

/* The daemon reads the config and the keys in the same step as it counts the reload. */
static int await_config(struct reloading *reloading, struct error *err) {
    for (size_t polls = 0; polls < SIGNAL_POLLS; polls++) {
        clock_sleep_ms(POLL_MS);
        TRY(refresh(reloading, err));
        if (has_read_config(reloading)) return 0;
    }
    return error_set(err, -EIO, "the daemon did not get the signal, so nothing was reloaded");
}

static int await_datasets(struct reloading *reloading, struct error *err) {
    if (!has_loaded(reloading))
        log_write(LOG_INFO, "waiting for the datasets; Ctrl-C ends only the wait");
    while (!has_loaded(reloading)) {
        clock_sleep_ms(POLL_MS);
        TRY(refresh(reloading, err));
    }
    return 0;
}

/* NULL if the status has no dataset of that name. */
static const json_t *find_dataset(const json_t *status, const char *name) {
    size_t i;
    json_t *dataset;
    json_array_foreach (json_object_get(status, "datasets"), i, dataset) {
        if (strcmp(command_text_in(dataset, "name"), name) == 0) return dataset;
    }
    return NULL;
}

static void print_dataset(const struct reloading *reloading, const json_t *dataset) {
    const char *name = command_text_in(dataset, "name");
    const char *fingerprint = command_text_in(dataset, "fingerprint");
    text_print(stdout, span_of(name));
    if (json_object_get(dataset, "error")) {
        fputs(*fingerprint ? ": failed, so the previous version is served: " : ": failed: ",
              stdout);
        text_print(stdout, span_of(command_text_in(dataset, "error")));
    } else if (strcmp(fingerprint,
                      command_text_in(find_dataset(reloading->before, name), "fingerprint")) == 0) {
        fputs(": unchanged", stdout);
    } else {
        printf(": new version %s, rows %s", excerpt(span_of(fingerprint)).text,
               options_show(json_object_get(dataset, "rows")).text);
    }
    putchar('\n');
}

static int print_result(const struct reloading *reloading, struct error *err) {
    if (reloading->call->json) return command_print_json(json_incref(reloading->status), err);
    size_t i;
    json_t *dataset;
    json_array_foreach (json_object_get(reloading->status, "datasets"), i, dataset) {
        print_dataset(reloading, dataset);
    }
    json_array_foreach (json_object_get(reloading->before, "datasets"), i, dataset) {
        const char *name = command_text_in(dataset, "name");
        if (!find_dataset(reloading->status, name))
            printf("%s: removed, or now for other readers\n", excerpt(span_of(name)).text);
    }
    return 0;
}

static int check_result(const json_t *status, struct error *err) {
    if (json_object_get(status, "config_error"))
        return error_set(err, -EIO, "not all of the config is in force: %s",
                         command_text_in(status, "config_error"));
    if (command_number_in(json_object_get(status, "keys"), "rejected") > 0)
        return error_set(err, -EIO,
                         "a file in authorized_keys is no public key; see the daemon's log");
    if (any_dataset_has(status, "error")) return error_set(err, -EIO, "a dataset failed to load");
    if (strcmp(command_text_in(status, "last_load"), "failed") != 0) return 0;
    return error_set(err, -EIO,
                     "a dataset that is for other readers failed to load; see the daemon's log");
}

/* Whoever revokes a key need not stay for the indexing. */
static void announce_config(const json_t *status, int64_t pid) {
    const json_t *keys = json_object_get(status, "keys");
    char key_count[64] = "";
    if (keys)
        snprintf(key_count, sizeof key_count, "; keys in force: %.0f",
                 command_number_in(keys, "authorized"));
    if (json_object_get(status, "config_error"))
        log_write(LOG_WARNING, "process %" PRId64 " has reloaded with an error%s", pid, key_count);
    else
        log_write(LOG_INFO, "process %" PRId64 " has put its config in force%s", pid, key_count);
}

static int reload_and_report(struct reloading *reloading, int64_t pid, struct error *err) {
    TRY(check_is_daemon(pid, reloading->before, err));
    TRY(send_signal(pid, err));
    TRY(await_config(reloading, err));
    announce_config(reloading->status, pid);
    TRY(await_datasets(reloading, err));
    TRY(print_result(reloading, err));
    return check_result(reloading->status, err);
}

int command_reload(const struct invocation *call, struct error *err) {
    struct feeder_error failure;
    int64_t pid;
    if (feeder_daemon_pid(call->options, &pid, &failure) < 0) return command_failed(&failure, err);
    struct reloading reloading = {.call = call};
    TRY(command_get_status(call, &reloading.before, err));
    reloading.status = json_incref(reloading.before);
    int rc = reload_and_report(&reloading, pid, err);
    json_decref(reloading.before);
    json_decref(reloading.status);
    return rc;
}
