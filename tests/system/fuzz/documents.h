/* What the targets for documents share: they read a file as kind: tokens does, and check its
 * blocks.
 */
#pragma once
#include "fuzz.h"
#include "source/find_columns.h"

/* One way to read a file. */
struct fuzz_reading {
    const char *format;
    struct source_documents documents;
    struct source_column column;
};

/* clang-format off */
#define FUZZ_IDS {.key = "tokens", .name = "input_ids", .type = COLUMN_INT32, .lists = LISTS_KEPT}
#define FUZZ_TEXT {.key = "text", .name = "text", .type = COLUMN_TEXT}
#define FUZZ_JSON {.key = "messages", .name = "messages", .type = COLUMN_JSON}
/* clang-format on */

/* Writes a file in the current folder, for a format that goes by names. Returns its path. */
static inline const char *fuzz_named_file(const char *suffix, const uint8_t *data, size_t size) {
    static char path[64];
    snprintf(path, sizeof path, "scratch-%d%s", getpid(), suffix);
    unlink(path); /* truncating it instead would make the file system flush it */
    FILE *file = fopen(path, "we");
    FUZZ_CHECK(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    return path;
}

static inline int fuzz_check_block(void *context, size_t worker, const struct source_block *block,
                                   struct error *err) {
    const struct source_column *column = context;
    (void)worker;
    (void)err;
    for (size_t row = 0; row < block->rows; row++) {
        if (column->type == COLUMN_INT32) {
            struct value_range list = block_list(block, 0, row);
            FUZZ_CHECK(list.first <= list.end &&
                       list.end * sizeof(int32_t) <= block->columns[0].values.capacity);
        } else {
            FUZZ_CHECK(text_valid(((const struct span *)block_values(block, 0))[row]));
        }
    }
    return 0;
}

static inline void fuzz_read_files(const struct fuzz_reading *reading,
                                   const struct source_settings *settings) {
    struct source_column column = reading->column;
    struct report report;
    report_init(&report, NULL);
    struct source_request request = {.settings = settings,
                                     .columns = &column,
                                     .column_count = 1,
                                     .example = "[text]",
                                     .threads = 1,
                                     .report = &report,
                                     .scratch_folder = ".",
                                     .documents = &reading->documents,
                                     .keeps_lines = true};
    struct source_sink sink = {.context = &column, .commit = fuzz_check_block};
    struct source_files files[FILE_LISTS];
    struct error err;
    int rc = source_files_list(files, settings, &report, &err);
    if (rc == 0) {
        fuzz_check_result(source_read(&request, files, &sink, &(struct source_totals){0}, &err),
                          &err);
        bool present;
        column.optional = true;
        rc = source_find_columns(&request, files, &present, &err);
    }
    fuzz_check_result(rc, &err);
    source_files_free(files);
    report_free(&report);
}

static inline int fuzz_documents(const struct fuzz_reading *reading, const char *path) {
    json_t *given =
        json_pack("{ssssss}", "path", path, "format", reading->format, "bad_rows", "skip");
    struct source_settings settings = {0};
    struct option_group group = {source_setting_table, &settings};
    struct option_reading options = {.noun = "key", .given = given};
    FUZZ_CHECK(options_read(&options, &group, 1, &(struct error){0}) == 0);
    fuzz_read_files(reading, &settings);
    json_decref(options.resolved);
    json_decref(given);
    return 0;
}
