/* recordio: the reader for RecordIO frames that hold protobuf records (see record.proto).
 * A frame is a magic word, a word of 3 flag bits above 29 length bits, and a payload padded to 4
 * bytes. The payloads of a split record join with nothing between them. */
#include <string.h>

#include "record.pb-c.h"
#include "source/formats/format.h"
#include "source/formats/sparse/sparse.h"

enum { HEADER_SIZE = 8, LENGTH_BITS = 29 };
enum part { PART_WHOLE, PART_FIRST, PART_MIDDLE, PART_LAST };

struct frame {
    uint32_t part;
    size_t payload, size; /* size includes the header and the padding */
};

static struct frame frame_at(const char *at) {
    uint32_t word;
    memcpy(&word, at + 4, sizeof word);
    size_t payload = word & ((UINT32_C(1) << LENGTH_BITS) - 1);
    return (struct frame){word >> LENGTH_BITS, payload, HEADER_SIZE + align_up(payload, 4)};
}

static bool ends_record(struct frame frame) {
    return frame.part == PART_WHOLE || frame.part == PART_LAST;
}

/* Finds where the last whole record ends. It fails at a broken frame, which may come after that. */
static int find_boundary(const struct array *bytes, size_t *boundary, struct error *err) {
    *boundary = 0;
    for (size_t at = 0; at + HEADER_SIZE <= bytes->size;) {
        const char *start = (const char *)bytes->data + at;
        struct frame frame = frame_at(start);
        if (memcmp(start, RECORDIO_MAGIC, 4) != 0)
            return error_set(
                err, -EBADMSG,
                "no RecordIO frame starts here; if the file is damaged, copy it again");
        if (frame.part > PART_LAST || (frame.part >= PART_MIDDLE) != (at > *boundary))
            return error_set(err, -EBADMSG,
                             "the parts of a split record are out of order; if the file is "
                             "damaged, copy it again");
        if (at - *boundary + frame.payload > RECORD_LIMIT)
            return error_set(err, -E2BIG, "this record is longer than 64 MiB, the limit");
        if ((at += frame.size) <= bytes->size && ends_record(frame)) *boundary = at;
    }
    return 0;
}

static int start(struct reader *reader, struct error *err) {
    return sparse_start(reader, "recordio", err);
}

static int cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    for (;;) {
        size_t boundary;
        int rc = find_boundary(&reader->pending, &boundary, err);
        if (boundary) return reader_take(reader, boundary, chunk, err) < 0 ? -ENOMEM : 1;
        TRY(rc);
        if (reader->ended && !reader->pending.size) return 0;
        if (reader->ended)
            return error_set(err, -EPIPE,
                             "the data ends in the middle of this record; copy the file again, or "
                             "check that its writer finished");
        TRY(reader_read_more(reader, NULL, err));
    }
}

/* The three kinds of tensor, in one form. */
struct tensor {
    enum cell_type type;
    const void *values;
    const uint64_t *keys, *shape;
    size_t count, key_count, dimensions;
};

#define TENSOR_OF(cell_type, t)                                                                    \
    ((struct tensor){cell_type, (t)->values, (t)->keys, (t)->shape, (t)->n_values, (t)->n_keys,    \
                     (t)->n_shape})

/* -ENOENT, without a message, if the map has no such entry. */
static int find_tensor(Recordio__Entry **map, size_t size, const char *what, struct tensor *tensor,
                       struct error *err) {
    for (size_t i = size; i--;) { /* in a protobuf map the last one counts */
        const Recordio__Value *value = map[i]->value;
        if (!map[i]->key || strcmp(map[i]->key, "values") != 0 || !value) continue;
        if (value->float32_tensor)
            *tensor = TENSOR_OF(CELL_FLOAT, value->float32_tensor);
        else if (value->float64_tensor)
            *tensor = TENSOR_OF(CELL_DOUBLE, value->float64_tensor);
        else if (value->int32_tensor)
            *tensor = TENSOR_OF(CELL_INT, value->int32_tensor);
        else
            return error_set(err, -EINVAL, "its %s %s; write a float32, float64 or int32 tensor",
                             what, value->has_blob ? "are bytes, not numbers" : "have no tensor");
        return 0;
    }
    return -ENOENT;
}

static struct cell cell_at(const struct tensor *tensor, size_t i) {
    if (tensor->type == CELL_INT)
        return (struct cell){CELL_INT, .whole = ((const int32_t *)tensor->values)[i]};
    return (struct cell){tensor->type, .real = tensor->type == CELL_FLOAT
                                                   ? ((const float *)tensor->values)[i]
                                                   : ((const double *)tensor->values)[i]};
}

static int read_label(const Recordio__Record *record, struct sparse_row *row, struct error *err) {
    struct tensor label = {0};
    int rc = find_tensor(record->label, record->n_label, "label values", &label, err);
    if (rc != -ENOENT) TRY(rc);
    if (label.count > 1)
        return error_set(err, -EINVAL, "its label has %zu values; write one", label.count);
    if ((label.key_count && label.keys[0]) ||
        (label.dimensions && label.shape[label.dimensions - 1] > 1))
        return error_set(err, -EINVAL, "its label is a vector; write one number");
    row->roles[ROLE_LABEL] = label.count ? cell_at(&label, 0) : (struct cell){.type = CELL_MISSING};
    return 0;
}

static int read_features(const struct reader *reader, const Recordio__Record *record,
                         struct sparse_row *row, struct error *err) {
    struct tensor t;
    int rc = find_tensor(record->features, record->n_features, "features", &t, err);
    if (rc == -ENOENT)
        return error_set(err, -EINVAL,
                         "it has no features under the key 'values'; write them there");
    TRY(rc);
    row->width = t.dimensions ? 1 : t.key_count ? 0 : t.count;
    for (size_t i = 0; i < t.dimensions; i++)
        if (__builtin_mul_overflow(row->width, t.shape[i], &row->width) || row->width > INT32_MAX)
            return error_set(
                err, -EINVAL,
                "its shape has more than 2^31 - 1 features, the limit; hash them to fewer");
    /* A sparse row without values has no keys either. */
    if (t.count != (t.key_count ? t.key_count : t.count ? row->width : 0))
        return error_set(err, -EINVAL,
                         "it has %zu values, %zu keys and a shape of %zu; correct the writer",
                         t.count, t.key_count, row->width);
    row->entries.size = 0;
    TRY(array_reserve(&row->entries, t.count * sizeof(struct sparse_entry), err));
    struct sparse_entry *entries = row->entries.data;
    for (size_t i = 0; i < t.count; i++) {
        entries[i].value = cell_at(&t, i);
        TRY(sparse_index(reader, row, t.key_count ? t.keys[i] : i, &entries[i], err));
    }
    row->entries.size = t.count * sizeof *entries;
    return 0;
}

/* Joins a record's payloads where the first one is, and moves *at past its frames. */
static int read_record(const struct reader *reader, char **at, struct sparse_row *row,
                       struct source_block *block, struct error *err) {
    char *payload = *at + HEADER_SIZE;
    size_t size = 0;
    for (bool done = false; !done;) {
        struct frame frame = frame_at(*at);
        if (frame.part >= PART_MIDDLE) memmove(payload + size, *at + HEADER_SIZE, frame.payload);
        size += frame.payload;
        *at += frame.size;
        done = ends_record(frame);
    }
    Recordio__Record *record = recordio__record__unpack(NULL, size, (const uint8_t *)payload);
    if (!record)
        return error_set(err, -EINVAL, "it is not a protobuf Record; check what wrote the file");
    int rc = read_label(record, row, err);
    if (!rc) rc = read_features(reader, record, row, err);
    recordio__record__free_unpacked(record, NULL);
    return rc < 0 ? rc : sparse_add_row(reader, row, block, err);
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    struct sparse_row row = {0};
    char *at = chunk->bytes.data, *end = at + chunk->bytes.size;
    int rc = 0;
    sparse_start_block(reader, block);
    for (; at < end; block->lines++)
        if ((rc = read_record(reader, &at, &row, block, err)) < 0 &&
            (rc = reader_bad_row(reader, block, err)) < 0)
            break;
    array_free(&row.entries);
    return rc;
}

const struct reader_format recordio_format = {"record", start, cut, parse, sparse_finish};
