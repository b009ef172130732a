/* Every worker repeats three steps:
 *
 *   cut     Under cut_lock, takes the next chunk of whole records and a ticket.
 *   parse   Without a lock, turns the chunk into a block and has the sink prepare it.
 *   commit  Under turn_lock, once all lower tickets are done, hands the block to the sink.
 *
 * Errors and warnings wait for the commit too, because a chunk's first line number is known only
 * when the chunks before it have been counted. No thread holds both locks.
 *
 * A file that has a part takes the same steps, with the part's frames for its chunks. So files that
 * are read and files that are not can follow each other in any way, and keep all threads busy. */
#include "source/source.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "source/findings.h"
#include "source/formats/format_table.h"
#include "source/parts/file_part.h"

/* A file lives from the cutting of its first chunk to the commit of its last task. */
struct open_file {
    struct reader reader;          /* it is opened only if the file is read */
    struct source_request request; /* with the file's partitions, report and survey */
    struct findings findings;
    struct file_part part;
    size_t chunks_cut;
    bool has_failed; /* the reading's error is about this file */
};

struct pipeline {
    const struct source_request *request;
    const struct source_files *files;
    const struct source_sink *sink;
    uint64_t bytes_total; /* of all the files, for progress */
    size_t data_files;    /* those that are no index of another */
    atomic_bool failed;   /* *err is set, and nothing more is cut or committed */

    pthread_mutex_t cut_lock; /* guards the fields of this group */
    struct open_file *file;   /* that is being cut; NULL between files */
    size_t next_file;
    struct read_ahead read_ahead;
    uint64_t next_ticket;
    uint64_t bytes_done; /* of the files that have been cut to their end */
    bool cut_failed;

    pthread_mutex_t turn_lock; /* guards the fields from here on */
    pthread_cond_t turn_changed;
    uint64_t turn; /* the ticket that may commit */
    struct earlier_findings findings;
    const char *first_path; /* of the first file that had rows */
    bool *column_present;   /* for each requested column, whether the files so far have it */
    struct error *err;
};

/* One worker's current job. Its buffers are reused for the next. */
struct task {
    size_t worker;
    struct open_file *file; /* NULL only if there was no memory for one */
    uint64_t ticket;
    /* The file has ended or could not be cut. Such a task has no chunk. It closes the file, which
     * is safe in its turn, as all the file's other tasks have lower tickets. */
    bool ends_file;
    int rc;
    bool error_has_no_line; /* the sink or the store of parts failed, and not on a row */
    struct error err;
    struct chunk chunk;
    size_t chunk_number; /* in its file */
    struct source_block block;
    struct array part_bytes; /* the block as a frame */
    struct part_frame frame; /* where that has been written */
};

static bool is_shard(const struct pipeline *pipeline) {
    return pipeline->request->parts && pipeline->request->parts->is_shard;
}

static struct part_worker part_worker_of(struct task *task) {
    return (struct part_worker){task->worker, &task->block, &task->part_bytes};
}

/* Ready token ids are read from their own file as quickly as from a part, which would be a copy. */
static bool gains_nothing_by_part(const struct reader *reader) {
    return reader->request->parts->is_cache && reader->format->has_token_ids &&
           input_is_verbatim(reader->input) && !source_file_is_object(reader->file);
}

static int start_reader(struct open_file *file, struct error *err) {
    struct reader *reader = &file->reader;
    TRY(partitions_of_path(&file->request.partitions, reader->file->path, err));
    TRY(reader_open(reader, err));
    TRY(format_choose(reader, err));
    TRY(reader->format->start(reader, err));
    reader->started = true;
    if (file->part.mode == FILE_RECORDED && gains_nothing_by_part(reader))
        file->part.mode = FILE_PLAIN;
    return 0;
}

/* On failure, pipeline->file may still be set, and then needs to be closed. */
static int open_next_file(struct pipeline *pipeline, struct task *task) {
    assert(!pipeline->file && pipeline->next_file < pipeline->files->count);
    struct open_file *file = calloc(1, sizeof *file);
    if (!file) return error_memory(&task->err);
    pipeline->file = file;
    size_t index = pipeline->next_file++;
    findings_init(&file->findings);
    file->request = *pipeline->request;
    file->request.report = &file->findings.report;
    if (file->request.survey) file->request.survey = &file->findings.survey;
    file->reader = (struct reader){.request = &file->request,
                                   .file = &pipeline->files->items[index],
                                   .read_ahead = &pipeline->read_ahead,
                                   .line = 1};

    if (file->request.parts) {
        int rc = file_part_begin(&file->part, pipeline->request, pipeline->sink, pipeline->files,
                                 index, part_worker_of(task), &task->err);
        task->error_has_no_line = rc < 0;
        TRY(rc);
    }
    bool is_read = file->part.mode != FILE_REPLAYED && file->part.mode != FILE_PASSED;
    return is_read ? start_reader(file, &task->err) : 0;
}

/* How much of the file has been cut, or of its part, in the file's bytes. */
static double bytes_cut(const struct open_file *file) {
    if (file->reader.input) return (double)input_consumed_bytes(file->reader.input);
    double frames = (double)MAX(part_frame_count(&file->part.part), 1);
    return (double)file->reader.file->status.st_size * (double)file->chunks_cut / frames;
}

/* Returns 1 if the task has a chunk, or 0 at the end of the file. */
static int cut_from_file(struct open_file *file, struct task *task) {
    enum file_mode mode = file->part.mode;
    if (mode == FILE_REPLAYED) return file->chunks_cut < part_frame_count(&file->part.part);
    if (mode == FILE_PASSED || (mode == FILE_PEEKED && file->chunks_cut)) return 0;
    assert(file->reader.format);
    int more = file->reader.format->cut(&file->reader, &task->chunk, &task->err);
    if (more == 0 && mode == FILE_RECORDED) return file_part_end_cutting(&file->part, &task->err);
    return more;
}

/* Like cut_from_file, but first opens the next file if need be. The caller holds cut_lock. */
static int cut_chunk(struct pipeline *pipeline, struct task *task) {
    if (!pipeline->file) TRY(open_next_file(pipeline, task));
    struct open_file *file = pipeline->file;
    double bytes_read = (double)pipeline->bytes_done + bytes_cut(file);
    double progress = bytes_read / (double)MAX(pipeline->bytes_total, 1);
    report_progress(pipeline->request->report, "reading", MIN(progress, 1));
    int more = cut_from_file(file, task);
    if (more <= 0) return more;
    task->chunk_number = file->chunks_cut++;
    if (file->request.parts) file->request.parts->has_seen_rows = true;
    return 1;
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
    bool has_input = pipeline->file || pipeline->next_file < pipeline->files->count;
    bool claimed = has_input && !pipeline->cut_failed && !atomic_load(&pipeline->failed);
    if (claimed) {
        task->ticket = pipeline->next_ticket++;
        task->chunk.error_line = 0;
        task->error_has_no_line = false;
        task->block.rejected_row = NO_ROW;
        int more = cut_chunk(pipeline, task);
        task->file = pipeline->file;
        task->rc = MIN(more, 0);
        task->ends_file = more <= 0;
        pipeline->cut_failed = more < 0;
        if (task->ends_file && task->file) {
            pipeline->bytes_done += file_size_bytes(&task->file->reader, more < 0);
            pipeline->file = NULL;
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

/* Takes a block that has been saved or loaded as far as prepare would. */
static int finish_block(const struct pipeline *pipeline, struct task *task, struct error *err) {
    const struct source_sink *sink = pipeline->sink;
    if (!sink->part_steps.finish || is_shard(pipeline)) return 0;
    return sink->part_steps.finish(sink->context, task->worker, &task->block, err);
}

static int run_prepare(const struct pipeline *pipeline, struct task *task, struct error *err) {
    const struct source_sink *sink = pipeline->sink;
    struct file_part *part = &task->file->part;
    if (part->mode == FILE_RECORDED) {
        TRY(file_part_save(part, part_worker_of(task), &task->frame, err));
        return finish_block(pipeline, task, err);
    }
    if (part->mode == FILE_PEEKED || !sink->prepare) return 0;
    return sink->prepare(sink->context, task->worker, &task->block, err);
}

/* Has the sink prepare the task's block. A failure replaces any that the task has. */
static int prepare_block(const struct pipeline *pipeline, struct task *task) {
    struct source_block *block = &task->block;
    struct error err;
    int rc = run_prepare(pipeline, task, &err);
    if (rc >= 0) return 0;
    task->err = err;
    task->error_has_no_line = block->rejected_row == NO_ROW;
    if (!task->error_has_no_line)
        task->chunk.error_line = ((const size_t *)block->row_lines.data)[block->rejected_row];
    return rc;
}

static int parse_chunk(const struct pipeline *pipeline, struct task *task) {
    const struct reader *reader = &task->file->reader;
    struct source_block *block = &task->block;
    block_clear(block);
    block->path = reader->file->path;
    block->report = reader->request->report;
    int rc = reader->format->parse(reader, &task->chunk, block, &task->err);
    task->chunk.error_line = block->lines;
    if (!block->rows) return rc;
    /* The sink may reject a row before the one that failed, and the first fault is the error. */
    if (rc == 0 || (block->failed_on_row && pipeline->request->keeps_lines))
        TRY(prepare_block(pipeline, task));
    return rc;
}

static int load_frame(const struct pipeline *pipeline, struct task *task) {
    task->error_has_no_line = true;
    TRY(file_part_load(&task->file->part, task->chunk_number, part_worker_of(task), &task->err));
    return finish_block(pipeline, task, &task->err);
}

/* Adds the file, the line and further advice to a failed task's error. If even the first row is
 * bad, the config is a likelier cause than the row, and skipping such rows would leave none. */
static void locate_error(const struct pipeline *pipeline, struct task *task) {
    const struct reader *reader = &task->file->reader;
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
    error_prefix(&task->err, "%s: ", findings_locate(reader, task->chunk.error_line).text);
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
                             "%s: it has %s %s column, unlike %s; give every file the same columns",
                             block->path, present ? "a" : "no", column->key, pipeline->first_path);
        pipeline->column_present[i] = present;
    }
    if (!pipeline->first_path) pipeline->first_path = block->path;
    return 0;
}

/* Adds a parsed block to what is known of its file. */
static int account_for_block(struct open_file *file, struct task *task) {
    struct reader *reader = &file->reader;
    const struct source_block *block = &task->block;
    findings_add_block(&file->findings, reader, block);
    if (decimal_marks_merge(&reader->decimal_marks, &block->decimal_marks, reader->line,
                            &task->err) < 0) {
        error_prefix(&task->err, "%s:", reader->file->path);
        return task->err.code;
    }
    reader->line += block->lines;
    reader->rows += block->rows + block->gaps.size / sizeof(size_t);
    if (!block->rows) return 0;
    if (file->request.survey) survey_add_block(file->request.survey, &file->request, block);
    if (file->part.mode != FILE_RECORDED) return 0;
    return part_list_frame(&file->part.part, task->frame, &task->err);
}

/* The caller holds turn_lock. A failure is left in task->err. */
static int commit_task(struct pipeline *pipeline, struct task *task) {
    assert(pipeline->turn == task->ticket);
    struct open_file *file = task->file;
    if (!file) return task->rc;
    bool is_replayed = file->part.mode == FILE_REPLAYED;
    if (task->rc < 0) {
        if (is_replayed && task->rc == -EBADMSG) {
            file->request.parts->has_met_damage = true;
            error_prefix(&task->err, "its part is damaged: ");
        }
        locate_error(pipeline, task);
        return task->rc;
    }
    if (task->ends_file) return 0;
    if (!is_replayed) TRY(account_for_block(file, task));
    if (!task->block.rows || is_shard(pipeline)) return 0;
    TRY(check_optional_columns(pipeline, &task->block, &task->err));
    return pipeline->sink->commit(pipeline->sink->context, task->worker, &task->block, &task->err);
}

static void fail(struct pipeline *pipeline, const struct error *cause) {
    *pipeline->err = *cause;
    atomic_store(&pipeline->failed, true);
}

/* Closes a file whose tasks are all done, and publishes its findings. Returns those for its part,
 * or NULL if the reading has failed. The caller holds turn_lock, or is the last thread. */
static json_t *close_file(struct pipeline *pipeline, struct open_file *file) {
    reader_close(&file->reader); /* which adds to the survey */
    bool has_failed = atomic_load(&pipeline->failed);
    if (has_failed && !file->has_failed) return NULL;
    json_t *findings = file->part.mode == FILE_REPLAYED
                           ? json_incref(json_object_get(file->part.summary, "findings"))
                           : findings_summary(&file->findings, &file->reader);
    findings_publish(findings, file->reader.file->path, pipeline->request, &pipeline->findings);
    if (has_failed) {
        json_decref(findings);
        return NULL;
    }
    if (!findings && file->part.mode != FILE_REPLAYED) {
        struct error err;
        error_memory(&err);
        fail(pipeline, &err);
    }
    return findings;
}

/* Keeps the part of a closed file, unless findings is NULL, and releases both. */
static void destroy_file(struct open_file *file, json_t *findings) {
    if (findings && file->part.mode == FILE_RECORDED) file_part_keep(&file->part, findings);
    json_decref(findings);
    file_part_end(&file->part);
    findings_free(&file->findings);
    partitions_free(&file->request.partitions);
    free(file);
}

/* Every ticket takes its turn, even after a failure, or the higher ones would wait for ever. */
static void commit_in_turn(struct pipeline *pipeline, struct task *task) {
    pthread_mutex_lock(&pipeline->turn_lock);
    assert(pipeline->turn <= task->ticket);
    while (pipeline->turn != task->ticket)
        pthread_cond_wait(&pipeline->turn_changed, &pipeline->turn_lock);
    if (!atomic_load(&pipeline->failed) && commit_task(pipeline, task) < 0) {
        if (task->file) task->file->has_failed = true;
        fail(pipeline, &task->err);
    }
    struct open_file *ended = task->ends_file ? task->file : NULL;
    json_t *findings = ended ? close_file(pipeline, ended) : NULL;
    pipeline->turn++;
    pthread_cond_broadcast(&pipeline->turn_changed);
    pthread_mutex_unlock(&pipeline->turn_lock);
    if (ended) destroy_file(ended, findings);
}

/* A parallel_fn that ignores its range, since workers take chunks for as long as there are any. It
 * fails only if it cannot start; errors in the files go to pipeline->err. */
static int run_worker(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    (void)begin;
    (void)end;
    struct pipeline *pipeline = context;
    struct task task = {.worker = worker};
    const struct source_request *request = pipeline->request;
    TRY(block_init(&task.block, request->columns, request->column_count, request->rules, err));
    task.block.skips_rejected_rows = request->settings->bad_rows == BAD_ROWS_SKIP;
    while (claim_task(pipeline, &task)) {
        if (!task.ends_file && task.file->part.mode == FILE_REPLAYED)
            task.rc = load_frame(pipeline, &task);
        else if (!task.ends_file)
            task.rc = parse_chunk(pipeline, &task);
        commit_in_turn(pipeline, &task);
    }
    array_free(&task.part_bytes);
    array_free(&task.chunk.bytes);
    array_free(&task.chunk.layout);
    block_free(&task.block);
    return 0;
}

/* Keeps objects that have a part, or are another shard's, from being fetched ahead. */
static bool is_likely_read(void *context, size_t index) {
    const struct pipeline *pipeline = context;
    const struct source_request *request = pipeline->request;
    return !request->parts || file_part_is_wanted(request, pipeline->files, index);
}

static int run_pipeline(const struct source_request *request, const struct source_files *files,
                        const struct source_sink *sink, struct source_totals *totals,
                        struct error *err) {
    assert(sink->commit && !(request->keeps_lines && request->features));
    assert(!request->parts || (sink->part_steps.save && sink->part_steps.load));
    struct pipeline pipeline = {
        .request = request,
        .files = files,
        .read_ahead = {.files = files, .is_wanted = is_likely_read, .context = &pipeline},
        .sink = sink,
        .findings.bad_rows = totals->bad_rows,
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
    if (pipeline.file) {
        json_decref(close_file(&pipeline, pipeline.file));
        destroy_file(pipeline.file, NULL);
    }
    totals->bad_rows = pipeline.findings.bad_rows;
    read_ahead_free(&pipeline.read_ahead);
    free(pipeline.column_present);
    if (rc < 0) *err = start_err;
    if (rc < 0 || atomic_load(&pipeline.failed)) return err->code;

    totals->bytes += pipeline.bytes_done;
    /* Any line of words passes for a header, so a stray note would pass for an empty part. The
     * header is believed only if another file has the same one. */
    const char *header_only_path = pipeline.findings.header_only_path;
    bool has_one_header = request->features && request->features->named_files == 1;
    if (header_only_path && has_one_header && !is_shard(&pipeline))
        return error_set(err, -EINVAL,
                         "%s: it has a line of words and no rows; if it is not data, move it away, "
                         "or narrow the path with a glob",
                         header_only_path);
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
