#include "kinds/common/indexing.h"

#include <assert.h>

#include "base/fraction.h"
#include "source/io/location.h"
#include "source/rows/bad_value.h"
#include "source/rows/survey.h"
#include "source/unlabelled.h"

struct source_request kind_request(const struct index_job *job, const struct source_column *columns,
                                   size_t count, const char *example) {
    return (struct source_request){
        .settings = job->source,
        .columns = columns,
        .column_count = count,
        .example = example,
        .threads = job->threads,
        .report = job->report,
        .scratch_folder = job->scratch_folder,
    };
}

static int read_splits(const struct index_job *job, const struct source_request *request,
                       const struct split_sink *sink, struct source_totals *totals,
                       struct error *err) {
    assert(job->files[SPLIT_TRAIN].count);
    const struct source_sink blocks = {.context = sink->context,
                                       .prepare = sink->prepare,
                                       .commit = sink->commit,
                                       .part_steps = sink->part_steps};
    bool is_shard = job->parts.shards > 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        const struct source_files *files = &job->files[split];
        if (!files->count) continue;
        if (sink->begin && !is_shard) TRY(sink->begin(sink->context, split, err));
        if (split == SPLIT_INFER)
            TRY(source_read_unlabelled(request, files, &blocks, totals, err));
        else
            TRY(source_read(request, files, &blocks, totals, err));
        if (is_shard) continue;
        survey_end_split(request->survey, job->report, split_names[split]);
        if (sink->end) TRY(sink->end(sink->context, split, err));
    }
    return 0;
}

int kind_read_splits(const struct index_job *job, const struct source_request *request,
                     const struct split_sink *sink, struct source_totals *totals,
                     struct error *err) {
    struct survey survey = {0};
    struct source_request surveyed = *request;
    surveyed.survey = &survey;
    int rc = read_splits(job, &surveyed, sink, totals, err);
    /* A misspelt name is the cause of whatever its empty values have led to. */
    bool has_seen_all = (rc == 0 || rc == -ENODATA) && !job->parts.shards;
    if (has_seen_all && survey_check_fields(&survey, err) < 0) rc = err->code;
    survey_free(&survey);
    return rc;
}

int kind_spell_id(const struct index_job *job, const char *noun, struct span *name,
                  struct cell_spelling *buffer, struct error *err) {
    struct cell cell = {.type = CELL_TEXT, .text = *name};
    if (job->source->ids != IDS_NUMBERS || cell_numeric_id(&cell, buffer, name)) return 0;
    return bad_value_rounded_id(noun, *name, err);
}

const struct source_files *kind_files_of(const struct index_job *job, const json_t *paths) {
    size_t list = SPLIT_COUNT;
    while (list < FILE_LISTS && job->source->paths[list] != paths) list++;
    assert(paths && list < FILE_LISTS);
    return &job->files[list];
}

struct index_job kind_side_job(const struct index_job *job, const json_t *map,
                               struct source_files files[FILE_LISTS]) {
    const struct source_settings *const *tables = job->source->side_tables;
    size_t list = SPLIT_COUNT;
    while (list < FILE_LISTS && !(tables[list] && tables[list]->given == map)) list++;
    assert(list < FILE_LISTS);
    memset(files, 0, FILE_LISTS * sizeof *files);
    files[SPLIT_TRAIN] = job->files[list];
    struct index_job side = *job;
    side.source = tables[list];
    side.files = files;
    return side;
}

int kind_read_json(const struct index_job *job, const json_t *paths, json_t **value,
                   struct error *err) {
    const struct source_files *files = kind_files_of(job, paths);
    *value = NULL;
    if (files->count > 1)
        return error_set(err, -EINVAL, "%s: this is %zu files; name the one JSON file",
                         json_string_value(json_array_get(paths, 0)), files->count);
    const char *path = files->items[0].path;
    FILE *file;
    TRY(location_open(&file, path, job->scratch_folder, err));
    /* Skips a byte order mark. If the read fails, Jansson meets the same fault and reports it. */
    if (fscanf(file, BYTE_ORDER_MARK) == EOF) clearerr(file);
    json_error_t fault;
    *value = json_loadf(file, JSON_REJECT_DUPLICATES, &fault);
    fclose(file);
    if (*value) return 0;
    return error_set(err, -EINVAL, "%s:%d: not valid JSON: %s; use the file as it was exported",
                     path, MAX(fault.line, 1), fault.text);
}

bool kind_holds_out(const struct index_job *job, enum split split, bool asked,
                    const char *setting_suffix) {
    if (!asked) return false;
    if (!job->files[split].count) return true;
    report_note(job->report, LOG_WARNING, "%s_path takes the place of %s_%s", split_names[split],
                split_names[split], setting_suffix);
    return false;
}

int kind_check_fractions(const int64_t fractions[SPLIT_COUNT], const struct source_settings *source,
                         const char **culprit, struct error *err) {
    int64_t held_out = 0;
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++)
        held_out += source->paths[split] ? 0 : fractions[split];
    if (held_out < FRACTION_ONE) return 0;
    *culprit = fractions[SPLIT_TEST] ? "test_fraction" : "valid_fraction";
    return error_set(err, -EINVAL,
                     "valid_fraction and test_fraction leave nothing to train on; keep their sum "
                     "below 1");
}

int kind_explain_no_rows(const struct index_job *job, uint64_t bad_rows, struct error *err) {
    const char *path = job->files[SPLIT_TRAIN].items[0].path;
    if (bad_rows)
        return error_set(err, -ENODATA,
                         "%s: no training rows: all are bad, and bad_rows: skip dropped them; "
                         "remove that key to see why",
                         path);
    return error_set(err, -ENODATA,
                     "%s: no training rows: there is no data in it%s; check the file", path,
                     job->source->skip_rows ? " after skip_rows" : "");
}

int kind_add_split(const struct index_job *job, enum split split, uint64_t rows,
                   struct error *err) {
    if (!rows)
        report_note(job->report, LOG_WARNING,
                    "the %s split has no rows; check its files or the holdout", split_names[split]);
    json_t *by_split = json_object_get(job->info, "rows");
    if (json_object_set_new(by_split, split_names[split], json_integer((json_int_t)rows)) < 0)
        return error_memory(err);
    return 0;
}

int kind_add_info(const struct index_job *job, json_t *fields, struct error *err) {
    return json_object_update_new(job->info, fields) < 0 ? error_memory(err) : 0;
}

int kind_add_split_count(const struct index_job *job, const char *field, enum split split,
                         uint64_t count, struct error *err) {
    if (split == SPLIT_TRAIN && json_object_set_new(job->info, field, json_object()) < 0)
        return error_memory(err);
    json_t *by_split = json_object_get(job->info, field);
    if (json_object_set_new(by_split, split_names[split], json_integer((json_int_t)count)) < 0)
        return error_memory(err);
    return 0;
}
