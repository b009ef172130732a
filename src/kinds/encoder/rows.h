/* rows: encodes blocks of cells into rows of 32-bit words.
 *
 * A row has one word for each field: its id within the field, its dense value as a float, or the
 * length of its list. Then each list has max_length words from its first_word on: its ids, and then
 * zeros. Last come any extra words that the caller has asked for, from encoder_words on.
 *
 * A *draft* is a row that is encoded before the fit is known. Its ids from dictionaries and
 * buckets are not set, and it ends with the value of each bucketized field, as a double. drafts.h
 * goes on from there. */
#pragma once
#include "kinds/encoder/encoder.h"
#include "source/rows/block.h"

/* What the caller wants to read and to keep beside the fields. All zeros is nothing. */
struct row_extras {
    const struct source_column *columns;
    size_t column_count;
    size_t words;
};

struct row_format {
    const struct encoder *encoder; /* borrowed */
    /* What to ask the source for: the columns of each field in turn, and then the extra ones. */
    struct source_column *columns;
    size_t column_count;
    size_t row_words;
    size_t draft_words;
};

/* The memory that one thread encodes into. All zeros is empty. */
struct row_buffer {
    struct array words; /* uint32_t */
    struct array scratch;
};

/* Call row_format_free after success or failure. */
int row_format_init(struct row_format *format, const struct encoder *encoder,
                    struct row_extras extras, struct error *err);
void row_format_free(struct row_format *format);
void row_buffer_free(struct row_buffer *buffer);

/* Replaces the buffer's words by the block's rows, or by its drafts. The extra words are 0. Several
 * threads may call it at once, and drafts may be made while the encoder is being fitted. */
int rows_encode(const struct row_format *format, const struct source_block *block, bool as_drafts,
                struct row_buffer *buffer, struct error *err);

/* The values of a row's list that its field keeps, which are the last ones. */
static inline struct value_range list_kept_values(const struct field *list,
                                                  const struct source_block *block, size_t column,
                                                  size_t row) {
    struct value_range values = block_list(block, column, row);
    if (values.end - values.first > list->max_length) values.first = values.end - list->max_length;
    return values;
}

/* The number of ids that field f has in a row or a draft, from its first_word on. */
static inline size_t row_id_count(const struct encoder *encoder, const uint32_t *row, size_t f) {
    return encoder->fields[f].type == FIELD_LIST ? row[f] : 1;
}

/* How many ids a field has had, and how many of those were of values that its dictionary lacks. */
struct id_counts {
    uint64_t all;
    uint64_t unknown;
};

/* Adds rows to counts, which has an entry for each field. It skips fields without a dictionary. */
void rows_count_ids(const struct row_format *format, const uint32_t *rows, size_t count,
                    struct id_counts *counts);

/* The cells that are hashed together: those of some neighbouring columns of a block. */
struct cell_range {
    const struct source_block *block;
    size_t first_column;
    size_t column_count;
};

/* Hashes those cells of one row, as a crossed field does: each cell's length, and then its bytes.
 * A list counts as its values and then an empty cell. */
int rows_hash_cells(const struct row_format *format, const struct cell_range *cells, size_t row,
                    struct array *scratch, uint64_t *hash, struct error *err);

/* The word of a draft at which the value of the index-th bucketized field starts. */
static inline size_t draft_value_word(const struct row_format *format, size_t index) {
    return format->row_words + index * (sizeof(double) / sizeof(uint32_t));
}
