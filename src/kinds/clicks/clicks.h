/* clicks: the kind for click-through logs. This header is shared by the files of the kind.
 *
 * Its index has these arrays:
 *
 *   clicks.shape   struct clicks_shape
 *   clicks.sizes   uint32_t: the number of ids of each deep and wide field
 *   clicks.bounds  double: the minimum and maximum of each bucketized field
 *   clicks.lists   struct clicks_list for each list, if there are any
 *   clicks.outcome struct clicks_outcome, unless the rows have a label and nothing more
 *   <split>.rows   32-bit words. A row has the encoder's words (kinds/encoder/rows.h), in which ids
 *                  have no offsets, and then floats: the label (0 if there is none), each target
 *                  (or MISSING_TARGET) and the weight, if there is one
 *   train.clicks   uint64_t: the numbers of the training rows with label 1
 *   train.others   uint64_t: those with label 0 */
#pragma once
#include "kinds/encoder/encoder.h"
#include "kinds/kind.h"

/* The groups that are one matrix each in a batch: all but the lists. */
enum { MATRIX_GROUPS = GROUP_LIST };

struct clicks_shape {
    uint32_t fields[MATRIX_GROUPS]; /* how many each group has */
};
_Static_assert(sizeof(struct clicks_shape) == 3 * sizeof(uint32_t), "index files hold this struct");

struct clicks_list {
    uint32_t size;
    uint32_t max_length;
};

/* What a row has beside its fields. */
struct clicks_outcome {
    uint32_t has_label;
    uint32_t targets; /* how many */
    uint32_t has_weight;
};

/* The words that follow the encoder's in a row. The label has one even if there is none. */
static inline size_t clicks_outcome_words(struct clicks_outcome outcome) {
    return 1 + (size_t)outcome.targets + outcome.has_weight;
}

enum {
    TARGET_LIMIT = 1024,
    MISSING_TARGET = 0x7fc00000, /* the bits of a NaN */
};

enum clicks_holdout { HOLDOUT_TAIL, HOLDOUT_HEAD, HOLDOUT_TIME };

struct clicks_settings {
    const char *label;
    const json_t *labels;
    const json_t *targets;
    const char *weight;
    struct encoder_settings encoder;
    int64_t holdout;           /* an enum clicks_holdout */
    int64_t rows[SPLIT_COUNT]; /* train_rows, valid_rows and test_rows */
    const char *time;
    const char *time_format;
    const char *from[SPLIT_COUNT]; /* valid_from and test_from */
};

enum clicks_layout { LAYOUT_PADDED, LAYOUT_JAGGED };

/* Where a list is in a row of the index, and in a row_block. */
struct list_plan {
    size_t length_word;
    size_t first_word;
    size_t max_length;
    size_t ids_column;
    size_t length_column;
};

/* The context of a stream. Its pointers lead into the index. */
struct clicks_plan {
    /* The stream's options. */
    bool offsets;
    int64_t keep_negatives;
    int64_t layout; /* an enum clicks_layout */

    struct clicks_shape shape;
    const uint32_t *rows;
    size_t row_words;
    size_t label_word;
    struct clicks_outcome outcome; /* all zeros in the split infer */

    /* Only with keep_negatives. */
    const uint64_t *clicks;
    const uint64_t *non_clicks;
    uint64_t click_count;
    uint64_t non_click_count;
    uint64_t samples; /* in an epoch: the clicks, and the non-clicks that are kept */

    /* The index of each column in a row_block. */
    struct {
        size_t groups[MATRIX_GROUPS]; /* with LAYOUT_JAGGED, only that of GROUP_DENSE */
        size_t values;                /* with LAYOUT_JAGGED */
        size_t row;
        size_t label;   /* if the outcome has one */
        size_t weight;  /* if the outcome has one, or with keep_negatives */
        size_t targets; /* these two if the outcome has any */
        size_t targets_mask;
    } columns;

    struct list_plan lists[ENCODER_LIST_LIMIT];
    size_t list_count;

    /* What is added to each field's word of a row. It is 0 for dense fields. */
    uint32_t field_offsets[ENCODER_FIELD_LIMIT];
};

extern const struct kind clicks_kind;

/* The steps of struct kind. */
int clicks_index(const struct index_job *job, struct error *err);
int clicks_verify(const store_t *store, const json_t *info, size_t threads, struct error *err);
int clicks_plan(struct kind_plan *plan, struct error *err);
void clicks_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                        int64_t *lengths);
void clicks_fill(const void *context, const struct row_block *rows);
kind_locate_fn clicks_locate;
