/* What kind.h offers to every kind's index. */
#include <assert.h>

#include "kinds/kind.h"
#include "source/formats/lines.h"

struct source_request kind_request(const struct index_job *job, const struct source_column *columns,
                                   size_t count, const char *example) {
    return (struct source_request){job->source,
                                   columns,
                                   count,
                                   example,
                                   job->threads,
                                   job->report,
                                   .scratch_folder = job->scratch_folder};
}

const struct source_files *kind_files_of(const struct index_job *job, const json_t *paths) {
    size_t list = SPLIT_COUNT;
    while (list < FILE_LISTS && job->source->paths[list] != paths) list++;
    assert(list < FILE_LISTS);
    return &job->files[list];
}

int kind_read_json(const struct index_job *job, const json_t *paths, json_t **value,
                   struct error *err) {
    const struct source_files *files = kind_files_of(job, paths);
    json_error_t fault;
    *value = NULL;
    if (files->count > 1)
        return error_set(err, -EINVAL, "%s: this is %zu files; name the one JSON file",
                         json_string_value(json_array_get(paths, 0)), files->count);
    FILE *file = fopen(files->items->path, "re");
    if (!file) return error_system(err, "%s: cannot open it", files->items->path);
    if (fscanf(file, BYTE_ORDER_MARK) == EOF) clearerr(file); /* Jansson says what is wrong */
    *value = json_loadf(file, JSON_REJECT_DUPLICATES, &fault);
    fclose(file);
    if (*value) return 0;
    return error_set(err, -EINVAL, "%s:%d: not valid JSON: %s; use the file as it was exported",
                     files->items->path, MAX(fault.line, 1), fault.text);
}

int kind_count_rows(const struct index_job *job, enum split split, uint64_t rows,
                    struct error *err) {
    if (!rows)
        report_note(job->report, LOG_WARNING,
                    "the %s split has no rows; check its files or the holdout", split_names[split]);
    return json_object_set_new(json_object_get(job->info, "rows"), split_names[split],
                               json_integer((json_int_t)rows)) < 0
               ? error_memory(err)
               : 0;
}

bool kind_holds_out(const struct index_job *job, enum split split, bool asked,
                    const char *key_suffix) {
    if (asked && job->files[split].count)
        report_note(job->report, LOG_WARNING, "%s_path takes the place of %s_%s",
                    split_names[split], split_names[split], key_suffix);
    return asked && !job->files[split].count;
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

int kind_describe(const struct index_job *job, json_t *fields, struct error *err) {
    return json_object_update_new(job->info, fields) < 0 ? error_memory(err) : 0;
}
