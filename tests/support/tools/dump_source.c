/* Prints the named columns of a delimited file as JSON, one row to a line, without any kind's
 * rules. usage: dump_source KEYS_AS_JSON THREADS COLUMN... */
#include <stdlib.h>

#include "source/source.h"

static int print_rows(void *context, size_t worker, const struct source_block *block,
                      struct error *err) {
    (void)context, (void)worker, (void)err;
    for (size_t row = 0; row < block->rows; row++) {
        json_t *fields = json_array();
        for (size_t column = 0; column < block->column_count; column++) {
            struct span text = ((struct span *)block_values(block, column))[row];
            json_array_append_new(fields, json_stringn(text.data, text.size));
        }
        json_dumpf(fields, stdout, JSON_ENSURE_ASCII);
        putchar('\n');
        json_decref(fields);
    }
    return 0;
}

int main(int argc, char **argv) {
    struct source_column columns[64];
    size_t count = 0;
    for (int i = 3; i < argc && count < COUNT_OF(columns); i++)
        columns[count++] = (struct source_column){argv[i], argv[i], .type = COLUMN_TEXT};
    json_t *given = json_loads(argv[1], 0, NULL);
    struct source_settings settings = {0};
    struct source_files files[FILE_LISTS] = {0};
    struct report report;
    struct error err;
    struct option_reading reading = {.noun = "key", .given = given};
    struct source_request request = {&settings,
                                     columns,
                                     count,
                                     "[a, b]",
                                     strtoul(argv[2], NULL, 10),
                                     &report,
                                     .scratch_folder = "/tmp"};
    struct source_totals totals = {0};
    report_init(&report, NULL);
    int rc =
        options_read(&reading, &(struct option_group){source_setting_table, &settings}, 1, &err);
    if (!rc) rc = source_files_list(files, &settings, &report, &err);
    if (!rc)
        rc = source_read(&request, files, &(struct source_sink){.commit = print_rows}, &totals,
                         &err);
    if (rc < 0) fprintf(stderr, "%s\n", err.message);
    source_files_free(files);
    report_free(&report);
    json_decref(reading.resolved);
    json_decref(given);
    return rc < 0;
}
