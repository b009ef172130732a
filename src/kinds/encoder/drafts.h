/* drafts: the rows of one block, encoded as far as they can be without the fit (see rows.h).
 *
 * Each field that has a dictionary gets a list of its distinct values in the block, and the drafts
 * have numbers in that list where rows have ids. So drafts depend on no other rows, and can wait
 * for the fit in a part. Each worker has a struct of its own, which it uses for block after block.
 */
#pragma once
#include "kinds/encoder/rows.h"

struct draft_field {
    struct array values; /* struct span: in table, or in the bytes that were loaded */
    struct strtab table;
};

/* All zeros is empty. */
struct drafts {
    struct row_buffer buffer;
    size_t count;
    struct draft_field *fields; /* for each field of the encoder */
    size_t field_count;
    struct array texts; /* struct span: where the values of a list are gathered */
};

void drafts_free(struct drafts *drafts);

/* Call this once the buffer has the block's drafts from rows_encode. */
int drafts_number_values(struct drafts *drafts, const struct row_format *format,
                         const struct source_block *block, struct error *err);

static inline size_t drafts_value_count(const struct drafts *drafts, size_t f) {
    return drafts->fields[f].values.size / sizeof(struct span);
}

/* Replaces each number n of field f by numbers[n]. */
void drafts_renumber(struct drafts *drafts, const struct row_format *format, size_t f,
                     const uint32_t *numbers);

/* Turns the buffer's drafts into rows. The encoder must be fitted. */
int drafts_to_rows(struct drafts *drafts, const struct row_format *format, struct error *err);

/* The last step of that, for drafts that have their ids from dictionaries already. It works in
 * place, which is safe because a row is no longer than a draft. */
void drafts_put_buckets(const struct row_format *format, uint32_t *words, size_t count);

/* The value that a draft has for the index-th bucketized field. */
static inline double draft_bucketized_value(const struct row_format *format, const uint32_t *draft,
                                            size_t index) {
    double value;
    memcpy(&value, draft + draft_value_word(format, index), sizeof value);
    return value;
}

/* For parts. Loading checks the words of the fields, and leaves the extra ones to the caller. */
int drafts_save(const struct drafts *drafts, const struct row_format *format, struct array *bytes,
                struct error *err);
int drafts_load(struct drafts *drafts, const struct row_format *format, size_t count,
                struct span *bytes, struct error *err);

/* A digest of all that an encoder's drafts depend on, which is nothing that a fit changes. */
struct digest drafts_digest(const struct encoder *encoder);
