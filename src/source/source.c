#include "source/source.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "source/formats/format.h"
#include "source/formats/lines.h"
#include "source/rows/names.h"

/* Each thread cuts a chunk and takes a ticket, parses, and commits when its ticket comes up.
 * Failures wait their turn too, since only then is their line known. No thread holds both locks. */
struct pipeline {
    const struct source_request *request;
    const struct source_files *files;
    const struct source_sink *sink;
    atomic_bool failed;

    pthread_mutex_t cut_lock; /* guards this group */
    struct reader *reader;    /* the file being cut */
    size_t next_file;
    uint64_t next_ticket, bytes_done, bytes_total;
    bool exhausted;

    pthread_mutex_t turn_lock; /* guards turn; the thread whose turn it is owns the rest */
    pthread_cond_t turn_changed;
    uint64_t turn;
    uint64_t *bad_rows, doubts;
    const char *lone_header; /* a file with nothing but a header that was guessed */
    char last_guess[sizeof(struct reader){0}.guess];
    const char *first_path; /* of the first file with rows */
    bool *present;          /* the columns that it has */
    struct error *err;
};

struct task {
    struct reader *reader;
    uint64_t ticket;
    bool last; /* of its file, and without rows: it closes the reader */
    int rc;
    struct error err;
    struct chunk chunk;
    struct source_block block;
};

static int start_reader(struct reader *reader, struct error *err) {
    static const struct reader_format *const formats[] = {[FORMAT_CSV] = &csv_format,
                                                          [FORMAT_LIBSVM] = &libsvm_format,
                                                          [FORMAT_PARQUET] = &parquet_format,
                                                          [FORMAT_RECORDIO] = &recordio_format};
    enum source_format format;
    TRY(format_parse(reader->request->settings->format, &format, err));
    TRY(input_open(&reader->input, reader->file, reader->request->settings, err));
    TRY(reader_read_more(reader, &reader->line, err));
    struct array *top = &reader->pending;
    if (format == FORMAT_AUTO) format = format_of_magic((struct span){top->data, top->size});
    if (format == FORMAT_AUTO || !formats[format]->unit) TRY(lines_start(reader, err));
    if (format == FORMAT_AUTO && reader->request->defaults.format)
        TRY(format_parse(reader->request->defaults.format, &format, err));
    if (format == FORMAT_AUTO) format = format_of_text((struct span){top->data, top->size});
    reader->format = formats[format];
    return reader->format->start(reader, err);
}

static void close_reader(struct reader *reader) {
    if (reader->format) reader->format->finish(reader);
    input_close(&reader->input);
    array_free(&reader->pending);
    free(reader);
}

static int cut_chunk(struct pipeline *p, struct task *task) {
    if (!p->reader) {
        if (!(task->reader = p->reader = malloc(sizeof *p->reader)))
            return error_memory(&task->err);
        *p->reader = (struct reader){
            .request = p->request, .file = &p->files->items[p->next_file++], .line = 1};
        TRY(start_reader(p->reader, &task->err));
        p->reader->started = true;
    }
    task->reader = p->reader;
    double done = (double)(p->bytes_done + input_consumed(p->reader->input));
    report_progress(p->request->report, "reading", MIN(done / (double)MAX(p->bytes_total, 1), 1));
    return p->reader->format->cut(p->reader, &task->chunk, &task->err);
}

/* False when there is nothing left to do. */
static bool claim(struct pipeline *p, struct task *task) {
    pthread_mutex_lock(&p->cut_lock);
    bool claimed =
        !p->exhausted && !atomic_load(&p->failed) && (p->reader || p->next_file < p->files->count);
    if (claimed) {
        task->ticket = p->next_ticket++;
        task->chunk.fault_line = 0;
        int more = cut_chunk(p, task);
        task->rc = MIN(more, 0);
        task->last = more <= 0;
        p->exhausted = more < 0;
        if (task->last && p->reader) {
            const struct stat *status = &p->reader->file->status;
            p->bytes_done += S_ISFIFO(status->st_mode) && !task->rc
                                 ? input_consumed(p->reader->input)
                                 : (uint64_t)status->st_size;
            p->reader = NULL;
        }
    }
    pthread_mutex_unlock(&p->cut_lock);
    return claimed;
}

/* An optional column must be in every file or in none. */
static int check_presence(struct pipeline *p, const struct task *task, struct error *err) {
    for (size_t i = 0; i < task->block.column_count; i++) {
        bool here = task->block.columns[i].present;
        if (p->first_path && here != p->present[i] && p->request->columns[i].optional)
            return error_set(err, -EINVAL,
                             "%s: it has %s %s column, unlike %s; give every part the same columns",
                             task->reader->file->path, here ? "a" : "no",
                             p->request->columns[i].key, p->first_path);
        p->present[i] = here;
    }
    if (!p->first_path) p->first_path = task->reader->file->path;
    return 0;
}

struct place {
    char text[512];
};

/* Of a line, counted from the start of the chunk whose turn it is. */
static struct place place_of(const struct reader *reader, size_t line) {
    struct place place;
    const char *unit = reader->format ? reader->format->unit : NULL;
    snprintf(place.text, sizeof place.text, "%s", reader->file->path);
    if (!unit)
        text_append(place.text, sizeof place.text, ":%" PRIu64, reader->line + line);
    else if (reader->started)
        text_append(place.text, sizeof place.text, ": %s %" PRIu64, unit, reader->line + line);
    return place;
}

static int commit(struct pipeline *p, size_t worker, struct task *task) {
    struct reader *reader = task->reader;
    if (!reader) return task->rc;
    const char *path = reader->file->path;
    if (task->rc < 0) {
        if (p->files->count > 1 && !reader->started)
            text_append(
                task->err.message, sizeof task->err.message,
                " (if this file is not data, move it away, or narrow the path with a glob)");
        error_prefix(&task->err, "%s: ", place_of(reader, task->chunk.fault_line).text);
        return task->rc;
    }
    if (reader->guess[0] && strcmp(reader->guess, p->last_guess) != 0) {
        report_note(p->request->report, LOG_INFO, "%s: %s", path, reader->guess);
        memcpy(p->last_guess, reader->guess, sizeof p->last_guess);
    }
    if (task->last && reader->header_guessed && !reader->rows) p->lone_header = path;
    if (task->last) return 0;
    const struct source_block *block = &task->block;
    for (size_t i = 0; i < block->bad_rows && *p->bad_rows + i < BAD_ROWS_SHOWN; i++)
        report_note(p->request->report, LOG_WARNING, "%s: skipped: %s",
                    place_of(reader, block->faults[i].line).text, block->faults[i].cause.message);
    if (block->doubt.cause.code && ++p->doubts <= BAD_ROWS_SHOWN)
        report_note(p->request->report, LOG_WARNING, "%s: %s",
                    place_of(reader, block->doubt.line).text, block->doubt.cause.message);
    *p->bad_rows += block->bad_rows;
    reader->line += block->lines;
    reader->rows += block->rows + block->bad_rows;
    if (!block->rows) return 0;
    TRY(check_presence(p, task, &task->err));
    return p->sink->commit(p->sink->context, worker, block, &task->err);
}

static void run_task(struct pipeline *p, size_t worker, struct task *task) {
    if (!task->last) {
        block_clear(&task->block);
        task->block.path = task->reader->file->path;
        task->rc =
            task->reader->format->parse(task->reader, &task->chunk, &task->block, &task->err);
        task->chunk.fault_line = task->block.lines;
        if (!task->rc && task->block.rows && p->sink->prepare)
            task->rc = p->sink->prepare(p->sink->context, worker, &task->block, &task->err);
    }
    pthread_mutex_lock(&p->turn_lock);
    while (p->turn != task->ticket) pthread_cond_wait(&p->turn_changed, &p->turn_lock);
    if (!atomic_load(&p->failed) && commit(p, worker, task) < 0) {
        *p->err = task->err;
        atomic_store(&p->failed, true);
    }
    if (task->last && task->reader) close_reader(task->reader);
    p->turn++;
    pthread_cond_broadcast(&p->turn_changed);
    pthread_mutex_unlock(&p->turn_lock);
}

static int work(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    (void)begin, (void)end;
    struct pipeline *p = context;
    struct task task = {0};
    TRY(block_init(&task.block, p->request->column_count, err));
    while (claim(p, &task)) run_task(p, worker, &task);
    array_free(&task.chunk.bytes);
    block_free(&task.block);
    return 0;
}

int source_read(const struct source_request *request, const struct source_files *files,
                const struct source_sink *sink, struct source_totals *totals, struct error *err) {
    struct pipeline p = {.request = request,
                         .files = files,
                         .sink = sink,
                         .bad_rows = &totals->bad_rows,
                         .err = err,
                         .cut_lock = PTHREAD_MUTEX_INITIALIZER,
                         .turn_lock = PTHREAD_MUTEX_INITIALIZER,
                         .turn_changed = PTHREAD_COND_INITIALIZER,
                         .present = array_zeroed(request->column_count, sizeof(bool))};
    if (!p.present) return error_memory(err);
    for (size_t i = 0; i < files->count; i++)
        p.bytes_total += (uint64_t)files->items[i].status.st_size;
    struct error setup;
    int rc = parallel_for(request->threads, request->threads, 1, work, &p, &setup);
    if (p.reader) close_reader(p.reader);
    free(p.present);
    if (rc < 0) *err = setup;
    if (rc < 0 || atomic_load(&p.failed)) return err->code;
    totals->bytes += p.bytes_done;
    /* Any line of words passes for a header, until another file has the same one. */
    if (p.lone_header && request->features->named_files == 1)
        return error_set(err, -EINVAL,
                         "%s: it has a line of words and no rows; if it is not data, move it away, "
                         "or narrow the path with a glob",
                         p.lone_header);
    return 0;
}

int source_read_unlabelled(const struct source_request *request, const struct source_files *files,
                           const struct source_sink *sink, struct source_totals *totals,
                           struct error *err) {
    struct source_request rest = *request;
    struct source_settings settings = *request->settings;
    json_t *names;
    size_t place, found;
    struct source_column label = request->columns[--rest.column_count];
    label.optional = true;
    TRY(source_expand_names(settings.columns, &names, err));
    int rc = names_match(names, &label, 1, &place, &found, err);
    json_t *with_label = !rc && found ? json_copy(names) : NULL;
    if (!rc && found) rc = with_label ? json_array_remove(names, place) : error_memory(err);
    rest.with_label = with_label;
    settings.columns = settings.columns ? names : NULL;
    rest.settings = &settings;
    rest.unlabelled = true;
    if (!rc) rc = source_read(&rest, files, sink, totals, err);
    json_decref(names);
    json_decref(with_label);
    return rc;
}
