/* parquet: the reader for Parquet, through the module. The input may be several whole files, one
 * after another, as a pipe brings them: each is a part. */
#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/path.h"
#include "base/temporary.h"
#include "source/formats/arrow/columns.h"
#include "source/formats/arrow/module.h"
#include "source/formats/reader.h"
#include "source/rows/selection.h"

#define SEAM "PAR1PAR1" /* one file's end and the next one's start */

enum { SCAN_WINDOW = 16 << 20 };

/* What parse needs of a part. It lives until the reader is finished. */
struct part {
    struct part *earlier;
    struct selection selection;
    struct field {
        bool used;
        size_t child; /* in a batch */
        struct arrow_column column;
    } * fields; /* by place */
};

struct parquet {
    char *data; /* the mapped input */
    size_t size, next;
    struct part *part;
    void *file; /* that part, until its last batch has been cut */
    struct ArrowArrayStream stream;
};

/* A chunk holds one of these. */
struct batch {
    const struct part *part;
    struct ArrowArray array;
};

static const struct parquet_module *module; /* set under the pipeline's cut_lock */

static int load_module(struct error *err) {
    char program[PATH_MAX], beside[PATH_MAX];
    const char *path = getenv("FEEDERD_PARQUET_MODULE");
    if (module) return 0;
    if (!path || !*path) {
        if (!realpath("/proc/self/exe", program))
            return error_system(err, "cannot find the Parquet module");
        TRY(path_resolve(beside, dirname(dirname(program)), "lib/feederd/parquet.so", err));
        path = beside;
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library && (module = dlsym(library, PARQUET_MODULE_SYMBOL))) return 0;
    return error_set(err, -ENOTSUP,
                     "reading Parquet needs feederd's Parquet module (%s); to build it, run `pip "
                     "install pyarrow` or install Arrow's "
                     "development package, then run `make` again",
                     dlerror());
}

/* Parquet is read from its end, so a pipe or a compressed file goes to a scratch file first. */
static int copy_input(struct reader *reader, FILE *copy, struct error *err) {
    for (;; reader_drop(reader, reader->pending.size)) {
        if (!reader->pending.size && !reader->ended) TRY(reader_read_more(reader, NULL, err));
        if (!reader->pending.size) return fflush(copy) == 0 ? 0 : temporary_scratch_failed(err);
        if (fwrite(reader->pending.data, 1, reader->pending.size, copy) != reader->pending.size)
            return temporary_scratch_failed(err);
    }
}

static int map_input(struct reader *reader, struct parquet *parquet, struct error *err) {
    bool as_it_is = S_ISREG(reader->file->status.st_mode) && input_is_verbatim(reader->input);
    FILE *file = as_it_is ? fopen(reader->file->path, "re")
                          : temporary_scratch(reader->request->scratch_folder);
    if (!file)
        return as_it_is ? error_system(err, "cannot open it") : temporary_scratch_failed(err);
    struct stat status;
    int rc = as_it_is ? 0 : copy_input(reader, file, err);
    if (!rc && fstat(fileno(file), &status) < 0) rc = error_system(err, "cannot read its size");
    if (!rc && status.st_size) {
        void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
        if (data == MAP_FAILED)
            rc = error_system(err, "cannot map it");
        else
            *parquet = (struct parquet){.data = data, .size = (size_t)status.st_size};
    }
    fclose(file);
    return rc;
}

/* Pages that have been read would otherwise count as our memory. */
static void drop_pages(const struct parquet *parquet) {
    madvise(parquet->data, parquet->size, MADV_DONTNEED);
}

/* Where the next seam from a place on divides the input; its size if there is none. */
static size_t next_seam(const struct parquet *parquet, size_t from) {
    for (; from < parquet->size; from += SCAN_WINDOW) {
        const char *seam =
            memmem(parquet->data + from, MIN(parquet->size - from, SCAN_WINDOW + strlen(SEAM)),
                   SEAM, strlen(SEAM));
        if (seam) return (size_t)(seam - parquet->data) + strlen(SEAM) / 2;
        drop_pages(parquet);
    }
    return parquet->size;
}

static void close_file(struct parquet *parquet) {
    if (parquet->stream.release) parquet->stream.release(&parquet->stream);
    if (parquet->file) module->close(parquet->file);
    parquet->file = NULL;
}

static int damaged(const char *cause, struct error *err) {
    return error_set(err, -EBADMSG,
                     "cannot read it as Parquet (%s); if it is damaged or cut short, copy it again",
                     cause ? cause : "no cause given");
}

/* Arrow would read the last footer of joined files against the first one's data, so a file that is
 * not provably alone is searched for seams. A seam is real if what comes before it opens. */
static int open_next_file(struct parquet *parquet, struct ArrowSchema *schema, struct error *err) {
    struct parquet_cause cause;
    size_t start = parquet->next, extent = 0;
    if (!start) {
        parquet->next = parquet->size;
        if (!(parquet->file = module->open(parquet->data, parquet->size, schema, &extent, &cause)))
            return damaged(cause.text, err);
        if (extent == parquet->size) return 0;
        schema->release(schema);
        close_file(parquet);
    }
    for (parquet->next = start; !parquet->file && parquet->next < parquet->size;) {
        parquet->next = next_seam(parquet, parquet->next);
        parquet->file =
            module->open(parquet->data + start, parquet->next - start, schema, &extent, &cause);
    }
    if (!parquet->file) return damaged(cause.text, err);
    if (extent >= parquet->next - start || extent < 4 ||
        memcmp(parquet->data + parquet->next - extent, SEAM, 4) != 0)
        return 0;
    schema->release(schema);
    return damaged("a whole file follows bytes that are not one", err);
}

static int select_columns(struct reader *reader, struct part *part,
                          const struct ArrowSchema *schema, struct error *err) {
    json_t *names = json_array(), *index_names = arrow_index_names(schema);
    size_t count = (size_t)schema->n_children, found;
    int rc =
        names && (part->fields = array_zeroed(count, sizeof *part->fields)) ? 0 : error_memory(err);
    for (size_t i = 0; !rc && i < count; i++)
        if (json_array_append_new(names, json_string_nocheck(schema->children[i]->name)) < 0)
            rc = error_memory(err);
    if (!rc) rc = selection_match(&part->selection, reader->request, names, &found, err);
    if (!rc)
        rc = selection_settle(&part->selection, reader->request, reader->file->path, count,
                              index_names, err);
    json_decref(names);
    json_decref(index_names);
    TRY(rc);
    for (size_t i = 0; i < reader->request->column_count + part->selection.feature_count; i++)
        if (part->selection.places[i] != COLUMN_ABSENT)
            part->fields[part->selection.places[i]].used = true;
    return 0;
}

static int start_stream(const struct reader *reader, struct parquet *parquet,
                        const struct ArrowSchema *schema, struct error *err) {
    int *used = array_zeroed((size_t)schema->n_children, sizeof *used),
        rc = used ? 0 : error_memory(err);
    size_t count = 0;
    for (int i = 0; !rc && i < schema->n_children; i++) {
        struct field *field = &parquet->part->fields[i];
        if (!field->used) continue;
        used[field->child = count++] = i;
        if (!arrow_column_init(&field->column, schema->children[i]))
            rc = error_set(err, -EINVAL,
                           "column '%s' is %s; use columns of integers, floats, decimals, "
                           "booleans, strings or timestamps%s",
                           schema->children[i]->name, arrow_type_name(schema->children[i]),
                           reader->request->features ? ", by listing them in 'features'" : "");
    }
    struct parquet_cause cause;
    if (!rc && !module->read(parquet->file, used, count, reader->request->threads, &parquet->stream,
                             &cause))
        rc = damaged(cause.text, err);
    free(used);
    return rc;
}

static int start_part(struct reader *reader, struct parquet *parquet, struct error *err) {
    struct part *part = calloc(1, sizeof *part);
    if (!part) return error_memory(err);
    part->earlier = parquet->part;
    parquet->part = part;
    struct ArrowSchema schema;
    TRY(open_next_file(parquet, &schema, err));
    int rc = select_columns(reader, part, &schema, err);
    if (!rc) rc = start_stream(reader, parquet, &schema, err);
    schema.release(&schema);
    return rc;
}

static int start(struct reader *reader, struct error *err) {
    struct parquet *parquet = reader->state = calloc(1, sizeof *parquet);
    if (!parquet) return error_memory(err);
    TRY(load_module(err));
    TRY(map_input(reader, parquet, err));
    if (!parquet->size) return 0;
    TRY(start_part(reader, parquet, err));
    text_append(reader->guess, sizeof reader->guess, "parquet");
    selection_describe(&parquet->part->selection, reader->request, reader->guess,
                       sizeof reader->guess);
    return 0;
}

static int cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    struct parquet *parquet = reader->state;
    TRY(array_resize(&chunk->bytes, sizeof(struct batch), err));
    struct batch *batch = chunk->bytes.data;
    while (parquet->file) {
        batch->part = parquet->part;
        if (parquet->stream.get_next(&parquet->stream, &batch->array) != 0)
            return damaged(parquet->stream.get_last_error(&parquet->stream), err);
        drop_pages(parquet);
        if (batch->array.release) return 1;
        close_file(parquet);
        if (parquet->next < parquet->size) TRY(start_part(reader, parquet, err));
    }
    return 0;
}

struct row {
    const struct batch *batch;
    int64_t number;
    struct cell_spelling room;
};

static struct cell cell_at(void *context, size_t place) {
    struct row *row = context;
    const struct field *field = &row->batch->part->fields[place];
    struct cell cell;
    arrow_column_cell(&field->column, row->batch->array.children[field->child], row->number,
                      &row->room, &cell);
    return cell;
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    struct batch *batch = chunk->bytes.data;
    const struct selection *selection = &batch->part->selection;
    struct row row = {.batch = batch, .number = batch->array.offset};
    int rc = 0;
    selection_start_block(selection, reader->request, block);
    for (size_t i = 0; !rc && i < json_array_size(selection->names); i++) {
        const struct field *field = &batch->part->fields[i];
        if (field->used && !arrow_column_sound(&field->column, batch->array.children[field->child]))
            rc = damaged("a value is outside its dictionary", err);
    }
    for (; !rc && (int64_t)block->lines < batch->array.length; block->lines++, row.number++)
        if ((rc = selection_add_row(selection, reader->request, cell_at, &row, block, err)) < 0 &&
            (rc = reader_bad_row(reader, block, err)) < 0)
            break;
    batch->array.release(&batch->array);
    return rc;
}

static void finish(struct reader *reader) {
    struct parquet *parquet = reader->state;
    if (!parquet) return;
    close_file(parquet);
    for (struct part *part = parquet->part, *earlier; part; part = earlier) {
        earlier = part->earlier;
        selection_free(&part->selection);
        free(part->fields);
        free(part);
    }
    if (parquet->data) munmap(parquet->data, parquet->size);
    free(parquet);
}

const struct reader_format parquet_format = {"row", start, cut, parse, finish};
