#include "kinds/interactions/indexing/side_table.h"

#include <inttypes.h>
#include <stdlib.h>

#include "kinds/common/indexing.h"
#include "kinds/interactions/indexing/field_rows.h"
#include "kinds/interactions/indexing/reading.h"

const struct side_table side_tables[SIDE_TABLES] = {
    [SIDE_USER] = {"user", "user_features", "user_", "user_deep", "user_dense"},
    [SIDE_ITEM] = {"item", "item_features", "item_", "item_deep", "item_dense"},
};

struct side_settings {
    const char *id;
    struct encoder_settings fields;
};

#define FIELD_KEY(key) ENCODER_KEY(offsetof(struct side_settings, fields), key)

static const struct option_spec setting_table[] = {
    {OPTION(struct side_settings, id), OPTION_TEXT, .help = "the column of users or items"},
    {FIELD_KEY(categorical), OPTION_LIST, .may_be_empty = true},
    {FIELD_KEY(hashed), OPTION_SIZES, .min = 1, .max = INT32_MAX - 2},
    {FIELD_KEY(lists), OPTION_MAP, .help = "fields with several values"},
    {FIELD_KEY(dense), OPTION_LIST, .may_be_empty = true},
    {0},
};

/* The settings borrow from *resolved, which the caller releases even after a failure. */
static int read_settings(struct side_settings *settings, const json_t *map, json_t **resolved,
                         struct error *err) {
    *settings = (struct side_settings){0};
    const struct option_group groups[] = {{source_setting_table, NULL}, {setting_table, settings}};
    struct option_reading reading = {.noun = "key", .given = map};
    int rc = options_read(&reading, groups, COUNT_OF(groups), err);
    *resolved = reading.resolved;
    return rc;
}

static int check_fields(const struct encoder_settings *fields, struct error *err) {
    size_t count = json_array_size(fields->categorical) + json_array_size(fields->hashed) +
                   json_object_size(fields->lists) + json_array_size(fields->dense);
    if (count == 0)
        return error_set(
            err, -EINVAL,
            "there are no fields; list its columns in categorical, hashed, lists or dense");
    const char *culprit;
    return field_rows_check(fields, &culprit, err);
}

int side_table_check(const struct side_table *table, const json_t *map, struct error *err) {
    struct side_settings settings;
    json_t *resolved;
    int rc = read_settings(&settings, map, &resolved, err);
    if (!rc) rc = check_fields(&settings.fields, err);
    if (rc < 0) error_prefix(err, "in %s, ", table->key);
    json_decref(resolved);
    return rc;
}

struct loading {
    const struct side_table *table;
    struct field_rows rows;
    struct strtab names; /* the number of a name is that of its row */
    const char *path;    /* of the file that is being read */
    uint64_t rows_in_earlier_files;
};

static int prepare(void *context, size_t worker, const struct source_block *block,
                   struct error *err) {
    struct loading *loading = context;
    return field_rows_prepare(&loading->rows, worker, block, err);
}

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    struct loading *loading = context;
    if (block->path != loading->path) loading->rows_in_earlier_files = loading->names.count;
    loading->path = block->path;
    const struct span *names = block_values(block, block->column_count - 1);
    for (size_t i = 0; i < block->rows; i++) {
        size_t row = loading->names.count;
        uint32_t number;
        TRY(strtab_intern_one(&loading->names, names[i], &number, err));
        if (number == row) continue;
        return error_set(err, -EINVAL,
                         "%s: row %" PRIu64
                         " of its data is a second one for the %s '%s'; keep one",
                         block->path, row - loading->rows_in_earlier_files + 1,
                         loading->table->noun, excerpt(names[i]).text);
    }
    return field_rows_commit(&loading->rows, worker, block, err);
}

static int read_rows(struct loading *loading, const struct side_settings *settings,
                     const struct index_job *job, uint64_t *bad_rows, struct error *err) {
    struct source_column id =
        reading_id_column((enum interactions_side)(loading->table - side_tables), settings->id);
    id.key = "id";
    id.lists = LISTS_REFUSED;
    struct row_extras extras = {.columns = &id, .column_count = 1};
    TRY(field_rows_init(&loading->rows, &settings->fields, extras, job, err));

    const struct row_format *format = &loading->rows.format;
    struct source_request request =
        kind_request(job, format->columns, format->column_count, "[id, age, gender]");
    struct split_sink sink = {.context = loading, .prepare = prepare, .commit = commit};
    struct source_totals totals = {0};
    TRY(source_settings_check_named(job->source, err));
    TRY(kind_read_splits(job, &request, &sink, &totals, err));
    *bad_rows = totals.bad_rows;
    return field_rows_fit(&loading->rows, err);
}

/* The ids without a row. */
struct missing {
    uint32_t count;
    struct span example;
};

static int write_rows(struct loading *loading, const struct id_table *ids,
                      const struct strtab *names, struct missing *missing, struct error *err) {
    for (uint32_t id = 0; id < ids->count; id++) {
        struct span name = strtab_get(names, id_table_event_id(ids, id));
        uint32_t row = strtab_find_one(&loading->names, name);
        if (row == STRTAB_ABSENT && missing->count++ == 0) missing->example = name;
        TRY(field_rows_append(&loading->rows, row == STRTAB_ABSENT ? FIELD_ROW_UNKNOWN : row, err));
    }
    TRY(field_rows_append(&loading->rows, FIELD_ROW_PADDING, err));
    return store_writer_end(loading->rows.job->writer, loading->table->key, "rows", STORE_CANONICAL,
                            err);
}

static int load(struct loading *loading, const struct side_settings *settings,
                const struct id_table *ids, const struct strtab *names, const struct index_job *job,
                struct error *err) {
    const struct side_table *table = loading->table;
    const char *path = job->files[SPLIT_TRAIN].items[0].path;
    uint64_t bad_rows;
    TRY(read_rows(loading, settings, job, &bad_rows, err));
    struct missing missing = {0};
    TRY(write_rows(loading, ids, names, &missing, err));
    if (missing.count == ids->count)
        return error_set(
            err, -EINVAL,
            "%s: it has a row for no %s of the dataset, such as '%s'; check 'id' and 'ids'", path,
            table->noun, excerpt(missing.example).text);
    if (missing.count)
        report_note(job->report, LOG_WARNING,
                    "%s: %" PRIu32 " of %" PRIu32
                    " %ss, such as '%s', have no row in it, so all their fields are unknown",
                    path, missing.count, ids->count, table->noun, excerpt(missing.example).text);

    TRY(field_rows_describe(&loading->rows, table->noun, table->key, table->prefix, err));
    json_t *counts =
        json_pack("{sIsI}", "missing", (json_int_t)missing.count, "bad_rows", (json_int_t)bad_rows);
    return json_object_update_new(json_object_get(job->info, table->key), counts) < 0
               ? error_memory(err)
               : 0;
}

int side_table_write(const struct side_table *table, const json_t *map, const struct id_table *ids,
                     const struct strtab *names, const struct index_job *job, struct error *err) {
    struct source_files files[FILE_LISTS];
    struct index_job side_job = kind_side_job(job, map, files);
    struct side_settings settings;
    json_t *resolved;
    struct loading loading = {.table = table};
    int rc = read_settings(&settings, map, &resolved, err);
    if (!rc) rc = load(&loading, &settings, ids, names, &side_job, err);
    if (rc < 0) error_prefix(err, "%s: ", table->key);
    field_rows_free(&loading.rows);
    strtab_free(&loading.names);
    json_decref(resolved);
    return rc;
}
