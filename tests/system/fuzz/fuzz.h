/* What the libFuzzer targets share. Each runs in the folder that tests/support/fuzz_seeds.py fills.
 */
#pragma once
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "batch/bundle.h"
#include "config/dataset_config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_CHECK(condition) ((condition) ? (void)0 : abort())

/* A message must be one line of UTF-8, whatever the input was. */
static inline void fuzz_check_result(int rc, const struct error *err) {
    FUZZ_CHECK(rc >= 0 || (*err->message && text_valid(span_of(err->message)) &&
                           !strpbrk(err->message, "\n\r\x1b")));
}

/* The path of a file in memory that holds the input. */
static inline const char *fuzz_file(const void *data, size_t size) {
    static int fd = -1;
    static char path[32];
    if (fd < 0) snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", 0));
    FUZZ_CHECK(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    return path;
}

static inline int fuzz_run_kind(const struct dataset_config *dataset_config, struct report *report,
                                struct error *err) {
    struct source_files files[FILE_LISTS];
    store_writer_t *writer = NULL;
    char path[32];
    snprintf(path, sizeof path, "scratch-%d", getpid());
    json_t *info = json_pack("{s{}s[]}", "rows", "lookups");
    int rc = source_files_list(files, &dataset_config->source, report, err);
    if (!rc) rc = store_writer_new(&writer, path, 1, err);
    if (!rc)
        rc = dataset_config->kind->index(&(struct index_job){.settings = dataset_config->settings,
                                                             .source = &dataset_config->source,
                                                             .files = files,
                                                             .threads = 1,
                                                             .report = report,
                                                             .scratch_folder = ".",
                                                             .writer = writer,
                                                             .info = info},
                                         err);
    store_writer_destroy(&writer);
    source_files_free(files);
    json_decref(info);
    return rc;
}

/* The first byte chooses keys from recipes/<target>.json, and the rest is the file of the one that
 * is "". */
static inline int fuzz_index(const char *target, const uint8_t *data, size_t size) {
    static json_t *recipes;
    char path[64];
    snprintf(path, sizeof path, "recipes/%s.json", target);
    if (!recipes) FUZZ_CHECK(recipes = json_load_file(path, 0, NULL));
    if (!size) return 0;
    json_t *settings = json_copy(json_array_get(recipes, *data % json_array_size(recipes))), *value;
    const char *key;
    json_object_foreach (settings, key, value) {
        if (json_is_string(value) && !json_string_length(value))
            json_object_set_new(settings, key, json_string(fuzz_file(data + 1, size - 1)));
    }
    struct dataset_config dataset_config;
    struct report report;
    struct error err;
    report_init(&report, NULL);
    FUZZ_CHECK(dataset_config_read(&dataset_config, settings, &key, &err) == 0);
    fuzz_check_result(fuzz_run_kind(&dataset_config, &report, &err), &err);
    report_free(&report);
    dataset_config_free(&dataset_config);
    json_decref(settings);
    return 0;
}

/* One of the indexes in cache/, of which each kind has one. They stay open. */
static inline struct version *fuzz_version(size_t choice) {
    static struct version *versions[16];
    static glob_t found;
    if (!found.gl_pathc)
        FUZZ_CHECK(glob("cache/*.index", 0, NULL, &found) == 0 &&
                   found.gl_pathc <= COUNT_OF(versions));
    choice %= found.gl_pathc;
    if (!versions[choice])
        FUZZ_CHECK(version_open(&versions[choice], "data", found.gl_pathv[choice],
                                &(struct error){0}) == 0);
    return versions[choice];
}

/* In memory of just the size that was measured. */
static inline void fuzz_fill(const struct plan *plan, struct cursor cursor) {
    if (plan->layout.fixed_size > 1 << 18) return;
    size_t size = bundle_measure_batch(plan, cursor);
    if (size > 1 << 18) return;
    struct bundle bundle = {.start = cursor,
                            .count = 1,
                            .data = aligned_alloc(64, size),
                            .capacity = size,
                            .scratch = malloc(bundle_scratch_size(plan, 1))};
    bundle_fill(&bundle, plan);
    FUZZ_CHECK(bundle.size == size);
    json_decref(bundle_header(&bundle, plan));
    free(bundle.data);
    free(bundle.scratch);
}
