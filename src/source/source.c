/* Every worker repeats three steps:
 *
 *   cut     Under cut_lock, takes the next chunk of whole records and a ticket.
 *   parse   Without a lock, turns the chunk into a block and has the sink prepare it.
 *   commit  Under turn_lock, once all lower tickets are done, hands the block to the sink.
 *
 * Errors and warnings wait for the commit too, because a chunk's first line number is known only
 * when the chunks before it have been counted. No thread holds both locks. */
#include "source/source.h"

#include <assert.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "source/formats/format_table.h"
#include "source/formats/reader.h"
#include "source/rows/selection.h"
#include "source/rows/survey.h"

struct pipeline {
    const struct source_request *request;
    const struct source_files *files;
    const struct source_sink *sink;
    uint64_t bytes_total; /* of all the files, for progress */
    size_t data_files;    /* those that are no index of another */
    atomic_bool failed;   /* *err is set, and nothing more is cut or committed */

    pthread_mutex_t cut_lock; /* guards the fields of this group */
    struct reader *reader;    /* of the file being cut; NULL between files */
    size_t next_file;
    struct read_ahead read_ahead;
    uint64_t next_ticket;
    uint64_t bytes_done; /* of the files that have been cut to their end */
    bool cut_failed;

    pthread_mutex_t turn_lock; /* guards the fields from here on */
    pthread_cond_t turn_changed;
    uint64_t turn; /* the ticket that may commit */
    struct source_totals *totals;
    uint64_t warning_count;
    const char *header_only_path; /* the last file that had a guessed header and no rows */
    char last_description[READER_DESCRIPTION_SIZE];
    const char *first_path; /* of the first file that had rows */
    bool *column_present;   /* for each requested column, whether the files so far have it */
    struct error *err;
};

/* One worker's current job. Its buffers are reused for the next. */
struct task {
    struct reader *reader; /* NULL only if there was no memory for one */
    uint64_t ticket;
    /* The file has ended or could not be cut. Such a task has no chunk. It closes the reader, which
     * is safe in its turn, as all the file's other tasks have lower tickets. */
    bool ends_file;
    int rc;
    bool error_has_no_line; /* the sink's prepare failed, and not on a row */
    struct error err;
    struct chunk chunk;
    struct source_block block;
};

/* A reader with its own copy of the request, which has the partitions of its file. */
struct open_file {
    struct reader reader; /* first, so that a pointer to it is one to the whole */
    struct source_request request;
};

static void destroy_reader(struct reader *reader) {
    struct open_file *open_file = (struct open_file *)reader;
    reader_close(reader);
    partitions_free(&open_file->request.partitions);
    free(open_file);
}

/* On failure, pipeline->reader may still be set, and then needs to be destroyed. */
static int open_next_file(struct pipeline *pipeline, struct error *err) {
    assert(!pipeline->reader && pipeline->next_file < pipeline->files->count);
    struct open_file *open_file = malloc(sizeof *open_file);
    if (!open_file) return error_memory(err);
    const struct source_file *file = &pipeline->files->items[pipeline->next_file++];
    struct reader *reader = &open_file->reader;
    open_file->request = *pipeline->request;
    *reader = (struct reader){.request = &open_file->request, .file = file, .line = 1};
    reader->read_ahead = &pipeline->read_ahead;
    pipeline->reader = reader;

    TRY(partitions_of_path(&open_file->request.partitions, file->path, err));
    TRY(reader_open(reader, err));
    TRY(format_choose(reader, err));
    TRY(reader->format->start(reader, err));
    reader->started = true;
    return 0;
}

/* Returns 1 if the task has a chunk, or 0 at the end of a file. The caller holds cut_lock. */
static int cut_chunk(struct pipeline *pipeline, struct task *task) {
    if (!pipeline->reader) TRY(open_next_file(pipeline, &task->err));
    struct reader *reader = pipeline->reader;
    uint64_t bytes_read = pipeline->bytes_done + input_consumed_bytes(reader->input);
    double progress = (double)bytes_read / (double)MAX(pipeline->bytes_total, 1);
    report_progress(pipeline->request->report, "reading", MIN(progress, 1));
    return reader->format->cut(reader, &task->chunk, &task->err);
}

/* The size of a file that has ended or failed. That of a pipe is known only by reading it. */
static uint64_t file_size_bytes(const struct reader *reader, bool failed) {
    const struct stat *status = &reader->file->status;
    if (S_ISFIFO(status->st_mode) && !failed) return input_consumed_bytes(reader->input);
    return (uint64_t)status->st_size;
}

/* An index is read along with the file that it describes. The caller holds cut_lock. */
static void pass_index_files(struct pipeline *pipeline) {
    const struct source_files *files = pipeline->files;
    while (pipeline->next_file < files->count && files->items[pipeline->next_file].is_index)
        pipeline->bytes_done += (uint64_t)files->items[pipeline->next_file++].status.st_size;
}

/* Gives the task its next ticket and chunk. False when there is nothing left to do. */
static bool claim_task(struct pipeline *pipeline, struct task *task) {
    pthread_mutex_lock(&pipeline->cut_lock);
    pass_index_files(pipeline);
    bool has_input = pipeline->reader || pipeline->next_file < pipeline->files->count;
    bool claimed = has_input && !pipeline->cut_failed && !atomic_load(&pipeline->failed);
    if (claimed) {
        task->ticket = pipeline->next_ticket++;
        task->chunk.error_line = 0;
        task->error_has_no_line = false;
        task->block.rejected_row = NO_ROW;
        int more = cut_chunk(pipeline, task);
        task->reader = pipeline->reader;
        task->rc = MIN(more, 0);
        task->ends_file = more <= 0;
        pipeline->cut_failed = more < 0;
        if (task->ends_file && task->reader) {
            pipeline->bytes_done += file_size_bytes(task->reader, more < 0);
            pipeline->reader = NULL;
        }
    }
    pthread_mutex_unlock(&pipeline->cut_lock);
    return claimed;
}

int source_reject_row(const struct source_block *block, size_t row, struct error *err) {
    assert(row < block->rows && block->row_lines.size >= block->rows * sizeof(size_t));
    /* The block belongs to the worker that is calling. It is constant only to the sink. */
    struct source_block *own = (struct source_block *)block;
    if (block->skips_rejected_rows && !block->is_token_file && err->code == -EINVAL) {
        block_note_bad_row(own, ((const size_t *)block->row_lines.data)[row], err);
        return 0;
    }
    own->rejected_row = row;
    own->failed_on_row = err->code == -EINVAL && !block->is_token_file;
    return err->code;
}

/* Has the sink prepare the task's block. A failure replaces any that the task has. */
static int prepare_block(const struct source_sink *sink, size_t worker, struct task *task) {
    struct source_block *block = &task->block;
    struct error err;
    int rc = sink->prepare(sink->context, worker, block, &err);
    if (rc >= 0) return 0;
    task->err = err;
    task->error_has_no_line = block->rejected_row == NO_ROW;
    if (!task->error_has_no_line)
        task->chunk.error_line = ((const size_t *)block->row_lines.data)[block->rejected_row];
    return rc;
}

static int parse_chunk(const struct pipeline *pipeline, size_t worker, struct task *task) {
    const struct source_sink *sink = pipeline->sink;
    const struct reader *reader = task->reader;
    struct source_block *block = &task->block;
    block_clear(block);
    block->path = reader->file->path;
    int rc = reader->format->parse(reader, &task->chunk, block, &task->err);
    task->chunk.error_line = block->lines;
    if (!block->rows || !sink->prepare) return rc;
    /* The sink may reject a row before the one that failed, and the first fault is the error. */
    if (rc == 0 || (block->failed_on_row && pipeline->request->keeps_lines))
        TRY(prepare_block(sink, worker, task));
    return rc;
}

struct location {
    char text[512];
};

/* "path:12" for text, or such as "path: row 12" for a binary format. line counts from 0 at the
 * start of the chunk that is being committed. */
static struct location locate(const struct reader *reader, size_t line) {
    struct location location;
    snprintf(location.text, sizeof location.text, "%s", reader->file->path);
    if (reader->is_one_record) return location;
    uint64_t number = reader->line + line;
    if (!reader->format || format_is_text(reader->format))
        text_append(location.text, sizeof location.text, ":%" PRIu64, number);
    else if (reader->started)
        text_append(location.text, sizeof location.text, ": %s %" PRIu64,
                    reader->format->record_noun, number);
    return location;
}

/* Adds the file, the line and further advice to a failed task's error. If even the first row is
 * bad, the config is a likelier cause than the row, and skipping such rows would leave none. */
static void locate_error(const struct pipeline *pipeline, struct task *task) {
    const struct reader *reader = task->reader;
    bool was_parsed = !task->ends_file;
    bool had_rows =
        reader->rows || (was_parsed && MIN(task->block.rows, task->block.rejected_row) > 0);
    if (source_file_is_to_blame(reader->file, &task->err) || task->error_has_no_line) {
        error_prefix(&task->err, "%s: ", reader->file->path);
        return;
    }
    const char *advice = NULL;
    if (!had_rows && reader->advice[0] && task->block.rejected_row == NO_ROW)
        advice = reader->advice;
    else if (pipeline->data_files > 1 && !reader->started)
        advice = "if this file is not data, move it away, or narrow the path with a glob";
    else if (had_rows && was_parsed && task->block.failed_on_row)
        advice = "bad_rows: skip drops such rows";
    if (advice) text_append(task->err.message, sizeof task->err.message, " (%s)", advice);
    error_prefix(&task->err, "%s: ", locate(reader, task->chunk.error_line).text);
}

/* Tells the user how a file is being read, unless the file before it was read the same way. */
static void report_description(struct pipeline *pipeline, const struct reader *reader) {
    const char *description = reader->description;
    if (!description[0] || strcmp(description, pipeline->last_description) == 0) return;
    report_note(pipeline->request->report, LOG_INFO, "%s: %s", reader->file->path, description);
    memcpy(pipeline->last_description, description, sizeof pipeline->last_description);
}

/* Shows the first few skipped rows, and the first few warnings about rows that were read. */
static void report_row_problems(struct pipeline *pipeline, const struct reader *reader,
                                const struct source_block *block) {
    struct report *report = pipeline->request->report;
    uint64_t earlier_bad_rows = pipeline->totals->bad_rows;
    for (size_t i = 0; i < block->bad_rows && earlier_bad_rows + i < BAD_ROWS_SHOWN; i++) {
        const struct row_problem *bad_row = &block->first_bad_rows[i];
        report_note(report, LOG_WARNING, "%s: skipped: %s", locate(reader, bad_row->line).text,
                    bad_row->cause.message);
    }
    if (block->has_rounded_integer && pipeline->request->features->warns_of_rounding)
        report_warn_once(report, "rounded integer", "%s: %s",
                         locate(reader, block->rounded_integer.line).text,
                         block->rounded_integer.cause.message);
    if (!block->has_warning) return;
    pipeline->warning_count++;
    if (pipeline->warning_count <= BAD_ROWS_SHOWN)
        report_note(report, LOG_WARNING, "%s: %s", locate(reader, block->warning.line).text,
                    block->warning.cause.message);
}

/* An optional column must be in every file or in none. */
static int check_optional_columns(struct pipeline *pipeline, const struct source_block *block,
                                  struct error *err) {
    for (size_t i = 0; i < block->column_count; i++) {
        const struct source_column *column = &pipeline->request->columns[i];
        bool present = block->columns[i].present;
        bool must_agree = column->optional && column->type != COLUMN_JSON;
        if (pipeline->first_path && must_agree && present != pipeline->column_present[i])
            return error_set(err, -EINVAL,
                             "%s: it has %s %s column, unlike %s; give every part the same columns",
                             block->path, present ? "a" : "no", column->key, pipeline->first_path);
        pipeline->column_present[i] = present;
    }
    if (!pipeline->first_path) pipeline->first_path = block->path;
    return 0;
}

/* The caller holds turn_lock. A failure is left in task->err. */
static int commit_task(struct pipeline *pipeline, size_t worker, struct task *task) {
    assert(pipeline->turn == task->ticket);
    struct reader *reader = task->reader;
    if (!reader) return task->rc;
    if (task->rc < 0) {
        locate_error(pipeline, task);
        return task->rc;
    }
    report_description(pipeline, reader);
    if (task->ends_file) {
        if (reader->header_guessed && !reader->rows)
            pipeline->header_only_path = reader->file->path;
        return 0;
    }
    const struct source_block *block = &task->block;
    report_row_problems(pipeline, reader, block);
    pipeline->totals->bad_rows += block->bad_rows;
    if (decimal_marks_merge(&reader->decimal_marks, &block->decimal_marks, reader->line,
                            &task->err) < 0) {
        error_prefix(&task->err, "%s:", reader->file->path);
        return task->err.code;
    }
    reader->line += block->lines;
    reader->rows += block->rows + block->gaps.size / sizeof(size_t);
    if (!block->rows) return 0;
    TRY(check_optional_columns(pipeline, block, &task->err));
    if (reader->request->survey) survey_add_block(reader->request->survey, reader->request, block);
    return pipeline->sink->commit(pipeline->sink->context, worker, block, &task->err);
}

/* Every ticket takes its turn, even after a failure, or the higher ones would wait for ever. */
static void commit_in_turn(struct pipeline *pipeline, size_t worker, struct task *task) {
    pthread_mutex_lock(&pipeline->turn_lock);
    assert(pipeline->turn <= task->ticket);
    while (pipeline->turn != task->ticket)
        pthread_cond_wait(&pipeline->turn_changed, &pipeline->turn_lock);
    if (!atomic_load(&pipeline->failed) && commit_task(pipeline, worker, task) < 0) {
        *pipeline->err = task->err;
        atomic_store(&pipeline->failed, true);
    }
    if (task->ends_file && task->reader) destroy_reader(task->reader);
    pipeline->turn++;
    pthread_cond_broadcast(&pipeline->turn_changed);
    pthread_mutex_unlock(&pipeline->turn_lock);
}

/* A parallel_fn that ignores its range, since workers take chunks for as long as there are any. It
 * fails only if it cannot start; errors in the files go to pipeline->err. */
static int run_worker(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    (void)begin;
    (void)end;
    struct pipeline *pipeline = context;
    struct task task = {0};
    const struct source_request *request = pipeline->request;
    TRY(block_init(&task.block, request->columns, request->column_count, request->rules, err));
    task.block.skips_rejected_rows = request->settings->bad_rows == BAD_ROWS_SKIP;
    while (claim_task(pipeline, &task)) {
        if (!task.ends_file) task.rc = parse_chunk(pipeline, worker, &task);
        commit_in_turn(pipeline, worker, &task);
    }
    array_free(&task.chunk.bytes);
    array_free(&task.chunk.layout);
    block_free(&task.block);
    return 0;
}

static int run_pipeline(const struct source_request *request, const struct source_files *files,
                        const struct source_sink *sink, struct source_totals *totals,
                        struct error *err) {
    assert(sink->commit && !(request->keeps_lines && request->features));
    struct pipeline pipeline = {
        .request = request,
        .files = files,
        .read_ahead = {.files = files},
        .sink = sink,
        .totals = totals,
        .err = err,
        .cut_lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_changed = PTHREAD_COND_INITIALIZER,
    };
    pipeline.column_present = array_zeroed(request->column_count, sizeof(bool));
    if (!pipeline.column_present) return error_memory(err);
    for (size_t i = 0; i < files->count; i++) {
        pipeline.bytes_total += (uint64_t)files->items[i].status.st_size;
        pipeline.data_files += !files->items[i].is_index;
    }

    struct error start_err;
    int rc = parallel_for(request->threads, request->threads, 1, run_worker, &pipeline, &start_err);
    assert(pipeline.turn == pipeline.next_ticket);
    if (pipeline.reader) destroy_reader(pipeline.reader);
    read_ahead_free(&pipeline.read_ahead);
    free(pipeline.column_present);
    if (rc < 0) *err = start_err;
    if (rc < 0 || atomic_load(&pipeline.failed)) return err->code;

    totals->bytes += pipeline.bytes_done;
    /* Any line of words passes for a header, so a stray note would pass for an empty part. The
     * header is believed only if another file has the same one. */
    if (pipeline.header_only_path && request->features->named_files == 1)
        return error_set(err, -EINVAL,
                         "%s: it has a line of words and no rows; if it is not data, move it away, "
                         "or narrow the path with a glob",
                         pipeline.header_only_path);
    return 0;
}

int source_read(const struct source_request *request, const struct source_files *files,
                const struct source_sink *sink, struct source_totals *totals, struct error *err) {
    struct cell_rules rules = {.numeric_ids = request->settings->ids == IDS_NUMBERS};
    struct source_request with_rules = *request;
    with_rules.rules = &rules;
    int rc = value_list_init(&rules.missing, request->settings->missing, err);
    if (!rc) rc = run_pipeline(&with_rules, files, sink, totals, err);
    value_list_free(&rules.missing);
    return rc;
}

/* A format whose fields have no names, such as LIBSVM, gets as far as its first rows. */
static int stop_at_rows(void *context, size_t worker, const struct source_block *block,
                        struct error *err) {
    (void)context;
    (void)worker;
    return error_set(err, COLUMNS_FOUND, "%s has no named columns", block->path);
}

int source_find_columns(const struct source_request *request, const struct source_files *files,
                        bool *present, struct error *err) {
    memset(present, 0, request->column_count * sizeof *present);
    struct report unheard;
    report_init(&unheard, NULL);
    struct source_request search = *request;
    search.found_columns = present;
    search.report = &unheard;
    search.survey = NULL;
    search.threads = 1;
    struct source_sink sink = {.commit = stop_at_rows};
    struct source_totals totals = {0};
    int rc = source_read(&search, files, &sink, &totals, err);
    report_free(&unheard);
    return rc == COLUMNS_FOUND ? 0 : rc;
}

/* Takes a label out of names, if it is among them. The first time that one is, *with_label becomes
 * a copy of names as they were, which the caller owns. */
static int remove_label(json_t *names, struct source_column label, json_t **with_label,
                        struct error *err) {
    size_t index, found;
    label.optional = true;
    TRY(names_match(names, &label, 1, &index, &found, err));
    if (!found) return 0;
    if (!*with_label) *with_label = json_copy(names);
    if (!*with_label) return error_memory(err);
    json_array_remove(names, index);
    return 0;
}

int source_read_unlabelled(const struct source_request *request, const struct source_files *files,
                           const struct source_sink *sink, struct source_totals *totals,
                           struct error *err) {
    size_t unread = MAX(request->labelled_only, 1);
    size_t labels = MAX(request->label_count, 1);
    assert(labels <= unread && unread <= request->column_count);
    json_t *names;
    json_t *with_label = NULL;
    TRY(source_expand_names(request->settings->columns, &names, err));
    int rc = 0;
    for (size_t i = request->column_count - labels; rc == 0 && i < request->column_count; i++)
        rc = remove_label(names, request->columns[i], &with_label, err);
    if (rc == 0) {
        struct source_settings settings = *request->settings;
        if (settings.columns) settings.columns = names;
        struct source_request unlabelled = *request;
        unlabelled.settings = &settings;
        unlabelled.column_count -= unread;
        unlabelled.unlabelled = true;
        unlabelled.with_label = with_label;
        rc = source_read(&unlabelled, files, sink, totals, err);
    }
    json_decref(names);
    json_decref(with_label);
    return rc;
}
