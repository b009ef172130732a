#include "source/formats/arrow/containers.h"

#include <assert.h>
#include <string.h>

#include "source/io/decompressor.h"
#include "source/module_path.h"

enum { SCAN_WINDOW_BYTES = 16 << 20 };

int arrow_containers_init(struct arrow_containers *containers, struct reader *reader,
                          bool is_parquet, struct error *err) {
    *containers = (struct arrow_containers){.is_parquet = is_parquet};
    const struct source_request *request = reader->request;
    containers->options.has_long_rows = request->documents != NULL;
    for (size_t i = 0; i < request->column_count; i++)
        containers->options.lists_structs |= request->columns[i].type == COLUMN_JSON;
    containers->module = module_load(ARROW_MODULE_SYMBOL, "reading Parquet and Arrow", err);
    if (!containers->module) return err->code;
    /* A small object has been fetched already. */
    bool is_large_object =
        source_file_is_object(reader->file) && reader->file->status.st_size > OBJECT_HEAD_BYTES;
    if (is_large_object && is_parquet && input_is_verbatim(reader->input))
        containers->object = reader;
    return containers->object ? 0 : mapping_open(&containers->input, reader, err);
}

static void close_file(struct arrow_containers *containers) {
    if (containers->file) containers->module->close(containers->file);
    containers->file = NULL;
}

void arrow_containers_free(struct arrow_containers *containers) {
    close_file(containers);
    mapping_close(&containers->input);
}

int arrow_containers_explain_damage(const struct arrow_containers *containers, const char *cause,
                                    struct error *err) {
    const char *fetch_failure = cause ? strstr(cause, OBJECT_FETCH_FAILED) : NULL;
    if (fetch_failure)
        return object_store_explain(fetch_failure + strlen(OBJECT_FETCH_FAILED), err);
    return error_set(err, -EBADMSG, "cannot read it as %s (%s); " DAMAGE_REMEDY,
                     containers->is_parquet ? "Parquet" : "Arrow",
                     cause ? cause : "no cause given");
}

static bool has_at(const struct mapping *input, size_t offset, const char *magic) {
    return span_starts_with((struct span){input->data + offset, input->size - offset},
                            span_of(magic));
}

/* The next offset after from at which two files may meet, where the magic comes twice, or else the
 * input's size. It searches one window at a time, so that a large input does not stay in memory. */
static size_t find_joint(const struct mapping *input, size_t from, const char *magic) {
    char joint[16];
    size_t joint_bytes = (size_t)snprintf(joint, sizeof joint, "%s%s", magic, magic);
    for (size_t window = from; window < input->size; window += SCAN_WINDOW_BYTES) {
        size_t size = MIN(input->size - window, SCAN_WINDOW_BYTES + joint_bytes);
        const char *found = memmem(input->data + window, size, joint, joint_bytes);
        if (found) return (size_t)(found - input->data) + strlen(magic);
        mapping_drop_pages(input);
    }
    return input->size;
}

/* Opens the bytes from next_offset up to end. False, with the cause, if that fails. */
static bool open_range(struct arrow_containers *containers, enum arrow_container container,
                       size_t end, struct arrow_contents *contents, struct arrow_words *cause) {
    size_t start = containers->next_offset;
    containers->file = containers->module->open(container, containers->input.data + start,
                                                end - start, containers->options, contents, cause);
    return containers->file != NULL;
}

/* Given joined files, Arrow would apply the last footer to the first one's data. The bytes of a
 * joint may also occur within a file, so a joint counts only if what comes before it opens. */
static int open_up_to_joint(struct arrow_containers *containers, enum arrow_container container,
                            const char *magic, struct arrow_contents *contents, struct error *err) {
    const struct mapping *input = &containers->input;
    size_t start = containers->next_offset;
    size_t end = start;
    struct arrow_words cause;
    do {
        end = find_joint(input, end, magic);
    } while (!open_range(containers, container, end, contents, &cause) && end < input->size);
    if (!containers->file) return arrow_containers_explain_damage(containers, cause.text, err);
    containers->next_offset = end;

    /* If the footer's own file starts later than these bytes do, one that was cut short is first.
     */
    size_t described = contents->described_bytes;
    bool starts_later =
        described && described < end - start && has_at(input, end - described, magic);
    if (!starts_later) return 0;
    contents->schema.release(&contents->schema);
    return arrow_containers_explain_damage(containers,
                                           "a whole file follows bytes that are not one", err);
}

/* One file is the usual case. If its footer accounts for every byte, there is no joint to seek. */
static int open_parquet(struct arrow_containers *containers, struct arrow_contents *contents,
                        struct error *err) {
    if (containers->next_offset == 0) {
        struct arrow_words cause;
        if (!open_range(containers, CONTAINER_PARQUET, containers->input.size, contents, &cause))
            return arrow_containers_explain_damage(containers, cause.text, err);
        if (contents->described_bytes == containers->input.size) {
            containers->next_offset = containers->input.size;
            return 0;
        }
        contents->schema.release(&contents->schema);
        close_file(containers);
    }
    return open_up_to_joint(containers, CONTAINER_PARQUET, PARQUET_MAGIC, contents, err);
}

/* If the footer does not account for every byte, the object may be several files. Only a copy of
 * all of it can tell. */
static int open_object(struct arrow_containers *containers, struct arrow_contents *contents,
                       struct error *err) {
    struct reader *reader = containers->object;
    containers->object = NULL;
    size_t size = (size_t)reader->file->status.st_size;
    struct arrow_words cause;
    containers->file = containers->module->open_object(reader->file->path, size,
                                                       containers->options, contents, &cause);
    if (!containers->file) return arrow_containers_explain_damage(containers, cause.text, err);
    if (contents->described_bytes == size) return 0;
    contents->schema.release(&contents->schema);
    close_file(containers);
    TRY(mapping_open(&containers->input, reader, err));
    return open_parquet(containers, contents, err);
}

static int open_stream(struct arrow_containers *containers, struct arrow_contents *contents,
                       struct error *err) {
    struct arrow_words cause;
    if (!open_range(containers, CONTAINER_STREAM, containers->input.size, contents, &cause))
        return arrow_containers_explain_damage(containers, cause.text, err);
    assert(contents->described_bytes > 0); /* it had a schema */
    containers->next_offset += contents->described_bytes;
    return 0;
}

int arrow_containers_open_next(struct arrow_containers *containers, struct arrow_contents *contents,
                               struct error *err) {
    assert(arrow_containers_has_next(containers));
    close_file(containers);
    if (containers->object) return open_object(containers, contents, err);
    if (containers->is_parquet) return open_parquet(containers, contents, err);
    if (has_at(&containers->input, containers->next_offset, ARROW_FILE_MAGIC))
        return open_up_to_joint(containers, CONTAINER_FILE, ARROW_FILE_MAGIC, contents, err);
    if (has_at(&containers->input, containers->next_offset, FEATHER_1_MAGIC))
        return error_set(
            err, -ENOTSUP,
            "this is Feather version 1, which Arrow is giving up; save it again with a "
            "current pandas or R, which write version 2");
    return open_stream(containers, contents, err);
}
