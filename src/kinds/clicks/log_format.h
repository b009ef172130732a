/* log_format: a click log's row on its way to the index. After the encoder's words comes the label,
 * as a float. If splits are to be compared, two more words hold a hash of the row's cells. The
 * index keeps the row without that hash. */
#pragma once
#include "kinds/clicks/clicks.h"
#include "kinds/encoder/rows.h"

struct log_format {
    struct row_format row; /* its last column is the label */
    struct value_list labels;
    size_t label_word;
    size_t stored_words; /* of a row in the index; the hash follows them */
    bool has_hash;
};

/* Refuses an encoder that reads the label column. Call log_format_free after success or failure. */
int log_format_init(struct log_format *format, const struct encoder *encoder,
                    const struct clicks_settings *settings, bool has_hash, struct error *err);
void log_format_free(struct log_format *format);

/* Like rows_encode, but also sets the label and the hash. In a block without the label column, both
 * are 0. */
int log_format_encode(const struct log_format *format, const struct source_block *block,
                      bool as_drafts, struct row_buffer *buffer, struct error *err);
