/* Prints the named columns of a file, one JSON array to a line. It lets tests check the readers
 * alone, without the rules of any kind. Any error, or else the notes, go to stderr.
 *
 * usage: dump_source SETTINGS_AS_JSON THREADS COLUMN...
 *
 * A column is text, unless its name ends in "[]" for lists of texts, ":ids" for lists of int32 or
 * ":json" for JSON. A "?" after that makes it optional. The settings may have the keys of
 * tool_table too. A row of a token file ends with whether it continues the row before. */
#include <inttypes.h>
#include <stdlib.h>

#include "source/find_columns.h"
#include "source/io/file_names.h"
#include "source/source.h"

enum { FIRST_COLUMN_ARGUMENT = 3, MAX_COLUMNS = 64 };
enum action { PRINT_ROWS, PRINT_TOTALS, PRINT_COLUMNS, PRINT_FILES };

struct tool {
    bool documents;
    struct source_documents document_keys;
    int64_t print; /* enum action */
    const char *reject;

    struct source_column columns[MAX_COLUMNS];
    uint64_t rows, size, id_sum, largest_block; /* sizes count the first column's ids or bytes */
    bool lacks_bounds;
};

static const struct option_spec tool_table[] = {
    {OPTION(struct tool, documents), .type = OPTION_BOOL},
    {.name = "document",
     .offset = offsetof(struct tool, document_keys.unit),
     .type = OPTION_CHOICE,
     OPTION_WORDS("file", "line", "paragraph")},
    {.name = "dtype",
     .offset = offsetof(struct tool, document_keys.dtype),
     .type = OPTION_CHOICE,
     OPTION_WORDS("uint16", "uint32")},
    {OPTION(struct tool, print), .type = OPTION_CHOICE, .initial = "rows",
     OPTION_WORDS("rows", "totals", "columns", "files")},
    /* The rows whose first column has this text are rejected. */
    {OPTION(struct tool, reject), .type = OPTION_TEXT},
    {0},
};

static json_t *json_of(const struct source_column *column, const void *values, size_t at) {
    if (column->type == COLUMN_INT32) return json_integer(((const int32_t *)values)[at]);
    struct span text = ((const struct span *)values)[at];
    return json_stringn(text.data, text.size);
}

static json_t *field_of(const struct tool *tool, const struct source_block *block, size_t index,
                        size_t row) {
    const struct source_column *column = &tool->columns[index];
    const void *values = block_values(block, index);
    if (!block->columns[index].present) return json_null();
    if (column->lists != LISTS_KEPT) return json_of(column, values, row);
    json_t *list = json_array();
    struct value_range range = block_list(block, index, row);
    for (size_t i = range.first; i < range.end; i++)
        json_array_append_new(list, json_of(column, values, i));
    return list;
}

static bool is_rejected(const struct tool *tool, const struct source_block *block, size_t row) {
    const struct span *texts = block_values(block, 0);
    return tool->reject && span_spells(texts[row], tool->reject);
}

static int reject_rows(void *context, size_t worker, const struct source_block *block,
                       struct error *err) {
    (void)worker;
    for (size_t row = 0; row < block->rows; row++) {
        if (!is_rejected(context, block, row)) continue;
        error_format(err, -EINVAL, "it is rejected");
        TRY(source_reject_row(block, row, err));
    }
    return 0;
}

static void print_row(const struct tool *tool, const struct source_block *block, size_t row) {
    json_t *fields = json_array();
    for (size_t i = 0; i < block->column_count; i++)
        json_array_append_new(fields, field_of(tool, block, i, row));
    if (block->is_token_file)
        json_array_append_new(fields, json_boolean(row == 0 && block->continues_row));
    json_dumpf(fields, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(fields);
}

static void add_to_totals(struct tool *tool, const struct source_block *block) {
    const void *values = block_values(block, 0);
    uint64_t size = 0;
    if (tool->columns[0].type == COLUMN_INT32) {
        size = block_list(block, 0, block->rows - 1).end;
        for (size_t i = 0; i < size; i++) tool->id_sum += ((const uint32_t *)values)[i];
    } else {
        for (size_t i = 0; i < block->rows; i++) size += ((const struct span *)values)[i].size;
    }
    tool->rows += block->rows - block->continues_row;
    tool->size += size;
    tool->largest_block = MAX(tool->largest_block, size);
    tool->lacks_bounds |= block->lacks_bounds;
}

static int take_block(void *context, size_t worker, const struct source_block *block,
                      struct error *err) {
    struct tool *tool = context;
    (void)worker;
    (void)err;
    if (tool->print == PRINT_TOTALS) add_to_totals(tool, block);
    for (size_t row = 0; tool->print == PRINT_ROWS && row < block->rows; row++)
        if (!is_rejected(tool, block, row)) print_row(tool, block, row);
    return 0;
}

static int read_rows(struct tool *tool, const struct source_request *request,
                     const struct source_files *files, struct error *err) {
    struct source_sink sink = {.context = tool, .prepare = reject_rows, .commit = take_block};
    struct source_totals totals = {0};
    TRY(source_read(request, files, &sink, &totals, err));
    if (tool->print != PRINT_TOTALS) return 0;
    printf("{\"rows\": %" PRIu64 ", \"size\": %" PRIu64 ", \"id_sum\": %" PRIu64
           ", \"largest_block\": %" PRIu64 ", \"bad_rows\": %" PRIu64 ", \"lacks_bounds\": %s}\n",
           tool->rows, tool->size, tool->id_sum, tool->largest_block, totals.bad_rows,
           tool->lacks_bounds ? "true" : "false");
    return 0;
}

static int print_columns(const struct source_request *request, const struct source_files *files,
                         struct error *err) {
    bool present[MAX_COLUMNS];
    TRY(source_find_columns(request, files, present, err));
    for (size_t i = 0; i < request->column_count; i++)
        if (present[i]) printf("\"%s\"\n", request->columns[i].name);
    return 0;
}

static int act(struct tool *tool, const struct source_request *request,
               const struct source_files *files, struct error *err) {
    if (tool->print == PRINT_COLUMNS) return print_columns(request, files, err);
    if (tool->print != PRINT_FILES) return read_rows(tool, request, files, err);
    for (size_t i = 0; i < files->count; i++)
        printf("\"%s\"\n", file_name_of(files->items[i].path));
    return 0;
}

/* Cuts the argument down to the column's name. */
static struct source_column column_of(char *argument) {
    struct source_column column = {.key = argument, .name = argument, .type = COLUMN_TEXT};
    struct span name = span_of(argument);
    column.optional = file_name_drop_suffix(&name, "?");
    if (file_name_drop_suffix(&name, ":json")) column.type = COLUMN_JSON;
    if (file_name_drop_suffix(&name, ":ids")) column.type = COLUMN_INT32;
    if (file_name_drop_suffix(&name, "[]") || column.type == COLUMN_INT32)
        column.lists = LISTS_KEPT;
    argument[name.size] = '\0';
    return column;
}

static int dump(struct tool *tool, const struct source_settings *settings, size_t threads,
                char **names, size_t count, struct error *err) {
    for (size_t i = 0; i < count; i++) tool->columns[i] = column_of(names[i]);
    struct report report;
    report_init(&report, NULL);
    struct source_request request = {
        .settings = settings,
        .columns = tool->columns,
        .column_count = count,
        .example = "[a, b]",
        .threads = threads,
        .report = &report,
        .scratch_folder = "/tmp",
        .documents = tool->documents ? &tool->document_keys : NULL,
        .keeps_lines = tool->reject != NULL,
    };
    struct source_files files[FILE_LISTS];
    int rc = source_files_list(files, settings, &report, err);
    if (rc == 0) rc = act(tool, &request, &files[SPLIT_TRAIN], err);
    for (size_t i = 0; rc == 0 && i < json_array_size(report.notes); i++)
        fprintf(stderr, "%s\n",
                json_string_value(json_array_get(json_array_get(report.notes, i), 1)));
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
    struct tool tool = {0};
    struct option_group groups[] = {{source_setting_table, &settings}, {tool_table, &tool}};
    struct option_reading reading = {.noun = "key", .given = given};
    struct error err;
    int rc = options_read(&reading, groups, COUNT_OF(groups), &err);
    if (rc == 0)
        rc = dump(&tool, &settings, threads, argv + FIRST_COLUMN_ARGUMENT, column_count, &err);
    if (rc < 0) fprintf(stderr, "%s\n", err.message);
    json_decref(reading.resolved);
    json_decref(given);
    return rc < 0;
}
