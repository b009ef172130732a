#include "catalog/indexer.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/temporary.h"
#include "catalog/indexer/build.h"
#include "catalog/indexer/cached.h"
#include "catalog/indexer/messages.h"
#include "catalog/indexer/published.h"
#include "source/io/location.h"
#include "wire/message.h"

enum { NICENESS = 10 };

/* Another daemon's lock is polled, because the holder may rename the file and keep it locked. A
 * sweep of the cache takes it too, but only for a moment. */
enum { SILENT_LOCK_POLLS = 10 };

static void *await_termination(void *signals) {
    int number;
    sigwait(signals, &number);
    temporary_exit(128 + number);
}

/* SIGTERM, which also comes when the daemon dies, ends us at once, and leaves no file behind. */
static void handle_signals(void) {
    static sigset_t terminating;
    pthread_t waiter;
    sigemptyset(&terminating);
    sigaddset(&terminating, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &terminating, NULL);
    if (pthread_create(&waiter, NULL, await_termination, &terminating) != 0)
        pthread_sigmask(SIG_UNBLOCK, &terminating, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGINT, SIG_IGN); /* Ctrl-C reaches us too, but stopping us is the daemon's job */
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* Exits if memory runs out, since a JSON value that is NULL would pass for a missing config key. */
static void *allocate_json(size_t size) {
    void *memory = malloc(size);
    if (memory) return memory;
    dprintf(STDOUT_FILENO, "\n{\"error\":\"out of memory\"}\n");
    temporary_exit(1);
}

static int start_writing(struct indexer *indexer, struct error *err) {
    for (size_t polls = 0;; polls++) {
        int rc = store_writer_new(&indexer->writer, indexer->path, indexer->threads, err);
        if (rc != -EBUSY) return rc;
        if (polls == SILENT_LOCK_POLLS) {
            send_waits();
            send_progress("waiting for another indexer, which is writing the same index");
        }
        clock_sleep_ms(INDEXER_POLL_MS);
    }
}

/* The notes so far are about files that the listing has left out. The index keeps them, so it is
 * out of date when they change. */
static void make_stamp(struct indexer *indexer) {
    struct digest stamp = source_files_stamp(indexer->files);
    const json_t *notes = indexer->report.notes;
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *text = json_array_get(json_array_get(notes, i), 1);
        digest_chain(&stamp, json_string_value(text), json_string_length(text));
    }
    indexer->stamp = digest_hex(stamp);
}

/* Builds or copies the index, opens it, and compares it with any that it replaces. */
static int rebuild(struct indexer *indexer, struct error *err) {
    store_t *previous = NULL;
    struct error absent;
    store_open(&previous, indexer->path, &absent);
    int rc = indexer->dataset_config.published ? published_fetch(indexer, err)
                                               : build_index(indexer, err);
    store_writer_destroy(&indexer->writer); /* while that is open, there can be no lease */
    if (!rc) rc = cached_open(indexer, err);
    if (!rc && previous) build_warn_of_moved_ids(indexer, previous);
    store_close(&previous);
    return rc;
}

static bool is_relative(const char *path) {
    return path[0] != '/' && !location_is_url(path);
}

static bool has_relative_paths(const struct indexer *indexer) {
    if (indexer->dataset_config.published) return is_relative(indexer->dataset_config.published);
    for (size_t list = 0; list < FILE_LISTS; list++)
        for (size_t i = 0; i < indexer->files[list].count; i++)
            if (is_relative(indexer->files[list].items[i].path)) return true;
    return false;
}

static int make_cache_folder(const struct indexer *indexer, struct error *err) {
    int rc = path_make_folder(indexer->cache_dir, 0700, err);
    if (rc < 0) error_prefix(err, "cache_dir: ");
    return rc;
}

static int find_or_build(struct indexer *indexer, bool may_build, struct error *err) {
    TRY(cached_name_index(indexer, has_relative_paths(indexer), err));
    indexer->cached = cached_is_current(indexer, may_build);
    indexer->postponed = !indexer->cached && !may_build;
    if (indexer->cached || indexer->postponed) return 0;

    TRY(make_cache_folder(indexer, err));
    TRY(start_writing(indexer, err));
    /* Another daemon may have built it while we waited for the lock. */
    indexer->cached = cached_is_current(indexer, false);
    if (!indexer->cached) return rebuild(indexer, err);
    store_writer_destroy(&indexer->writer);
    return 0;
}

/* Finds the sources, and sets the stamp. */
static int find_sources(struct indexer *indexer, struct error *err) {
    if (indexer->dataset_config.published) return published_stamp(indexer, err);
    TRY(source_files_list(indexer->files, &indexer->dataset_config.source, &indexer->report, err));
    make_stamp(indexer);
    return 0;
}

static int open_tokenizer(struct indexer *indexer, struct error *err) {
    struct subwords_keys keys = dataset_config_subwords(&indexer->dataset_config);
    if (!keys.tokenizer) return 0;
    const char *python = wire_text(indexer->task, "python");
    return subwords_open(&indexer->subwords, keys, python, &indexer->report, err);
}

static bool may_use_last_index(const struct indexer *indexer, const struct error *fault) {
    if (!json_is_true(json_object_get(indexer->task, "may_be_stale"))) return false;
    return fault->code == -EHOSTUNREACH || indexer->dataset_config.published;
}

/* For a daemon that would otherwise have nothing to serve. err says why the load has failed. */
static int use_last_index(struct indexer *indexer, const struct error *err) {
    struct error ignored;
    store_writer_destroy(&indexer->writer);
    store_close(&indexer->store);
    subwords_close(&indexer->subwords);
    if (open_tokenizer(indexer, &ignored) < 0 || !cached_find_last(indexer)) return err->code;
    indexer->cached = true;
    indexer->stale = *err;
    cached_keep_version(indexer);
    return 0;
}

static int load(struct indexer *indexer, struct error *err) {
    const json_t *task = indexer->task;
    const char *publish = wire_text(task, "publish");
    TRY(find_sources(indexer, err));
    if (*publish) TRY(published_check_place(indexer, publish, err));
    bool is_piped = source_files_piped(indexer->files);
    if (is_piped && !json_is_true(json_object_get(task, "pipes"))) return 0;
    if (is_piped) send_waits();
    TRY(open_tokenizer(indexer, err));
    bool may_build = is_piped || !json_is_false(json_object_get(task, "may_build"));
    if (wire_int(task, "shards")) {
        indexer->postponed = !may_build;
        if (indexer->postponed) return 0;
        TRY(make_cache_folder(indexer, err));
        return build_shard(indexer, err);
    }
    TRY(find_or_build(indexer, may_build, err));
    if (indexer->postponed) return 0;
    cached_keep_version(indexer);
    return *publish ? published_put(indexer, publish, err) : 0;
}

/* Nobody waits for this, and it may take hours. */
static int verify_in_background(struct indexer *indexer, const char *file, struct error *err) {
    send_waits();
    indexer->threads = 1;
    TRY(cached_verify_version(indexer, file, err));
    cached_use_huge_pages(indexer);
    return 0;
}

static int run(struct indexer *indexer, struct error *err) {
    const json_t *task = indexer->task;
    json_int_t daemon = wire_int(task, "daemon");
    if (daemon && daemon != getppid()) /* it died too early for us to be sent SIGTERM */
        return error_set(err, -ESRCH, "the daemon has ended");
    if (json_object_get(task, "background"))
        return verify_in_background(indexer, wire_text(task, "file"), err);
    if (*indexer->wanted_fingerprint)
        return cached_verify_version(indexer, wire_text(task, "file"), err);
    if (!getcwd(indexer->folder, sizeof indexer->folder))
        return error_system(err, "cannot find the config's folder");
    const char *culprit;
    TRY(dataset_config_read(&indexer->dataset_config, json_object_get(task, "keys"), &culprit,
                            err));
    int rc = load(indexer, err);
    return rc < 0 && may_use_last_index(indexer, err) ? use_last_index(indexer, err) : rc;
}

static void send_result(const struct indexer *indexer) {
    if (indexer->postponed) {
        send_message(json_pack("{sb}", "postponed", true));
        return;
    }
    const char *stale = indexer->stale.code ? indexer->stale.message : NULL;
    send_message(json_pack("{sssbsbsbsbss*}", "index", indexer->index_name.text, "cached",
                           indexer->cached, "kept", indexer->kept, "unverified",
                           indexer->unverified, "shard", indexer->built_shard, "stale", stale));
}

/* The daemon closes its end of our output once it has a lease of its own. */
static void await_daemon(void) {
    struct pollfd output = {.fd = STDOUT_FILENO};
    while (poll(&output, 1, -1) < 0 && errno == EINTR) continue;
}

/* Live streams come first: for the CPU, and when the kernel must kill something for memory. */
static void lower_priority(void) {
    setpriority(PRIO_PROCESS, 0, MIN(getpriority(PRIO_PROCESS, 0) + NICENESS, PRIO_MAX - 1));
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (!score) return;
    fputs("500", score);
    fclose(score);
}

int indexer_main(const char *cache_dir, const char *folder) {
    prctl(PR_SET_NAME, "feederd-index");
    handle_signals();
    json_set_alloc_funcs(allocate_json, free);
    lower_priority();
    setenv("TZ", "UTC0", 1); /* for strptime's %s */

    json_t *task = json_loadf(stdin, 0, NULL);
    struct indexer indexer = {.task = task,
                              .cache_dir = cache_dir,
                              .name = wire_text(task, "name"),
                              .wanted_fingerprint = wire_text(task, "fingerprint"),
                              .threads = (size_t)wire_int(task, "threads"),
                              .parts_used = json_array()};
    struct error err;
    report_init(&indexer.report, send_progress);
    report_init(&indexer.remarks, NULL);
    int rc =
        chdir(folder) == 0 ? run(&indexer, &err) : error_system(&err, "cannot enter %s", folder);
    subwords_close(&indexer.subwords);
    store_writer_destroy(&indexer.writer);
    send_remarks(indexer.name, &indexer.remarks);
    if (rc < 0)
        send_message(json_pack("{ss}", "error", err.message));
    else
        send_result(&indexer);
    if (rc == 0 && indexer.store && wire_int(task, "daemon")) await_daemon();
    store_close(&indexer.store);
    json_decref(task);
    source_files_free(indexer.files);
    report_free(&indexer.report);
    report_free(&indexer.remarks);
    json_decref(indexer.parts_used);
    dataset_config_free(&indexer.dataset_config);
    return rc < 0;
}
