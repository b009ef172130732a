/* index: streams a table's rows from its files to its index. Memory grows only with the
 * dictionaries, and with queries that are out of order. */
#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "base/temporary.h"
#include "kinds/common/in_parts.h"
#include "kinds/common/indexing.h"
#include "kinds/common/overlap.h"
#include "kinds/table/categories.h"
#include "kinds/table/qid_names.h"
#include "kinds/table/queries.h"
#include "kinds/table/records.h"
#include "source/rows/saved_block.h"

enum { NAMES_SHOWN = 1000 };

/* The columns that a table asks a source for, after the categorical ones. */
enum { TABLE_LABEL, TABLE_WEIGHT, TABLE_QID, TABLE_COLUMNS };

struct index {
    const struct index_job *job;
    struct part_store *parts;            /* NULL without parts */
    const struct source_column *columns; /* of the request, while files are read */
    struct source_features features;
    struct value_list labels;
    struct categories categories;
    bool has_text_qids;
    struct qid_names qid_names;
    struct source_totals totals;
    struct table_shape shape;
    struct overlap overlap;
    bool compares;                      /* there are split files to compare with train */
    size_t declared_width;              /* of the first file whose rows all have one width */
    const char *declared_by;            /* that file */
    const char *with_qid, *without_qid; /* the first file that has such a row */
    uint64_t values;                    /* that are not missing */
    size_t reach;                       /* one past the last feature that any row has */
    bool dense;                         /* some file is in a dense format */

    enum split split; /* that is being read */
    uint64_t rows, words;
    FILE *starts, *sizes; /* scratch files, as the writer takes one array at a time */
    struct queries queries;
    struct records records[THREAD_LIMIT];
};

/* The index in a block of one of the columns above. */
static size_t column_index(const struct index *index, size_t column) {
    return index->categories.encoder.count + column;
}

/* The rows before any of their values are numbered. */
static struct table_rows rows_of(const struct index *index, const struct source_block *block) {
    const void *qids = block_values(block, column_index(index, TABLE_QID));
    return (struct table_rows){.count = block->rows,
                               .labels = block_values(block, column_index(index, TABLE_LABEL)),
                               .weights = block_values(block, column_index(index, TABLE_WEIGHT)),
                               .qids = index->has_text_qids ? NULL : qids,
                               .features = block->features};
}

static bool has_categories(const struct index *index) {
    return index->categories.encoder.count > 0;
}

/* Values are numbered in file order, so the records of rows that have any wait for their commit. */
static bool numbers_values(const struct index *index) {
    return has_categories(index) || index->has_text_qids;
}

static int prepare(void *context, size_t worker, const struct source_block *block,
                   struct error *err) {
    struct index *index = context;
    if (has_categories(index)) TRY(categories_prepare(&index->categories, worker, block, err));
    if (index->has_text_qids)
        TRY(qid_names_prepare(&index->qid_names, worker, block, column_index(index, TABLE_QID),
                              err));
    if (numbers_values(index)) return 0;
    struct table_rows rows = rows_of(index, block);
    return records_encode(&index->records[worker], &rows, index->compares, err);
}

/* A part has the blocks as they were parsed. Making records of those costs no more than checking
 * saved records would, and categories and qids can be numbered only when the parts are joined. */
static int save(void *context, size_t worker, const struct source_block *block, struct array *bytes,
                struct error *err) {
    (void)worker;
    const struct index *index = context;
    return block_save(block, index->columns, bytes, err);
}

static int load(void *context, size_t worker, struct source_block *block, struct span *bytes,
                struct error *err) {
    (void)worker;
    const struct index *index = context;
    TRY(block_load(block, index->columns, bytes, err));
    return categories_check_block(&index->categories, block, err);
}

static int number_and_encode(struct index *index, size_t worker, const struct source_block *block,
                             struct table_rows *rows, struct error *err) {
    if (has_categories(index))
        TRY(categories_commit(&index->categories, worker, block, &rows->features, err));
    if (index->has_text_qids) TRY(qid_names_commit(&index->qid_names, worker, &rows->qids, err));
    return records_encode(&index->records[worker], rows, index->compares, err);
}

static int check_width(struct index *index, const struct source_block *block, struct error *err) {
    size_t width = block->features.width;
    size_t most = index->features.most;
    if (width && !index->declared_by) {
        index->declared_width = width;
        index->declared_by = block->path;
    }
    if (width && width != index->declared_width)
        return error_set(err, -EINVAL,
                         "%s: it has rows of %zu features, but %s has rows of %zu; give all the "
                         "same columns, or move away the file that is not data",
                         block->path, width, index->declared_by, index->declared_width);
    if (most && width > most)
        return error_set(err, -EINVAL,
                         "%s: it has %zu features, more than num_features (%zu); raise that",
                         block->path, width, most);
    index->shape.features = (uint32_t)MAX(index->shape.features, MAX(width, block->features.reach));
    return 0;
}

static int check_qids(struct index *index, const struct source_block *block, size_t with_qid,
                      struct error *err) {
    if (index->has_text_qids && !with_qid)
        return error_set(err, -EINVAL,
                         "%s: qid_type is text, but the rows have no qid; name its column in 'qid'",
                         block->path);
    if (with_qid && !index->with_qid) index->with_qid = block->path;
    if (with_qid < block->rows && !index->without_qid) index->without_qid = block->path;
    if (!index->with_qid || !index->without_qid) return 0;
    return error_set(
        err, -EINVAL,
        "%s: it has rows without a qid, and %s has rows with one; give every row one, or none",
        index->without_qid, index->with_qid);
}

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    struct index *index = context;
    struct records *records = &index->records[worker];
    TRY(check_width(index, block, err));
    struct table_rows rows = rows_of(index, block);
    if (numbers_values(index)) TRY(number_and_encode(index, worker, block, &rows, err));
    TRY(check_qids(index, block, records->with_qid, err));
    if (records->with_qid) TRY(queries_add(&index->queries, rows.qids, rows.count, err));
    index->shape.has_weight |= records->with_weight > 0;
    for (size_t i = 0; i < block->rows; i++) ((uint64_t *)records->starts.data)[i] += index->words;
    index->rows += block->rows;
    index->words += records->words.size / sizeof(uint32_t);
    index->values += records->values;
    index->reach = MAX(index->reach, records->reach);
    index->dense |= !block->features.sparse;
    if (fwrite(records->starts.data, records->starts.size, 1, index->starts) != 1 ||
        fwrite(records->sizes.data, records->sizes.size, 1, index->sizes) != 1)
        return temporary_scratch_failed(err);
    if (index->compares)
        TRY(overlap_add(&index->overlap, index->job, index->split, records->hashes.data,
                        block->rows, err));
    return store_writer_append(index->job->writer, records->words.data, records->words.size, err);
}

static void close_scratch_files(struct index *index) {
    if (index->starts) fclose(index->starts);
    if (index->sizes) fclose(index->sizes);
    index->starts = NULL;
    index->sizes = NULL;
}

static int begin_split(void *context, enum split split, struct error *err) {
    struct index *index = context;
    index->split = split;
    index->rows = 0;
    index->words = 0;
    index->queries = (struct queries){.runs.folder = index->job->scratch_folder};
    index->starts = temporary_scratch(index->job->scratch_folder);
    index->sizes = temporary_scratch(index->job->scratch_folder);
    return index->starts && index->sizes ? 0 : temporary_scratch_failed(err);
}

/* Sets a split's number in a field of the info that has one for each split. */
static int write_queries(struct index *index, enum split split, struct error *err) {
    const struct index_job *job = index->job;
    struct query_totals totals;
    TRY(queries_write(&index->queries, job->writer, split, &totals, err));
    queries_free(&index->queries);
    TRY(kind_add_split_count(job, "queries", split, totals.count, err));
    return kind_add_split_count(job, "longest_query", split, totals.longest, err);
}

static int end_split(void *context, enum split split, struct error *err) {
    struct index *index = context;
    const struct index_job *job = index->job;
    const char *name = split_names[split];
    if (!index->rows && split == SPLIT_TRAIN)
        return kind_explain_no_rows(job, index->totals.bad_rows, err);
    if (split == SPLIT_TRAIN) TRY(categories_finish_fit(&index->categories, err));
    TRY(kind_add_split(job, split, index->rows, err));
    TRY(store_writer_end(job->writer, name, "records", STORE_CANONICAL, err));
    TRY(store_writer_add_file(job->writer, name, "starts", STORE_DERIVED, index->starts, err));
    TRY(store_writer_add_file(job->writer, name, "sizes", STORE_DERIVED, index->sizes, err));
    close_scratch_files(index);
    return index->with_qid ? write_queries(index, split, err) : 0;
}

static int read_splits(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    const struct table_settings *settings = job->settings;
    bool labelled = index->shape.has_label;
    const struct source_column own_columns[TABLE_COLUMNS] = {
        {"label", labelled ? settings->label : NULL, .type = COLUMN_FLOAT,
         .remedy = "set label: none", .position = labelled,
         .value_remedy = "list the names of the classes in 'labels'",
         .labels = settings->labels ? &index->labels : NULL,
         .role = labelled ? ROLE_LABEL : ROLE_NONE},
        {"weight", settings->weight, .type = COLUMN_FLOAT,
         .position = settings->csv_weights ? 2 : 0, .role = ROLE_WEIGHT},
        {"qid", settings->qid, .type = index->has_text_qids ? COLUMN_ID : COLUMN_INTEGER,
         .value_remedy = "set qid_type: text", .id_noun = index->has_text_qids ? "query" : NULL,
         .role = ROLE_QID}};
    const struct row_format *categorical = &index->categories.format;
    size_t count = categorical->column_count + TABLE_COLUMNS;
    struct source_column *columns = array_zeroed(count, sizeof *columns);
    if (!columns) return error_memory(err);
    memcpy(columns, categorical->columns, categorical->column_count * sizeof *columns);
    memcpy(columns + categorical->column_count, own_columns, sizeof own_columns);

    struct source_request request = kind_request(job, columns, count, "[label, f1..f10]");
    request.features = &index->features;
    request.unlabelled = !labelled;
    request.parts = index->parts;
    index->columns = columns;
    struct split_sink sink = {.context = index,
                              .begin = begin_split,
                              .prepare = prepare,
                              .commit = commit,
                              .end = end_split,
                              .part_steps = {.save = save, .load = load, .finish = prepare}};
    int rc = kind_read_splits(job, &request, &sink, &index->totals, err);
    free(columns);
    return rc;
}

/* For names that are too many to show, so that two tables can still be compared. */
static int add_hash_of_names(const struct index_job *job, const json_t *names, struct error *err) {
    struct digest digest = {0};
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        digest_chain(&digest, json_string_value(name), json_string_length(name));
    }
    return kind_add_info(job, json_pack("{ss}", "feature_names_hash", digest_hex(digest).text),
                         err);
}

static int describe(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    uint64_t overlap;
    TRY(overlap_count(&index->overlap, &overlap, err));
    overlap_warn(job, overlap);
    if (index->dense && index->reach < index->declared_width)
        report_note(job->report, LOG_WARNING,
                    "the last feature has no value in any row; if rows just end in a delimiter, "
                    "list the real ones in 'columns'");
    json_t *names =
        json_array_size(index->features.names) <= NAMES_SHOWN ? index->features.names : NULL;
    if (!names && index->features.names) TRY(add_hash_of_names(job, index->features.names, err));
    json_t *fields =
        json_pack("{sIsIsIsIsIsO*sO*}", "num_features", (json_int_t)index->shape.features,
                  "num_values", (json_int_t)index->values, "bytes", (json_int_t)index->totals.bytes,
                  "bad_rows", (json_int_t)index->totals.bad_rows, "overlap", (json_int_t)overlap,
                  "feature_names", names, "labels", index->labels.values);
    return kind_add_info(job, fields, err);
}

/* pandas and Spark take such a column out of the files, which moves the others up. */
static void warn_of_partitions(const struct index_job *job) {
    const char *path = job->files[SPLIT_TRAIN].items[0].path;
    const char *equals = strchr(path, '=');
    if (equals && strchr(equals, '/'))
        report_note(
            job->report, LOG_WARNING,
            "%s: a partition column, kept in folder names as key=value, is read only if 'label' or "
            "'features' names it; make sure that it is not the label, and set 'label'",
            path);
}

static int build(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    const struct table_settings *settings = job->settings;
    if (settings->features)
        TRY(source_expand_names(settings->features, &index->features.listed, err));
    if (!settings->label) warn_of_partitions(job);
    index->features.most = (size_t)MAX(settings->num_features, 0);
    bool accepts_rounding = settings->categorical && !json_array_size(settings->categorical);
    index->features.warns_of_rounding = !accepts_rounding;
    index->shape.features = (uint32_t)index->features.most;
    index->shape.has_label = table_has_label(settings);
    index->has_text_qids = settings->qid_type == QID_TEXT;
    index->compares = job->files[SPLIT_VALID].count || job->files[SPLIT_TEST].count;
    TRY(value_list_init(&index->labels, settings->labels, err));
    TRY(categories_init(&index->categories, settings->categorical, err));
    TRY(read_splits(index, err));
    if (job->parts.shards) return 0;
    if (!index->shape.features)
        return error_set(
            err, -ENODATA, "%s: no row has a feature; check the file, or set num_features%s",
            job->files[SPLIT_TRAIN].items[0].path,
            index->shape.has_label ? "; if its one column is a feature, set label: none" : "");
    index->shape.has_qid = index->with_qid != NULL;
    TRY(store_writer_add(job->writer, "table", "shape", STORE_CANONICAL, &index->shape,
                         sizeof index->shape, err));
    TRY(categories_write(&index->categories, job, err));
    if (index->has_text_qids) TRY(qid_names_write(&index->qid_names, job, err));
    return describe(index, err);
}

static int index_once(const struct index_job *job, struct part_store *parts, struct error *err) {
    struct index index = {.job = job, .parts = parts};
    int rc = build(&index, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) records_free(&index.records[i]);
    close_scratch_files(&index);
    source_features_free(&index.features);
    categories_free(&index.categories);
    qid_names_free(&index.qid_names);
    queries_free(&index.queries);
    value_list_free(&index.labels);
    overlap_free(&index.overlap);
    return rc;
}

int table_index(const struct index_job *job, struct error *err) {
    const struct kind_parts rules = {.kind = &table_kind, .index = index_once};
    return kind_index_in_parts(job, &rules, err);
}
