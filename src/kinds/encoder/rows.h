/* rows: encodes blocks of a click log into rows of 32-bit words.
 *
 * On its way to the index a row may have more words after the label: two for the hash of its
 * cells, if splits are compared, and, in a *draft*, two for the number of each bucketized field.
 * A draft is made before the fit, and leaves its categorical and bucketized ids unset. */
#pragma once
#include "kinds/encoder/encoder.h"

struct row_format {
    const struct encoder *encoder;
    struct source_column *columns; /* each field's in turn, and last the label */
    size_t column_count;
    bool hashed;
    size_t stored, carried, drafted; /* the words of a row in the index, on its way, in a draft */
};

/* One thread's. All zeros is empty. */
struct row_buffer {
    struct array words;
    struct array scratch;
};

/* Call row_format_free after success or failure. */
int row_format_init(struct row_format *format, const struct encoder *encoder, const char *label,
                    bool hashed, struct error *err);
void row_format_free(struct row_format *format);

/* Replaces the buffer's words. A block without the label column gets labels of 0. */
int rows_encode(const struct row_format *format, const struct source_block *block, bool draft,
                struct row_buffer *buffer, struct error *err);

/* Where a draft has the number of its index-th bucketized field. */
static inline size_t row_number_at(const struct row_format *format, size_t index) {
    return format->carried + 2 * index;
}
