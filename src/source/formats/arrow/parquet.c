/* parquet: the Parquet format, which is read through the loadable module (see module.h).
 * The input may be several whole Parquet files, one after another, as a pipe brings them. Each is
 * called a part here, and has a schema of its own. Cutting has Arrow decode the next batch of rows,
 * and parsing converts that batch to a block. */
#include <assert.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "source/formats/arrow/columns.h"
#include "source/formats/arrow/mapping.h"
#include "source/formats/arrow/module.h"
#include "source/module_path.h"
#include "source/rows/selection.h"

/* A file both starts and ends with the magic, so it comes twice where two files meet. */
#define MAGIC "PAR1"
#define JOINT MAGIC MAGIC

enum { MAGIC_BYTES = 4, JOINT_BYTES = 8, SCAN_WINDOW_BYTES = 16 << 20 };

/* One field of a part's schema. Only the selected fields are decoded. */
struct field {
    bool selected;
    size_t child; /* its index among the children of a batch */
    struct arrow_column column;
};

/* What parse needs to know about a part. A part's batches may still be being parsed when the next
 * part is opened, so all parts live until the reader is finished. */
struct part {
    struct part *previous;
    struct selection selection;
    struct field *fields;
};

/* The reader's state. Only the thread that cuts uses it. */
struct parquet {
    struct mapping input;
    size_t next_part_offset;
    struct part *part;              /* the latest part */
    void *file;                     /* the module's handle for it; NULL after its last batch */
    struct ArrowArrayStream stream; /* of its batches */
};

/* The content of a chunk. parse releases the array. */
struct batch {
    const struct part *part;
    struct ArrowArray array;
};

/* Loaded by the first reader that starts, and never unloaded. Readers start one at a time. */
static const struct parquet_module *module;

static int load_module(struct error *err) {
    if (module) return 0;
    const char *path = module_path_find();
    if (!path) return error_system(err, "cannot find the Parquet module");
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library) module = dlsym(library, PARQUET_MODULE_SYMBOL);
    if (module) return 0;
    return error_set(err, -ENOTSUP,
                     "reading Parquet needs feederd's Parquet module (%s); to build it, run `pip "
                     "install pyarrow` or install Arrow's development package, then run `make` "
                     "again",
                     dlerror());
}

static int explain_damage(const char *cause, struct error *err) {
    return error_set(err, -EBADMSG,
                     "cannot read it as Parquet (%s); if it is damaged or cut short, copy it again",
                     cause ? cause : "no cause given");
}

/* The next offset after from at which two files may meet, or the input's size if there is none. It
 * searches one window at a time, so that a large input does not stay in memory. */
static size_t find_joint(const struct mapping *input, size_t from) {
    for (size_t window = from; window < input->size; window += SCAN_WINDOW_BYTES) {
        size_t size = MIN(input->size - window, SCAN_WINDOW_BYTES + JOINT_BYTES);
        const char *joint = memmem(input->data + window, size, JOINT, JOINT_BYTES);
        if (joint) return (size_t)(joint - input->data) + MAGIC_BYTES;
        mapping_drop_pages(input);
    }
    return input->size;
}

static void close_file(struct parquet *parquet) {
    if (parquet->stream.release) parquet->stream.release(&parquet->stream);
    if (parquet->file) module->close(parquet->file);
    parquet->file = NULL;
}

/* Opens the whole input as one file, which is the usual case and needs no search for joints. Given
 * joined files, Arrow would apply the last footer to the first one's data. So unless the footer
 * accounts for every byte, this closes the file again, and succeeds with parquet->file NULL. */
static int open_as_one_file(struct parquet *parquet, struct ArrowSchema *schema,
                            struct error *err) {
    const struct mapping *input = &parquet->input;
    struct parquet_cause cause;
    size_t described_bytes = 0;
    parquet->file = module->open(input->data, input->size, schema, &described_bytes, &cause);
    if (!parquet->file) return explain_damage(cause.text, err);
    if (described_bytes == input->size) {
        parquet->next_part_offset = input->size;
        return 0;
    }
    schema->release(schema);
    close_file(parquet);
    return 0;
}

/* Opens the next of several joined files. The bytes of a joint may also occur within a file, so a
 * joint counts only if what comes before it opens. */
static int open_up_to_joint(struct parquet *parquet, struct ArrowSchema *schema,
                            struct error *err) {
    const struct mapping *input = &parquet->input;
    size_t start = parquet->next_part_offset;
    assert(start < input->size);
    struct parquet_cause cause;
    size_t described_bytes = 0;
    size_t end = start;
    do {
        end = find_joint(input, end);
        parquet->file =
            module->open(input->data + start, end - start, schema, &described_bytes, &cause);
    } while (!parquet->file && end < input->size);
    if (!parquet->file) return explain_damage(cause.text, err);
    parquet->next_part_offset = end;

    /* If the footer's own file starts later than these bytes do, one that was cut short is first.
     */
    bool starts_later = described_bytes >= MAGIC_BYTES && described_bytes < end - start &&
                        memcmp(input->data + end - described_bytes, MAGIC, MAGIC_BYTES) == 0;
    if (!starts_later) return 0;
    schema->release(schema);
    return explain_damage("a whole file follows bytes that are not one", err);
}

/* On success, the caller must release *schema. */
static int open_next_file(struct parquet *parquet, struct ArrowSchema *schema, struct error *err) {
    assert(!parquet->file);
    if (parquet->next_part_offset == 0) TRY(open_as_one_file(parquet, schema, err));
    return parquet->file ? 0 : open_up_to_joint(parquet, schema, err);
}

/* A new array with the names of the schema's fields. NULL if out of memory. */
static json_t *field_names(const struct ArrowSchema *schema) {
    json_t *names = json_array();
    for (int64_t i = 0; i < schema->n_children; i++) {
        if (json_array_append_new(names, json_string_nocheck(schema->children[i]->name)) < 0) {
            json_decref(names);
            return NULL;
        }
    }
    return names;
}

static int build_selection(const struct reader *reader, struct selection *selection,
                           const struct ArrowSchema *schema, struct error *err) {
    json_t *names = field_names(schema);
    if (!names) return error_memory(err);
    size_t found;
    int rc = selection_match(selection, reader->request, names, &found, err);
    json_decref(names);
    if (rc < 0) return rc;

    json_t *frame_index_names = arrow_frame_index_names(schema);
    rc = selection_complete(selection, reader->request, reader->file->path,
                            (size_t)schema->n_children, frame_index_names, err);
    json_decref(frame_index_names);
    return rc;
}

/* Fills in a new part, and refuses a selected field whose type cannot be read. */
static int select_fields(const struct reader *reader, struct part *part,
                         const struct ArrowSchema *schema, struct error *err) {
    const struct source_request *request = reader->request;
    const struct selection *selection = &part->selection;
    part->fields = array_zeroed((size_t)schema->n_children, sizeof *part->fields);
    if (!part->fields) return error_memory(err);
    TRY(build_selection(reader, &part->selection, schema, err));
    for (size_t i = 0; i < request->column_count; i++)
        if (selection->column_fields[i] != COLUMN_ABSENT)
            part->fields[selection->column_fields[i]].selected = true;
    for (size_t i = 0; i < selection->feature_count; i++)
        part->fields[selection->feature_fields[i]].selected = true;

    size_t next_child = 0;
    for (int64_t i = 0; i < schema->n_children; i++) {
        struct field *field = &part->fields[i];
        if (!field->selected) continue;
        field->child = next_child++;
        if (!arrow_column_init(&field->column, schema->children[i]))
            return error_set(err, -EINVAL,
                             "column '%s' is %s; use columns of integers, floats, decimals, "
                             "booleans, strings or timestamps%s",
                             schema->children[i]->name, arrow_type_name(schema->children[i]),
                             request->features ? ", by listing them in 'features'" : "");
    }
    return 0;
}

static int start_stream(struct parquet *parquet, size_t field_count, size_t threads,
                        struct error *err) {
    int *selected = array_zeroed(field_count, sizeof *selected);
    if (!selected) return error_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < field_count; i++)
        if (parquet->part->fields[i].selected) selected[count++] = (int)i;
    struct parquet_cause cause;
    bool started = module->read(parquet->file, selected, count, threads, &parquet->stream, &cause);
    free(selected);
    return started ? 0 : explain_damage(cause.text, err);
}

static int start_part(const struct reader *reader, struct parquet *parquet, struct error *err) {
    struct part *part = calloc(1, sizeof *part);
    if (!part) return error_memory(err);
    part->previous = parquet->part;
    parquet->part = part;
    struct ArrowSchema schema;
    TRY(open_next_file(parquet, &schema, err));
    size_t field_count = (size_t)schema.n_children;
    int rc = select_fields(reader, part, &schema, err);
    schema.release(&schema);
    if (rc < 0) return rc;
    return start_stream(parquet, field_count, reader->request->threads, err);
}

static int start(struct reader *reader, struct error *err) {
    struct parquet *parquet = calloc(1, sizeof *parquet);
    if (!parquet) return error_memory(err);
    reader->state = parquet;
    TRY(load_module(err));
    TRY(mapping_open(&parquet->input, reader, err));
    if (!parquet->input.size) return 0;
    TRY(start_part(reader, parquet, err));
    text_append(reader->description, sizeof reader->description, "parquet");
    selection_describe(&parquet->part->selection, reader->request, reader->description,
                       sizeof reader->description);
    return 0;
}

static int cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    struct parquet *parquet = reader->state;
    struct ArrowArrayStream *stream = &parquet->stream;
    TRY(array_resize(&chunk->bytes, sizeof(struct batch), err));
    struct batch *batch = chunk->bytes.data;
    while (parquet->file) {
        batch->part = parquet->part;
        if (stream->get_next(stream, &batch->array) != 0)
            return explain_damage(stream->get_last_error(stream), err);
        mapping_drop_pages(&parquet->input);
        bool stream_ended = !batch->array.release;
        if (!stream_ended) return 1;
        close_file(parquet);
        if (parquet->next_part_offset < parquet->input.size) TRY(start_part(reader, parquet, err));
    }
    return 0;
}

/* What cell_at needs of the current row. */
struct row {
    const struct batch *batch;
    int64_t number; /* within the arrays of the batch's children */
    struct cell_spelling buffer;
};

static struct cell cell_at(void *context, size_t field_number) {
    struct row *row = context;
    const struct field *field = &row->batch->part->fields[field_number];
    const struct ArrowArray *array = row->batch->array.children[field->child];
    struct cell cell;
    arrow_column_cell(&field->column, array, row->number, &row->buffer, &cell);
    return cell;
}

static int check_dictionaries(const struct batch *batch, struct error *err) {
    for (size_t i = 0; i < json_array_size(batch->part->selection.names); i++) {
        const struct field *field = &batch->part->fields[i];
        if (!field->selected) continue;
        if (!arrow_column_indexes_valid(&field->column, batch->array.children[field->child]))
            return explain_damage("a value is outside its dictionary", err);
    }
    return 0;
}

static int parse_batch(const struct reader *reader, const struct batch *batch,
                       struct source_block *block, struct error *err) {
    const struct selection *selection = &batch->part->selection;
    selection_start_block(selection, reader->request, block);
    TRY(check_dictionaries(batch, err));
    struct row row = {.batch = batch};
    for (int64_t i = 0; i < batch->array.length; i++) {
        row.number = batch->array.offset + i;
        if (selection_add_row(selection, reader->request, cell_at, &row, block, err) < 0)
            TRY(reader_bad_row(reader, block, err));
        block->lines++;
    }
    return 0;
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    struct batch *batch = chunk->bytes.data;
    assert(chunk->bytes.size == sizeof *batch && batch->array.release);
    int rc = parse_batch(reader, batch, block, err);
    batch->array.release(&batch->array);
    return rc;
}

static void finish(struct reader *reader) {
    struct parquet *parquet = reader->state;
    if (!parquet) return;
    close_file(parquet);
    while (parquet->part) {
        struct part *part = parquet->part;
        parquet->part = part->previous;
        selection_free(&part->selection);
        free(part->fields);
        free(part);
    }
    mapping_close(&parquet->input);
    free(parquet);
}

const struct reader_format parquet_format = {
    .name = "parquet",
    .content_types = (const char *const[]){"application/x-parquet", NULL},
    /* The first page header starts with 0x15, which sets it apart from text that starts "PAR1". */
    .magic = MAGIC "\x15",
    .record_noun = "row",
    .start = start,
    .cut = cut,
    .parse = parse,
    .finish = finish,
};
