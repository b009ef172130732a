#include "catalog/indexer.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/temporary.h"
#include "catalog/cache.h"
#include "config/dataset_config.h"
#include "kinds/common/lookup.h"
#include "wire/message.h"

enum { NICENESS = 10 };

/* Another daemon's lock is polled, because the holder may rename the file and keep it locked. A
 * sweep of the cache takes it too, but only for a moment. */
enum { POLL_MS = 10, SILENT_LOCK_POLLS = 10 };

/* How long a process that has the index open for writing is given to finish. */
enum { WRITER_POLLS = 200 };

struct indexer {
    const char *cache_dir, *name;
    const char *wanted_fingerprint; /* empty, unless the task is to verify a kept version */
    size_t threads;
    struct dataset_config dataset_config;
    struct report report;
    struct source_files files[FILE_LISTS];
    subwords_t *subwords;     /* NULL if the dataset has no pretrained tokenizer */
    struct digest_text stamp; /* changes when a source file does */
    char folder[PATH_MAX];    /* of the config */
    struct cache_name index_name;
    char path[PATH_MAX]; /* of the index */
    store_writer_t *writer;
    store_t *store; /* the index once it is known to be sound, with a lease that keeps it so */
    json_t *info;
    bool cached;
    bool kept;
    bool postponed;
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

static void send_waits(void) {
    send_message(json_pack("{sb}", "waits", true));
}

static int set_index(struct indexer *indexer, const char *name, struct error *err) {
    snprintf(indexer->index_name.text, sizeof indexer->index_name.text, "%s", name);
    return path_resolve(indexer->path, indexer->cache_dir, name, err);
}

static int name_index(struct indexer *indexer, struct error *err) {
    if (!getcwd(indexer->folder, sizeof indexer->folder))
        return error_system(err, "cannot find the config's folder");
    bool relative = false;
    for (size_t list = 0; list < FILE_LISTS; list++)
        for (size_t i = 0; i < indexer->files[list].count; i++)
            relative |= indexer->files[list].items[i].path[0] != '/';
    struct cache_name name;
    TRY(cache_index_name(&name, &indexer->dataset_config, relative ? indexer->folder : NULL, err));
    if (indexer->subwords) cache_add_tokenizer(&name, subwords_digest(indexer->subwords));
    return set_index(indexer, name.text, err);
}

/* Checks that the open index is the one that was asked for. */
typedef int check_fn(const struct indexer *indexer, struct error *err);

static int fail_for_writer(struct error *err) {
    return error_set(err, -EBADMSG, "another process has it open for writing");
}

static int open_with_lease(struct indexer *indexer, struct error *err) {
    TRY(store_open(&indexer->store, indexer->path, err));
    for (size_t polls = 0; !store_take_lease(indexer->store); polls++) {
        if (polls == WRITER_POLLS) return fail_for_writer(err);
        clock_sleep_ms(POLL_MS);
    }
    return 0;
}

/* Opens and checks the index, and tells the daemon of any damage, as it may be serving that file.
 * The index stays open if it is sound. */
static int check_index(struct indexer *indexer, check_fn *check, struct error *err) {
    struct stat status;
    bool exists = stat(indexer->path, &status) == 0;
    int rc = open_with_lease(indexer, err);
    if (!rc) rc = check(indexer, err);
    if (!rc) rc = store_verify(indexer->store, indexer->threads, err);
    if (!rc) {
        store_check_lease(indexer->store);
        if (!store_is_damaged(indexer->store)) return 0;
        rc = fail_for_writer(err);
    }
    store_close(&indexer->store);
    if (rc == -EBADMSG && exists)
        send_message(
            json_pack("{s[II]}", "damaged", (json_int_t)status.st_dev, (json_int_t)status.st_ino));
    return rc;
}

/* Fails with -ESTALE if the sources have changed since. feederd 0.1.0 did not record the name. */
static int check_current(const struct indexer *indexer, struct error *err) {
    const store_t *store = indexer->store;
    const char *written_as = wire_text(store_meta(store), "name");
    if (*written_as && strcmp(written_as, indexer->index_name.text) != 0)
        return error_set(err, -EBADMSG, "another index has been copied over it");
    if (strcmp(wire_text(store_meta(store), "stamp"), indexer->stamp.text) != 0)
        return error_set(err, -ESTALE, "its sources have changed");
    if (store_layout(store) != indexer->dataset_config.kind->layout)
        return error_set(err, -EBADMSG, "it has another layout");
    return 0;
}

static bool cache_is_current(struct indexer *indexer, bool warn) {
    if (source_files_piped(indexer->files)) return false;
    struct error fault;
    int rc = check_index(indexer, check_current, &fault);
    if (rc < 0 && rc != -ENOENT && rc != -ESTALE && warn) {
        error_prefix(&fault, "rebuilding the cache %s: ", indexer->path);
        send_warning(indexer, &fault);
    }
    return rc == 0;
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
        .subwords = indexer->subwords,
        .writer = indexer->writer,
        .keys = indexer->dataset_config.resolved,
        .info = indexer->info,
    };
    TRY(kind->index(&job, err));
    subwords_close(&indexer->subwords);
    /* A file that was being written would be served in part, and cached as if whole. */
    TRY(source_files_check_unchanged(indexer->files, err));
    json_int_t bad_rows = json_integer_value(json_object_get(indexer->info, "bad_rows"));
    if (bad_rows) report_note(&indexer->report, LOG_WARNING, "bad rows skipped: %lld", bad_rows);
    TRY(add_fingerprint(indexer, "fingerprint", STORE_CANONICAL, err));
    if (indexer->files[SPLIT_INFER].count)
        TRY(add_fingerprint(indexer, "infer_fingerprint", STORE_INFER, err));
    json_t *meta =
        json_pack("{sssssOsO}", "name", indexer->index_name.text, "stamp", indexer->stamp.text,
                  "info", indexer->info, "notes", indexer->report.notes);
    int rc = store_writer_finish(indexer->writer, kind->layout, meta, err);
    json_decref(meta);
    TRY(rc);
    return store_writer_commit(indexer->writer, err);
}

static const char *fingerprint_of(const store_t *store) {
    return wire_text(json_object_get(store_meta(store), "info"), "fingerprint");
}

/* Links the index as a version, so that it can still be served once a newer one has replaced it. */
static void keep_version(struct indexer *indexer) {
    const store_t *store = indexer->store;
    store_mark_used(store, 0);
    store_use_huge_pages(store);
    struct cache_name prefix =
        cache_version_prefix(indexer->name, &indexer->dataset_config, indexer->folder);
    struct error fault;
    int rc = cache_keep_version(indexer->path, indexer->cache_dir, &prefix, fingerprint_of(store),
                                &fault);
    indexer->kept = rc == 0;
    if (rc < 0) {
        error_prefix(&fault, "once superseded, this version will not outlast a restart: ");
        send_warning(indexer, &fault);
    }
}

static int check_version(const struct indexer *indexer, struct error *err) {
    if (strcmp(indexer->wanted_fingerprint, fingerprint_of(indexer->store)) != 0)
        return error_set(err, -EBADMSG, "it has another fingerprint");
    return 0;
}

static int verify_version(struct indexer *indexer, const char *file, struct error *err) {
    TRY(set_index(indexer, file, err));
    indexer->kept = true;
    int rc = check_index(indexer, check_version, err);
    if (rc < 0) error_prefix(err, "%s: ", indexer->path);
    return rc;
}

static int start_writing(struct indexer *indexer, struct error *err) {
    for (size_t polls = 0;; polls++) {
        int rc = store_writer_new(&indexer->writer, indexer->path, indexer->threads, err);
        if (rc != -EBUSY) return rc;
        if (polls == SILENT_LOCK_POLLS) {
            send_waits();
            send_progress("waiting for another indexer, which is writing the same index");
        }
        clock_sleep_ms(POLL_MS);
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

struct comparison {
    const struct indexer *indexer;
    const store_t *previous;
};

static void warn_of_moved_ids(void *context) {
    const struct comparison *comparison = context;
    const struct indexer *indexer = comparison->indexer;
    const char *const *lookups = indexer->dataset_config.kind->mapped_lookups;
    for (size_t i = 0; lookups && lookups[i]; i++) {
        if (!lookup_has_moved_ids(comparison->previous, indexer->store, lookups[i])) continue;
        struct error warning;
        error_set(&warning, -ESTALE,
                  "some %s ids now stand for other names than in the previous version, so its "
                  "embeddings do not fit; to keep ids stable, set %s_map to a saved lookup",
                  lookups[i], lookups[i]);
        send_warning(indexer, &warning);
    }
}

/* Builds the index, opens it, and compares it with the one that it replaces, if there is one. */
static int rebuild(struct indexer *indexer, struct error *err) {
    store_t *previous = NULL;
    struct error absent;
    store_open(&previous, indexer->path, &absent);
    int rc = build(indexer, err);
    store_writer_destroy(&indexer->writer); /* while that is open, there can be no lease */
    if (!rc) rc = open_with_lease(indexer, err);
    if (!rc && previous)
        store_read(previous, warn_of_moved_ids, &(struct comparison){indexer, previous});
    store_close(&previous);
    return rc;
}

static int find_or_build(struct indexer *indexer, bool may_build, struct error *err) {
    make_stamp(indexer);
    TRY(name_index(indexer, err));
    indexer->cached = cache_is_current(indexer, may_build);
    indexer->postponed = !indexer->cached && !may_build;
    if (indexer->cached || indexer->postponed) return 0;

    int rc = path_make_folder(indexer->cache_dir, 0700, err);
    if (rc < 0) {
        error_prefix(err, "cache_dir: ");
        return rc;
    }
    TRY(start_writing(indexer, err));
    /* Another daemon may have built it while we waited for the lock. */
    indexer->cached = cache_is_current(indexer, false);
    if (!indexer->cached) return rebuild(indexer, err);
    store_writer_destroy(&indexer->writer);
    return 0;
}

static int run(struct indexer *indexer, const json_t *task, struct error *err) {
    const char *culprit;
    json_int_t daemon = wire_int(task, "daemon");
    if (daemon && daemon != getppid()) /* it died too early for us to be sent SIGTERM */
        return error_set(err, -ESRCH, "the daemon has ended");
    if (*indexer->wanted_fingerprint) return verify_version(indexer, wire_text(task, "file"), err);
    TRY(dataset_config_read(&indexer->dataset_config, json_object_get(task, "keys"), &culprit,
                            err));
    TRY(source_files_list(indexer->files, &indexer->dataset_config.source, &indexer->report, err));
    bool is_piped = source_files_piped(indexer->files);
    if (is_piped && !json_is_true(json_object_get(task, "pipes"))) return 0;
    if (is_piped) send_waits();
    struct subwords_keys keys = dataset_config_subwords(&indexer->dataset_config);
    const char *python = wire_text(task, "python");
    if (keys.tokenizer) TRY(subwords_open(&indexer->subwords, keys, python, &indexer->report, err));
    bool may_build = is_piped || !json_is_false(json_object_get(task, "may_build"));
    TRY(find_or_build(indexer, may_build, err));
    if (!indexer->postponed) keep_version(indexer);
    return 0;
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
    struct indexer indexer = {.cache_dir = cache_dir,
                              .name = wire_text(task, "name"),
                              .wanted_fingerprint = wire_text(task, "fingerprint"),
                              .threads = (size_t)wire_int(task, "threads")};
    struct error err;
    report_init(&indexer.report, send_progress);
    int rc = chdir(folder) == 0 ? run(&indexer, task, &err)
                                : error_system(&err, "cannot enter %s", folder);
    subwords_close(&indexer.subwords);
    store_writer_destroy(&indexer.writer);
    if (rc < 0)
        send_message(json_pack("{ss}", "error", err.message));
    else if (indexer.postponed)
        send_message(json_pack("{sb}", "postponed", true));
    else
        send_message(json_pack("{sssbsb}", "index", indexer.index_name.text, "cached",
                               indexer.cached, "kept", indexer.kept));
    if (rc == 0 && indexer.store && wire_int(task, "daemon")) await_daemon();
    store_close(&indexer.store);
    json_decref(indexer.info);
    json_decref(task);
    source_files_free(indexer.files);
    report_free(&indexer.report);
    dataset_config_free(&indexer.dataset_config);
    return rc < 0;
}
