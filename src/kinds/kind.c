#include "kinds/kind.h"

#include <assert.h>
#include <string.h>

extern const struct kind interactions_kind, triples_kind, clicks_kind, pairs_kind, table_kind;

const struct kind *const kind_table[] = {&interactions_kind, &triples_kind, &clicks_kind,
                                         &pairs_kind,        &table_kind,   NULL};

int kind_find(const char *name, const struct kind **kind, struct error *err) {
    struct nearest nearest = {.word = name};
    for (size_t i = 0; (*kind = kind_table[i]); i++) {
        if (strcmp(name, kind_table[i]->name) == 0) return 0;
        nearest_offer(&nearest, kind_table[i]->name);
    }
    return error_set(err, -EINVAL, "unknown kind '%s'; the nearest is '%s'",
                     excerpt(span_of(name)).text, nearest.best);
}

struct source_request kind_request(const struct kind_indexing *job,
                                   const struct source_column *columns, size_t count,
                                   const char *example) {
    return (struct source_request){job->source,
                                   columns,
                                   count,
                                   example,
                                   job->threads,
                                   job->report,
                                   .scratch_folder = job->scratch_folder};
}

const struct source_files *kind_files_of(const struct kind_indexing *job, const json_t *paths) {
    size_t list = SPLIT_COUNT;
    while (list < FILE_LISTS && job->source->paths[list] != paths) list++;
    assert(list < FILE_LISTS);
    return &job->files[list];
}

int kind_read_json(const struct kind_indexing *job, const json_t *paths, json_t **value,
                   struct error *err) {
    const struct source_files *files = kind_files_of(job, paths);
    json_error_t fault;
    *value = NULL;
    if (files->count > 1)
        return error_set(err, -EINVAL, "%s: this is %zu files; name the one JSON file",
                         json_string_value(json_array_get(paths, 0)), files->count);
    if ((*value = json_load_file(files->items->path, JSON_REJECT_DUPLICATES, &fault))) return 0;
    return error_set(err, -EINVAL, "%s:%d: not valid JSON: %s; use the file as it was exported",
                     files->items->path, MAX(fault.line, 1), fault.text);
}

int kind_count_rows(const struct kind_indexing *job, enum split split, uint64_t rows,
                    struct error *err) {
    if (!rows)
        report_note(job->report, LOG_WARNING,
                    "the %s split has no rows; check its files or the holdout", split_names[split]);
    return json_object_set_new(json_object_get(job->info, "rows"), split_names[split],
                               json_integer((json_int_t)rows)) < 0
               ? error_memory(err)
               : 0;
}

int kind_explain_no_rows(const struct kind_indexing *job, uint64_t bad_rows, struct error *err) {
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

int kind_describe(const struct kind_indexing *job, json_t *fields, struct error *err) {
    return json_object_update_new(job->info, fields) < 0 ? error_memory(err) : 0;
}

uint64_t kind_rows_in(const struct kind_plan *plan, enum split split) {
    const json_t *rows = json_object_get(plan->info, "rows");
    return (uint64_t)json_integer_value(json_object_get(rows, split_names[split]));
}

int kind_settle(struct kind_plan *plan, const char *option, int64_t value, struct error *err) {
    return json_object_set_new(plan->resolved, option, json_integer(value)) < 0 ? error_memory(err)
                                                                                : 0;
}

void kind_add_column(struct kind_plan *plan, struct kind_column column) {
    assert(plan->column_count < KIND_COLUMN_LIMIT);
    plan->columns[plan->column_count++] = column;
}

static uint64_t bound_values(const struct kind_plan *plan, const struct kind *kind, size_t turn) {
    /* Samples are classed by the bit length of their size, and the largest classes fill a batch.
     * That is within twice the true worst case, where batch_size times the largest is not. */
    struct {
        uint64_t count, total, largest;
    } classes[64] = {0};
    for (uint64_t first = 0; first < plan->samples; first += SAMPLE_BLOCK) {
        uint64_t samples[SAMPLE_BLOCK], count = MIN(plan->samples - first, SAMPLE_BLOCK);
        int64_t sizes[SAMPLE_BLOCK];
        for (size_t i = 0; i < count; i++) samples[i] = first + i;
        kind->size(plan->own, &(struct kind_rows){.turn = turn, .samples = samples, .count = count},
                   sizes);
        for (size_t i = 0; i < count; i++) {
            uint64_t size = (uint64_t)sizes[i];
            int class = __builtin_clzll(size | 1);
            classes[class].count++;
            classes[class].total += size;
            classes[class].largest = MAX(classes[class].largest, size);
        }
    }
    uint64_t values = 0;
    for (uint64_t class = 0, room = plan->batch_size; class < COUNT_OF(classes); class ++) {
        uint64_t taken = MIN(room, classes[class].count);
        values += MIN(classes[class].total, taken * classes[class].largest);
        room -= taken;
    }
    return values;
}

void kind_add_ragged(struct kind_plan *plan, const struct kind *kind, const char *name,
                     enum dtype dtype) {
    struct kind_column column = {name, dtype, .ragged = true};
    for (size_t turn = 0; turn < MAX(plan->turns.count, 1); turn++) {
        uint64_t values = bound_values(plan, kind, turn);
        column.most_values = MAX(column.most_values, values);
    }
    kind_add_column(plan, column);
}

void kind_add_beside(struct kind_plan *plan, const char *name, enum dtype dtype) {
    uint64_t most_values = plan->columns[plan->column_count - 1].most_values;
    kind_add_column(plan, (struct kind_column){name, dtype, .ragged = true,
                                               .most_values = most_values, .beside = true});
}
