/* Prints the named columns of a file as text, one JSON array to a line. It lets tests check the
 * readers alone, without the rules of any kind. A name that ends in "[]" asks for lists.
 *
 * usage: dump_source SETTINGS_AS_JSON THREADS COLUMN... */
#include <stdlib.h>

#include "source/source.h"

enum { FIRST_COLUMN_ARGUMENT = 3, MAX_COLUMNS = 64 };

static json_t *json_of(struct span text) {
    return json_stringn(text.data, text.size);
}

static json_t *list_of(const struct span *texts, struct value_range range) {
    json_t *list = json_array();
    for (size_t i = range.first; i < range.end; i++) json_array_append_new(list, json_of(texts[i]));
    return list;
}

static int print_rows(void *context, size_t worker, const struct source_block *block,
                      struct error *err) {
    const struct source_column *columns = context;
    (void)worker;
    (void)err;
    for (size_t row = 0; row < block->rows; row++) {
        json_t *fields = json_array();
        for (size_t i = 0; i < block->column_count; i++) {
            const struct span *texts = block_values(block, i);
            bool is_list = columns[i].lists == LISTS_KEPT;
            json_array_append_new(fields, is_list ? list_of(texts, block_list(block, i, row))
                                                  : json_of(texts[row]));
        }
        json_dumpf(fields, stdout, JSON_ENSURE_ASCII);
        putchar('\n');
        json_decref(fields);
    }
    return 0;
}

static int dump(const struct source_settings *settings, size_t threads, char **names, size_t count,
                struct error *err) {
    struct source_column columns[MAX_COLUMNS];
    for (size_t i = 0; i < count; i++) {
        columns[i] = (struct source_column){.key = names[i], .name = names[i], .type = COLUMN_TEXT};
        char *brackets = strstr(names[i], "[]");
        if (!brackets) continue;
        *brackets = '\0';
        columns[i].lists = LISTS_KEPT;
    }
    struct report report;
    report_init(&report, NULL);
    struct source_request request = {
        .settings = settings,
        .columns = columns,
        .column_count = count,
        .example = "[a, b]",
        .threads = threads,
        .report = &report,
        .scratch_folder = "/tmp",
    };
    struct source_sink sink = {.context = columns, .commit = print_rows};
    struct source_totals totals = {0};
    struct source_files files[FILE_LISTS];
    int rc = source_files_list(files, settings, &report, err);
    if (rc == 0) rc = source_read(&request, &files[SPLIT_TRAIN], &sink, &totals, err);
    source_files_free(files);
    report_free(&report);
    return rc;
}

int main(int argc, char **argv) {
    if (argc <= FIRST_COLUMN_ARGUMENT || argc > FIRST_COLUMN_ARGUMENT + MAX_COLUMNS) {
        fputs("usage: dump_source SETTINGS_AS_JSON THREADS COLUMN...\n", stderr);
        return 2;
    }
    json_t *given = json_loads(argv[1], 0, NULL);
    size_t threads = strtoul(argv[2], NULL, 10);
    size_t column_count = (size_t)(argc - FIRST_COLUMN_ARGUMENT);

    struct source_settings settings = {0};
    struct option_group group = {.table = source_setting_table, .target = &settings};
    struct option_reading reading = {.noun = "key", .given = given};
    struct error err;
    int rc = options_read(&reading, &group, 1, &err);
    if (rc == 0) rc = dump(&settings, threads, argv + FIRST_COLUMN_ARGUMENT, column_count, &err);
    if (rc < 0) fprintf(stderr, "%s\n", err.message);
    json_decref(reading.resolved);
    json_decref(given);
    return rc < 0;
}
