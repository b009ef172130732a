/* recordio: the binary format of RecordIO frames that hold protobuf records (see record.proto).
 * A frame is a magic word, then a word of 3 flag bits above 29 length bits, then a payload that is
 * padded to 4 bytes. A record is one frame, or is split over several, and then their payloads join
 * with nothing between them. */
#include <string.h>

#include "record.pb-c.h"
#include "source/formats/sparse/sparse.h"

#define MAGIC "\x0A\x23\xD7\xCE"

enum { WORD_BYTES = 4, HEADER_BYTES = 2 * WORD_BYTES, LENGTH_BITS = 29 };

/* The values of the flag bits: which part of its record a frame is. */
enum part { PART_WHOLE, PART_FIRST, PART_MIDDLE, PART_LAST };

struct frame {
    uint32_t part; /* an enum part, unless the file is damaged */
    size_t payload_bytes;
    size_t total_bytes; /* with the header and the padding */
};

static struct frame read_frame_header(const char *header) {
    uint32_t word;
    memcpy(&word, header + WORD_BYTES, sizeof word);
    size_t payload_bytes = word & ((UINT32_C(1) << LENGTH_BITS) - 1);
    return (struct frame){.part = word >> LENGTH_BITS,
                          .payload_bytes = payload_bytes,
                          .total_bytes = HEADER_BYTES + align_up(payload_bytes, WORD_BYTES)};
}

static bool continues_record(struct frame frame) {
    return frame.part == PART_MIDDLE || frame.part == PART_LAST;
}

static bool ends_record(struct frame frame) {
    return frame.part == PART_WHOLE || frame.part == PART_LAST;
}

/* Checks the frames, and sets *boundary to the end of the last whole record. If a frame is broken
 * it fails, and *boundary still covers the good records before that frame. */
static int find_boundary(struct span bytes, size_t *boundary, struct error *err) {
    *boundary = 0;
    size_t offset = 0;
    while (offset + HEADER_BYTES <= bytes.size) {
        if (memcmp(bytes.data + offset, MAGIC, WORD_BYTES) != 0)
            return error_set(
                err, -EBADMSG,
                "no RecordIO frame starts here; if the file is damaged, copy it again");
        struct frame frame = read_frame_header(bytes.data + offset);
        bool inside_record = offset > *boundary;
        if (frame.part > PART_LAST || continues_record(frame) != inside_record)
            return error_set(err, -EBADMSG,
                             "the parts of a split record are out of order; if the file is "
                             "damaged, copy it again");
        if (offset - *boundary + frame.payload_bytes > MAX_RECORD_BYTES)
            return error_set(err, -E2BIG, "this record is longer than 64 MiB, the limit");
        offset += frame.total_bytes;
        if (offset <= bytes.size && ends_record(frame)) *boundary = offset;
    }
    return 0;
}

static int cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    for (;;) {
        size_t boundary;
        int rc = find_boundary(reader_pending(reader), &boundary, err);
        /* Good records go first, so that a broken frame is reported with its own number. */
        if (boundary) {
            TRY(reader_take(reader, boundary, chunk, err));
            return 1;
        }
        if (rc < 0) return rc;
        if (reader->ended && !reader->pending.size) return 0;
        if (reader->ended)
            return error_set(err, -EPIPE,
                             "the data ends in the middle of this record; copy the file again, or "
                             "check that its writer finished");
        TRY(reader_read_more(reader, NULL, err));
    }
}

/* Any of the three tensor messages. It borrows its arrays from the record. */
struct tensor {
    enum cell_type type; /* the values are float, double, or for CELL_INT, int32_t */
    const void *values;
    const uint64_t *keys; /* the index of each value; a dense tensor has none */
    const uint64_t *shape;
    size_t value_count, key_count, dimensions;
};

#define TENSOR_OF(cell_type, message)                                                              \
    ((struct tensor){.type = (cell_type),                                                          \
                     .values = (message)->values,                                                  \
                     .keys = (message)->keys,                                                      \
                     .shape = (message)->shape,                                                    \
                     .value_count = (message)->n_values,                                           \
                     .key_count = (message)->n_keys,                                               \
                     .dimensions = (message)->n_shape})

/* The entry "values" of a map, or NULL. Where a protobuf map repeats a key, the last one counts. */
static const Recordio__Value *find_values(Recordio__Entry **map, size_t size) {
    for (size_t i = size; i > 0; i--) {
        const Recordio__Entry *entry = map[i - 1];
        if (entry->key && entry->value && strcmp(entry->key, "values") == 0) return entry->value;
    }
    return NULL;
}

/* noun says in a message what the value is, such as "features". */
static int read_tensor(const Recordio__Value *value, const char *noun, struct tensor *tensor,
                       struct error *err) {
    if (value->float32_tensor)
        *tensor = TENSOR_OF(CELL_FLOAT, value->float32_tensor);
    else if (value->float64_tensor)
        *tensor = TENSOR_OF(CELL_DOUBLE, value->float64_tensor);
    else if (value->int32_tensor)
        *tensor = TENSOR_OF(CELL_INT, value->int32_tensor);
    else
        return error_set(err, -EINVAL, "its %s %s; write a float32, float64 or int32 tensor", noun,
                         value->has_blob ? "are bytes, not numbers" : "have no tensor");
    return 0;
}

static struct cell tensor_cell(const struct tensor *tensor, size_t i) {
    if (tensor->type == CELL_INT)
        return (struct cell){.type = CELL_INT, .whole = ((const int32_t *)tensor->values)[i]};
    if (tensor->type == CELL_FLOAT)
        return (struct cell){.type = CELL_FLOAT, .real = ((const float *)tensor->values)[i]};
    return (struct cell){.type = CELL_DOUBLE, .real = ((const double *)tensor->values)[i]};
}

static int read_label(const Recordio__Record *record, struct sparse_row *row, struct error *err) {
    row->roles[ROLE_LABEL] = (struct cell){.type = CELL_MISSING};
    const Recordio__Value *value = find_values(record->label, record->n_label);
    if (!value) return 0;
    struct tensor label;
    TRY(read_tensor(value, "label values", &label, err));
    if (label.value_count > 1)
        return error_set(err, -EINVAL, "its label has %zu values; write one", label.value_count);
    /* A sparse vector, such as a one-hot one, can have a single value too. */
    bool has_later_index = label.key_count && label.keys[0] > 0;
    bool has_wide_shape = label.dimensions && label.shape[label.dimensions - 1] > 1;
    if (has_later_index || has_wide_shape)
        return error_set(err, -EINVAL, "its label is a vector; write one number");
    if (label.value_count) row->roles[ROLE_LABEL] = tensor_cell(&label, 0);
    return 0;
}

/* The number of features that a tensor declares, which is 0 for a sparse one without a shape. */
static int declared_width(const struct tensor *tensor, size_t *width, struct error *err) {
    if (!tensor->dimensions) {
        *width = tensor->key_count ? 0 : tensor->value_count;
        return 0;
    }
    *width = 1;
    for (size_t i = 0; i < tensor->dimensions; i++)
        if (__builtin_mul_overflow(*width, tensor->shape[i], width) || *width > INT32_MAX)
            return error_set(
                err, -EINVAL,
                "its shape has more than 2^31 - 1 features, the limit; hash them to fewer");
    return 0;
}

/* A sparse tensor has a value for each key, and a dense one fills its shape. One that has neither
 * keys nor values is a sparse tensor with all its values missing. */
static bool has_expected_values(const struct tensor *tensor, size_t width) {
    if (tensor->key_count) return tensor->value_count == tensor->key_count;
    return tensor->value_count == width || tensor->value_count == 0;
}

static int read_features(const struct reader *reader, const Recordio__Record *record,
                         struct sparse_row *row, struct error *err) {
    const Recordio__Value *value = find_values(record->features, record->n_features);
    if (!value)
        return error_set(err, -EINVAL,
                         "it has no features under the key 'values'; write them there");
    struct tensor tensor;
    TRY(read_tensor(value, "features", &tensor, err));
    TRY(declared_width(&tensor, &row->width, err));
    if (!has_expected_values(&tensor, row->width))
        return error_set(err, -EINVAL,
                         "it has %zu values, %zu keys and a shape of %zu; correct the writer",
                         tensor.value_count, tensor.key_count, row->width);

    row->entries.size = 0;
    TRY(array_reserve(&row->entries, tensor.value_count * sizeof(struct sparse_entry), err));
    struct sparse_entry *entries = row->entries.data;
    for (size_t i = 0; i < tensor.value_count; i++) {
        entries[i].value = tensor_cell(&tensor, i);
        uint64_t index = tensor.key_count ? tensor.keys[i] : i;
        TRY(sparse_set_index(reader, row, index, &entries[i], err));
    }
    row->entries.size = tensor.value_count * sizeof *entries;
    return 0;
}

/* Moves *at past the frames of one record, which cut has checked, and returns the record's bytes.
 * The payloads of a split record are joined in place, behind the first one. */
static struct span take_payload(char **at) {
    char *payload = *at + HEADER_BYTES;
    size_t size = 0;
    struct frame frame;
    do {
        frame = read_frame_header(*at);
        if (continues_record(frame))
            memmove(payload + size, *at + HEADER_BYTES, frame.payload_bytes);
        size += frame.payload_bytes;
        *at += frame.total_bytes;
    } while (!ends_record(frame));
    return (struct span){payload, size};
}

static int parse_record(const struct reader *reader, struct span payload, struct sparse_row *row,
                        struct source_block *block, struct error *err) {
    Recordio__Record *record =
        recordio__record__unpack(NULL, payload.size, (const uint8_t *)payload.data);
    if (!record)
        return error_set(err, -EINVAL, "it is not a protobuf Record; check what wrote the file");
    int rc = read_label(record, row, err);
    if (rc == 0) rc = read_features(reader, record, row, err);
    recordio__record__free_unpacked(record, NULL);
    if (rc < 0) return rc;
    return sparse_add_row(reader, row, block, err);
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    sparse_start_block(reader, block);
    struct sparse_row row = {0};
    char *at = chunk->bytes.data;
    char *end = at + chunk->bytes.size;
    int rc = 0;
    while (at < end) {
        struct span payload = take_payload(&at);
        rc = parse_record(reader, payload, &row, block, err);
        if (rc < 0) rc = reader_bad_row(reader, block, err);
        if (rc < 0) break;
        block->lines++;
    }
    array_free(&row.entries);
    return rc;
}

const struct reader_format recordio_format = {
    .name = "recordio",
    .content_types = (const char *const[]){"application/x-recordio-protobuf", NULL},
    .magics = (const struct span[]){FORMAT_MAGIC(MAGIC), {0}},
    .record_noun = "record",
    .start = sparse_start,
    .cut = cut,
    .parse = parse,
    .finish = sparse_finish,
};
