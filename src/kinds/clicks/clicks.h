/* clicks: click-through logs. Shared by the files of this kind.
 *
 * Its index has "clicks.shape", "clicks.sizes" (uint32_t, for each deep and wide field),
 * "clicks.bounds" (two doubles for each bucketized field) and, for each split, "<split>.rows".
 * A row is 32-bit words: each deep and wide field's own id, each dense value, and the label.
 * "train.clicks" and "train.others" (uint64_t) list the rows with each label. */
#pragma once
#include "kinds/kind.h"

enum clicks_group { GROUP_DEEP, GROUP_WIDE, GROUP_DENSE, GROUP_COUNT };
extern const char *const clicks_group_names[GROUP_COUNT];

enum { CLICKS_FIELD_LIMIT = 4096 };

struct clicks_shape {
    uint32_t fields[GROUP_COUNT];
};

enum clicks_holdout { HOLDOUT_TAIL, HOLDOUT_HEAD };
enum dense_transform { TRANSFORM_NONE, TRANSFORM_LOG1P };
extern const char *const clicks_transform_names[]; /* NULL-terminated */

struct clicks_settings {
    const char *label, *hour;
    const json_t *categorical, *bucketized, *hashed, *crossed, *dense, *encoder_path;
    int64_t dense_transform, fit_rows, min_count, holdout;
    int64_t rows[SPLIT_COUNT]; /* train_rows, valid_rows and test_rows */
};

struct clicks_plan {
    bool offsets;
    int64_t keep_negatives;

    struct clicks_shape shape;
    size_t row_words;
    bool labelled;
    const uint32_t *rows;
    /* With keep_negatives: */
    const uint64_t *clicks, *others;
    uint64_t click_count, other_count, samples;
    uint32_t field_offsets[CLICKS_FIELD_LIMIT]; /* of the deep fields, then of the wide ones */
};

int clicks_index(const struct index_job *job, struct error *err);
int clicks_plan(struct kind_plan *plan, struct error *err);
void clicks_fill(const void *plan, const struct row_block *rows);
