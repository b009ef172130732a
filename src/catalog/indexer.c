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
    struct digest_text stamp;
    char path[PATH_MAX];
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

/* A JSON value that could not be made would read as a key that was not given. So none ever fails.
 */
static void *allocate_json(size_t size) {
    void *memory = malloc(size);
    if (memory) return memory;
    dprintf(STDOUT_FILENO, "\n{\"error\":\"out of memory\"}\n");
    temporary_exit(1);
}

static void say(json_t *message) {
    json_dumpf(message, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(message);
}

static void say_warning(const struct indexer *x, struct error *cause) {
    error_prefix(cause, "%s: ", x->name);
    say(json_pack("{ss}", "warning", cause->message));
}

static void say_progress(const char *text) {
    say(json_pack("{ss}", "progress", text));
}

/* One file for each set of keys (and folder, if a path is relative), replaced when the sources
 * change. */
static int name_index(struct indexer *x, struct error *err) {
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder)) return error_system(err, "cannot find the config's folder");
    char *settings = json_dumps(x->dataset_config.resolved, JSON_COMPACT | JSON_SORT_KEYS);
    if (!settings) return error_memory(err);
    struct digest digest = digest_of(settings, strlen(settings));
    free(settings);
    bool relative = false;
    for (size_t list = 0; list < FILE_LISTS; list++)
        for (size_t i = 0; i < x->files[list].count; i++)
            relative |= x->files[list].items[i].path[0] != '/';
    if (relative) digest_chain(&digest, folder, strlen(folder));
    /* A later layout or reader makes another index from the same files, under another name. */
    uint32_t revisions[] = {x->dataset_config.kind->layout, READER_REVISION};
    if (revisions[0] || revisions[1]) digest_chain(&digest, revisions, sizeof revisions);
    return cache_index_path(x->path, x->cache_dir, digest, err);
}

static bool cache_is_current(const struct indexer *x, bool warn) {
    if (source_files_piped(x->files)) return false;
    store_t *store;
    struct error fault;
    int rc = store_open(&store, x->path, &fault);
    const char *stamp =
        rc < 0 ? NULL : json_string_value(json_object_get(store_meta(store), "stamp"));
    bool current = stamp && strcmp(stamp, x->stamp.text) == 0;
    if (current && store_layout(store) != x->dataset_config.kind->layout) {
        rc = error_set(&fault, -EBADMSG, "it has another layout");
        current = false;
    }
    if (current) rc = store_verify(store, x->threads, &fault);
    store_close(&store);
    if (rc < 0 && rc != -ENOENT && warn) {
        error_prefix(&fault, "rebuilding the cache %s: ", x->path);
        say_warning(x, &fault);
    }
    return current && !rc;
}

/* A file that was being written would be served in part, and cached as if whole. */
static int check_unchanged(const struct indexer *x, struct error *err) {
    for (size_t list = 0; list < FILE_LISTS; list++)
        for (size_t i = 0; i < x->files[list].count; i++)
            if (source_file_changed(&x->files[list].items[i]))
                return error_set(
                    err, -EIO,
                    "%s: it changed while it was being read; start again once it is complete",
                    x->files[list].items[i].path);
    return 0;
}

static int add_fingerprint(const struct indexer *x, const char *name, enum store_role role,
                           struct error *err) {
    struct digest digest = store_writer_fingerprint(x->writer, role, x->dataset_config.kind->name);
    return json_object_set_new(x->info, name, json_string(digest_hex(digest).text)) < 0
               ? error_memory(err)
               : 0;
}

static int build(struct indexer *x, struct error *err) {
    const struct kind *kind = x->dataset_config.kind;
    x->info = json_pack("{sssns{}s[]}", "kind", kind->name, "fingerprint", "rows", "lookups");
    if (!x->info) return error_memory(err);
    struct index_job job = {x->dataset_config.settings,
                            &x->dataset_config.source,
                            x->files,
                            x->threads,
                            &x->report,
                            x->cache_dir,
                            x->writer,
                            x->info};
    TRY(kind->index(&job, err));
    TRY(check_unchanged(x, err));
    json_int_t bad_rows = json_integer_value(json_object_get(x->info, "bad_rows"));
    if (bad_rows) report_note(&x->report, LOG_WARNING, "bad rows skipped: %lld", bad_rows);
    TRY(add_fingerprint(x, "fingerprint", STORE_CANONICAL, err));
    if (x->files[SPLIT_INFER].count) TRY(add_fingerprint(x, "infer_fingerprint", STORE_INFER, err));
    json_t *meta =
        json_pack("{sssOsO}", "stamp", x->stamp.text, "info", x->info, "notes", x->report.notes);
    int rc = store_writer_finish(x->writer, kind->layout, meta, err);
    json_decref(meta);
    TRY(rc);
    return store_writer_commit(x->writer, err);
}

/* So that it can still be served once it is superseded. */
static int keep_version(const struct indexer *x, struct error *err) {
    store_t *store;
    TRY(store_open(&store, x->path, err));
    store_mark_used(store, 0);
    const char *fingerprint = wire_text(json_object_get(store_meta(store), "info"), "fingerprint");
    if (cache_keep_version(x->path, x->cache_dir, x->name, fingerprint, err) < 0) {
        error_prefix(err, "once superseded, this version will not outlast a restart: ");
        say_warning(x, err);
    }
    store_close(&store);
    return 0;
}

static int verify_version(struct indexer *x, const char *fingerprint, struct error *err) {
    store_t *store;
    if (!cache_version_path(x->path, x->cache_dir, x->name, fingerprint))
        return error_set(err, -EINVAL, "it has no file");
    int rc = store_open(&store, x->path, err);
    if (!rc) rc = store_verify(store, x->threads, err);
    if (!rc && strcmp(fingerprint,
                      wire_text(json_object_get(store_meta(store), "info"), "fingerprint")) != 0)
        rc = error_set(err, -EBADMSG, "it has another fingerprint");
    if (rc < 0) error_prefix(err, "%s: ", x->path);
    store_close(&store);
    return rc;
}

static int find_or_build(struct indexer *x, struct error *err) {
    int rc;
    x->stamp = digest_hex(source_files_stamp(x->files));
    TRY(name_index(x, err));
    if ((x->cached = cache_is_current(x, true))) return 0;

    if ((rc = path_make_folder(x->cache_dir, 0700, err)) < 0) error_prefix(err, "cache_dir: ");
    TRY(rc);
    TRY(store_writer_new(&x->writer, x->path, x->threads, err));
    /* Another daemon may have built it while we waited for the lock. */
    return (x->cached = cache_is_current(x, false)) ? 0 : build(x, err);
}

static int run(struct indexer *x, const json_t *task, struct error *err) {
    const char *culprit, *fingerprint = wire_text(task, "fingerprint");
    json_int_t daemon = wire_int(task, "daemon");
    if (daemon && daemon != getppid()) /* it died too early for us to be sent SIGTERM */
        return error_set(err, -ESRCH, "the daemon has ended");
    if (*fingerprint) return verify_version(x, fingerprint, err);
    TRY(dataset_config_read(&x->dataset_config, json_object_get(task, "keys"), &culprit, err));
    TRY(source_files_list(x->files, &x->dataset_config.source, &x->report, err));
    if (source_files_piped(x->files) && !json_is_true(json_object_get(task, "pipes"))) return 0;
    TRY(find_or_build(x, err));
    return keep_version(x, err);
}

int indexer_main(const char *cache_dir) {
    prctl(PR_SET_NAME, "feederd-index");
    handle_signals();
    json_set_alloc_funcs(allocate_json, free);
    setpriority(PRIO_PROCESS, 0, MIN(getpriority(PRIO_PROCESS, 0) + NICENESS, PRIO_MAX - 1));
    FILE *score = fopen("/proc/self/oom_score_adj", "we"); /* if memory runs out, we go first */
    if (score) fputs("500", score), fclose(score);
    setenv("TZ", "UTC0", 1); /* for strptime's %s */

    json_t *task = json_loadf(stdin, 0, NULL);
    struct indexer x = {cache_dir, wire_text(task, "name"),
                        .threads = (size_t)wire_int(task, "threads")};
    struct error err;
    report_init(&x.report, say_progress);
    int rc = run(&x, task, &err);
    store_writer_destroy(&x.writer);
    say(rc < 0 ? json_pack("{ss}", "error", err.message)
               : json_pack("{sssb}", "index", *x.path ? strrchr(x.path, '/') + 1 : "", "cached",
                           x.cached));
    json_decref(x.info);
    json_decref(task);
    source_files_free(x.files);
    report_free(&x.report);
    dataset_config_free(&x.dataset_config);
    return rc < 0;
}
