/* arrow: the formats parquet and arrow, which are both read through the loadable module. Cutting
 * has Arrow decode the next batch of rows, and parsing converts that batch to a block. Each
 * container of the input has a schema of its own. */
#include <assert.h>
#include <stdlib.h>

#include "source/formats/arrow/fields.h"

/* A container's batches may still be being parsed when the next container is opened, so the fields
 * of all containers live until the reader is finished. */
struct container {
    struct container *previous;
    struct arrow_fields fields;
};

/* The reader's state. Only the thread that cuts uses it. */
struct arrow {
    struct arrow_containers containers;
    struct container *container;    /* the latest that has rows */
    struct ArrowArrayStream stream; /* of its batches; released after the last */
    struct ArrowArray next_batch;   /* of that stream, if it has been decoded ahead */
};

/* The content of a chunk. parse releases the array. */
struct batch {
    const struct arrow_fields *fields;
    struct ArrowArray array;
};

/* Decodes next_batch, or else ends the stream. */
static int decode_batch(struct arrow *arrow, struct error *err) {
    struct ArrowArrayStream *stream = &arrow->stream;
    assert(stream->release && !arrow->next_batch.release);
    if (stream->get_next(stream, &arrow->next_batch) != 0)
        return arrow_containers_explain_damage(&arrow->containers, stream->get_last_error(stream),
                                               err);
    mapping_drop_pages(&arrow->containers.input);
    if (!arrow->next_batch.release) stream->release(stream);
    return 0;
}

static int start_container(const struct reader *reader, const struct ArrowSchema *schema,
                           struct error *err) {
    struct arrow *arrow = reader->state;
    struct container *container = calloc(1, sizeof *container);
    if (!container) return error_memory(err);
    container->previous = arrow->container;
    arrow->container = container;
    TRY(arrow_fields_start(&container->fields, reader, &arrow->containers, schema, &arrow->stream,
                           err));
    TRY(decode_batch(arrow, err));
    if (!reader->request->features || !arrow->next_batch.release) return 0;
    return arrow_fields_measure_lists(&container->fields, reader->request, &arrow->next_batch, err);
}

/* A container without rows is passed over. An empty data frame may lack its columns, or their
 * types. */
static int open_container(const struct reader *reader, struct error *err) {
    struct arrow *arrow = reader->state;
    struct arrow_contents contents;
    TRY(arrow_containers_open_next(&arrow->containers, &contents, err));
    if (contents.is_unfinished)
        report_note(reader->request->report, LOG_WARNING,
                    "%s: this Arrow stream lacks the marker of its end, so it may be cut short; "
                    "check that its writer closed it",
                    reader->file->path);
    int rc = contents.is_empty ? 0 : start_container(reader, &contents.schema, err);
    contents.schema.release(&contents.schema);
    return rc;
}

/* Decodes next_batch, unless there is one already or the input has ended. */
static int find_batch(const struct reader *reader, struct error *err) {
    struct arrow *arrow = reader->state;
    if (!arrow->next_batch.release && arrow->stream.release) TRY(decode_batch(arrow, err));
    while (!arrow->next_batch.release && arrow_containers_has_next(&arrow->containers))
        TRY(open_container(reader, err));
    return 0;
}

static int start(struct reader *reader, bool is_parquet, struct error *err) {
    struct arrow *arrow = calloc(1, sizeof *arrow);
    if (!arrow) return error_memory(err);
    reader->state = arrow;
    TRY(arrow_containers_init(&arrow->containers, reader, is_parquet, err));
    TRY(find_batch(reader, err));
    if (!arrow->container) return 0;
    text_append(reader->description, sizeof reader->description, "%s", reader->format->name);
    selection_describe(&arrow->container->fields.selection, reader->request, reader->description,
                       sizeof reader->description);
    return 0;
}

static int start_parquet(struct reader *reader, struct error *err) {
    return start(reader, true, err);
}

static int start_arrow(struct reader *reader, struct error *err) {
    return start(reader, false, err);
}

static int cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    struct arrow *arrow = reader->state;
    TRY(array_resize(&chunk->bytes, sizeof(struct batch), err));
    TRY(find_batch(reader, err));
    if (!arrow->next_batch.release) return 0;
    *(struct batch *)chunk->bytes.data =
        (struct batch){.fields = &arrow->container->fields, .array = arrow->next_batch};
    arrow->next_batch.release = NULL;
    return 1;
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    struct batch *batch = chunk->bytes.data;
    assert(chunk->bytes.size == sizeof *batch && batch->array.release);
    int rc = arrow_fields_add_rows(batch->fields, reader, &batch->array, block, err);
    batch->array.release(&batch->array);
    return rc;
}

static void finish(struct reader *reader) {
    struct arrow *arrow = reader->state;
    if (!arrow) return;
    if (arrow->next_batch.release) arrow->next_batch.release(&arrow->next_batch);
    if (arrow->stream.release) arrow->stream.release(&arrow->stream);
    while (arrow->container) {
        struct container *container = arrow->container;
        arrow->container = container->previous;
        arrow_fields_free(&container->fields);
        free(container);
    }
    arrow_containers_free(&arrow->containers);
    free(arrow);
}

const struct reader_format parquet_format = {
    .name = "parquet",
    .content_types = (const char *const[]){"application/x-parquet", NULL},
    /* The first page header starts with 0x15, which sets it apart from text that starts "PAR1". */
    .magics = (const struct span[]){FORMAT_MAGIC(PARQUET_MAGIC "\x15"), {0}},
    .record_noun = "row",
    .start = start_parquet,
    .cut = cut,
    .parse = parse,
    .finish = finish,
};

const struct reader_format arrow_format = {
    .name = "arrow",
    .content_types = (const char *const[]){"feather", "application/vnd.apache.arrow.file",
                                           "application/vnd.apache.arrow.stream", NULL},
    /* The padding sets a file apart from text whose first column is ARROW1 or FEA1. */
    .magics = (const struct span[]){FORMAT_MAGIC(ARROW_FILE_MAGIC "\0\0"),
                                    FORMAT_MAGIC(FEATHER_1_MAGIC "\0\0\0\0"),
                                    FORMAT_MAGIC(ARROW_STREAM_MAGIC),
                                    {0}},
    .record_noun = "row",
    .start = start_arrow,
    .cut = cut,
    .parse = parse,
    .finish = finish,
};
