/* log_format: a click log's row on its way to the index. It starts with the words that the index
 * keeps (see clicks.h). If splits are to be compared, two more words hold a hash of the row's
 * cells. With holdout: time, one more holds the split that the row's time puts it in. */
#pragma once
#include "kinds/clicks/clicks.h"
#include "kinds/common/time_cut.h"
#include "kinds/encoder/drafts.h"

struct log_format {
    /* After the fields' columns come the time, the weight, the targets and the label, as far as the
     * config has them. The files of infer are read without all of those. */
    struct row_format row;
    size_t field_columns; /* how many come before those */

    struct clicks_outcome outcome;
    struct value_list labels;
    json_t *target_names;
    struct time_cut cut;

    size_t label_word;
    size_t stored_words; /* of a row in the index; the hash follows them */
    bool has_hash;
    size_t split_word; /* 0 without holdout: time */
};

/* Refuses an encoder that reads the label or a target. Call log_format_free after success or
 * failure. */
int log_format_init(struct log_format *format, const struct encoder *encoder,
                    const struct index_job *job, struct error *err);
void log_format_free(struct log_format *format);

/* Like rows_encode, but also sets the words after the encoder's. In a block of infer they are 0. */
int log_format_encode(const struct log_format *format, const struct source_block *block,
                      bool as_drafts, struct row_buffer *buffer, struct error *err);

/* A digest of what the drafts depend on beside the config keys: the fields, which may be those of a
 * saved encoder, and which splits have files. */
struct digest log_format_digest(const struct log_format *format);

/* For drafts from a part: fails with -EBADMSG if a label or a split is none that a row can have. */
int log_format_check_drafts(const struct log_format *format, const uint32_t *drafts, size_t count,
                            struct error *err);
