#include "catalog/indexer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/path.h"
#include "base/temporary.h"
#include "catalog/cache.h"
#include "config/dataset_config.h"
#include "wire/message.h"

enum { NICENESS = 10 };

/* Raise this when a reader in source/ makes other rows of the same file than it did in the last
 * release. Every cached index is then rebuilt, while the versions that streams have pinned stay. */
enum { READER_REVISION = 0 };

struct indexer {
    const char *cache_dir, *name;
    size_t threads;
    struct dataset_config dataset_config;
    struct report report;
    struct source_files files[FILE_LISTS];
    struct digest_text stamp; /* changes when a source file does */
    char path[PATH_MAX];      /* of the index */
    store_writer_t *writer;
    json_t *info;
    bool cached;
};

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

static void send_message(json_t *message) {
    json_dumpf(message, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(message);
}

static void send_warning(const struct indexer *indexer, struct error *cause) {
    error_prefix(cause, "%s: ", indexer->name);
    send_message(json_pack("{ss}", "warning", cause->message));
}

static void send_progress(const char *text) {
    send_message(json_pack("{ss}", "progress", text));
}

/* Sets the path of the index. It depends on the dataset's settings and, if any source path is
 * relative, on the config's folder. It does not depend on the content of the sources. */
static int name_index(struct indexer *indexer, struct error *err) {
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder)) return error_system(err, "cannot find the config's folder");
    char *settings = json_dumps(indexer->dataset_config.resolved, JSON_COMPACT | JSON_SORT_KEYS);
    if (!settings) return error_memory(err);
    struct digest digest = digest_of(settings, strlen(settings));
    free(settings);
    bool relative = false;
    for (size_t list = 0; list < FILE_LISTS; list++)
        for (size_t i = 0; i < indexer->files[list].count; i++)
            relative |= indexer->files[list].items[i].path[0] != '/';
    if (relative) digest_chain(&digest, folder, strlen(folder));
    /* A later layout or reader makes another index from the same files, under another name. */
    uint32_t revisions[] = {indexer->dataset_config.kind->layout, READER_REVISION};
    if (revisions[0] || revisions[1]) digest_chain(&digest, revisions, sizeof revisions);
    return cache_index_path(indexer->path, indexer->cache_dir, digest, err);
}

static bool cache_is_current(const struct indexer *indexer, bool warn) {
    if (source_files_piped(indexer->files)) return false;
    store_t *store;
    struct error fault;
    int rc = store_open(&store, indexer->path, &fault);
    const char *stamp =
        rc < 0 ? NULL : json_string_value(json_object_get(store_meta(store), "stamp"));
    bool current = stamp && strcmp(stamp, indexer->stamp.text) == 0;
    if (current && store_layout(store) != indexer->dataset_config.kind->layout) {
        rc = error_set(&fault, -EBADMSG, "it has another layout");
        current = false;
    }
    if (current) rc = store_verify(store, indexer->threads, &fault);
    store_close(&store);
    if (rc < 0 && rc != -ENOENT && warn) {
        error_prefix(&fault, "rebuilding the cache %s: ", indexer->path);
        send_warning(indexer, &fault);
    }
    return current && !rc;
}

/* A file that was being written would be served in part, and cached as if whole. */
static int check_unchanged(const struct indexer *indexer, struct error *err) {
    for (size_t list = 0; list < FILE_LISTS; list++)
        for (size_t i = 0; i < indexer->files[list].count; i++)
            if (source_file_changed(&indexer->files[list].items[i]))
                return error_set(
                    err, -EIO,
                    "%s: it changed while it was being read; start again once it is complete",
                    indexer->files[list].items[i].path);
    return 0;
}

static int add_fingerprint(const struct indexer *indexer, const char *name, enum store_role role,
                           struct error *err) {
    struct digest digest =
        store_writer_fingerprint(indexer->writer, role, indexer->dataset_config.kind->name);
    return json_object_set_new(indexer->info, name, json_string(digest_hex(digest).text)) < 0
               ? error_memory(err)
               : 0;
}

static int build(struct indexer *indexer, struct error *err) {
    const struct kind *kind = indexer->dataset_config.kind;
    indexer->info = json_pack("{sssns{}s[]}", "kind", kind->name, "fingerprint", "rows", "lookups");
    if (!indexer->info) return error_memory(err);
    struct index_job job = {
        .settings = indexer->dataset_config.settings,
        .source = &indexer->dataset_config.source,
        .files = indexer->files,
        .threads = indexer->threads,
        .report = &indexer->report,
        .scratch_folder = indexer->cache_dir,
        .writer = indexer->writer,
        .info = indexer->info,
    };
    TRY(kind->index(&job, err));
    TRY(check_unchanged(indexer, err));
    json_int_t bad_rows = json_integer_value(json_object_get(indexer->info, "bad_rows"));
    if (bad_rows) report_note(&indexer->report, LOG_WARNING, "bad rows skipped: %lld", bad_rows);
    TRY(add_fingerprint(indexer, "fingerprint", STORE_CANONICAL, err));
    if (indexer->files[SPLIT_INFER].count)
        TRY(add_fingerprint(indexer, "infer_fingerprint", STORE_INFER, err));
    json_t *meta = json_pack("{sssOsO}", "stamp", indexer->stamp.text, "info", indexer->info,
                             "notes", indexer->report.notes);
    int rc = store_writer_finish(indexer->writer, kind->layout, meta, err);
    json_decref(meta);
    TRY(rc);
    return store_writer_commit(indexer->writer, err);
}

/* Links the index as a version, so that it can still be served after a newer one has replaced it.
 */
static int keep_version(const struct indexer *indexer, struct error *err) {
    store_t *store;
    TRY(store_open(&store, indexer->path, err));
    store_mark_used(store, 0);
    store_use_huge_pages(store);
    const char *fingerprint = wire_text(json_object_get(store_meta(store), "info"), "fingerprint");
    if (cache_keep_version(indexer->path, indexer->cache_dir, indexer->name, fingerprint, err) <
        0) {
        error_prefix(err, "once superseded, this version will not outlast a restart: ");
        send_warning(indexer, err);
    }
    store_close(&store);
    return 0;
}

static int verify_version(struct indexer *indexer, const char *fingerprint, struct error *err) {
    store_t *store;
    if (!cache_version_path(indexer->path, indexer->cache_dir, indexer->name, fingerprint))
        return error_set(err, -EINVAL, "it has no file");
    int rc = store_open(&store, indexer->path, err);
    if (!rc) rc = store_verify(store, indexer->threads, err);
    if (!rc && strcmp(fingerprint,
                      wire_text(json_object_get(store_meta(store), "info"), "fingerprint")) != 0)
        rc = error_set(err, -EBADMSG, "it has another fingerprint");
    if (rc < 0) error_prefix(err, "%s: ", indexer->path);
    store_close(&store);
    return rc;
}

static int find_or_build(struct indexer *indexer, struct error *err) {
    indexer->stamp = digest_hex(source_files_stamp(indexer->files));
    TRY(name_index(indexer, err));
    indexer->cached = cache_is_current(indexer, true);
    if (indexer->cached) return 0;

    int rc = path_make_folder(indexer->cache_dir, 0700, err);
    if (rc < 0) {
        error_prefix(err, "cache_dir: ");
        return rc;
    }
    TRY(store_writer_new(&indexer->writer, indexer->path, indexer->threads, err));
    /* Another daemon may have built it while the writer waited for its lock. */
    indexer->cached = cache_is_current(indexer, false);
    return indexer->cached ? 0 : build(indexer, err);
}

static int run(struct indexer *indexer, const json_t *task, struct error *err) {
    const char *culprit;
    const char *fingerprint = wire_text(task, "fingerprint");
    json_int_t daemon = wire_int(task, "daemon");
    if (daemon && daemon != getppid()) /* it died too early for us to be sent SIGTERM */
        return error_set(err, -ESRCH, "the daemon has ended");
    if (*fingerprint) return verify_version(indexer, fingerprint, err);
    TRY(dataset_config_read(&indexer->dataset_config, json_object_get(task, "keys"), &culprit,
                            err));
    TRY(source_files_list(indexer->files, &indexer->dataset_config.source, &indexer->report, err));
    if (source_files_piped(indexer->files) && !json_is_true(json_object_get(task, "pipes")))
        return 0;
    TRY(find_or_build(indexer, err));
    return keep_version(indexer, err);
}

/* Live streams come first: for the CPU, and when the kernel must kill something for memory. */
static void lower_priority(void) {
    setpriority(PRIO_PROCESS, 0, MIN(getpriority(PRIO_PROCESS, 0) + NICENESS, PRIO_MAX - 1));
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (!score) return;
    fputs("500", score);
    fclose(score);
}

int indexer_main(const char *cache_dir) {
    prctl(PR_SET_NAME, "feederd-index");
    handle_signals();
    json_set_alloc_funcs(allocate_json, free);
    lower_priority();
    setenv("TZ", "UTC0", 1); /* for strptime's %s */

    json_t *task = json_loadf(stdin, 0, NULL);
    struct indexer indexer = {.cache_dir = cache_dir,
                              .name = wire_text(task, "name"),
                              .threads = (size_t)wire_int(task, "threads")};
    struct error err;
    report_init(&indexer.report, send_progress);
    int rc = run(&indexer, task, &err);
    store_writer_destroy(&indexer.writer);
    send_message(rc < 0 ? json_pack("{ss}", "error", err.message)
                        : json_pack("{sssb}", "index",
                                    *indexer.path ? strrchr(indexer.path, '/') + 1 : "", "cached",
                                    indexer.cached));
    json_decref(indexer.info);
    json_decref(task);
    source_files_free(indexer.files);
    report_free(&indexer.report);
    dataset_config_free(&indexer.dataset_config);
    return rc < 0;
}
