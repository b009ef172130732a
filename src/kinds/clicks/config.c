/* config: the config keys and stream options of clicks. */
#include "kinds/encoder/encoder.h"

const char *const clicks_group_names[GROUP_COUNT] = {"deep", "wide", "dense"};
const char *const clicks_transform_names[] = {"none", "log1p", NULL};

#define KEY(field) OPTION(struct clicks_settings, field)
#define ROWS_OF(split) offsetof(struct clicks_settings, rows[split]), OPTION_INT

static const struct option_spec setting_table[] = {
    {KEY(label), OPTION_TEXT, .help = "the column of 0 and 1, if not click or label"},
    {KEY(categorical), OPTION_LIST, .help = "columns that each get a dictionary",
     .may_be_empty = true},
    {KEY(hour), OPTION_TEXT, .help = "a column of times as YYMMDDHH"},
    {KEY(bucketized), OPTION_SIZES, .help = "{column: number of equal-width buckets}", .min = 1,
     .max = INT32_MAX - 1},
    {KEY(hashed), OPTION_SIZES, .help = "{column: number of ids}", .min = 1, .max = INT32_MAX},
    {KEY(crossed), OPTION_SIZES, .help = "{column*column: number of ids}", .min = 1,
     .max = INT32_MAX},
    {KEY(dense), OPTION_LIST, .help = "columns that stay numbers", .may_be_empty = true},
    {KEY(dense_transform), OPTION_CHOICE, .help = "none or log1p [none]",
     .words = clicks_transform_names},
    {KEY(fit_rows), OPTION_INT, "500000",
     .help = "training rows that dictionaries and buckets are fitted on; 0 for all",
     .max = INT64_MAX},
    {KEY(min_count), OPTION_INT, "1", .help = "rarer values among those are unknown",
     .max = INT64_MAX},
    {KEY(encoder_path), OPTION_LIST, .help = "an exported encoder.json, in place of fitting",
     .paths = true},
    {KEY(holdout), OPTION_CHOICE, "tail", .help = "where valid and test are cut from: tail or head",
     OPTION_WORDS("tail", "head")},
    {"train_rows", ROWS_OF(SPLIT_TRAIN), .help = "the most rows to train on", .min = 1,
     .max = INT64_C(1) << 60},
    {"valid_rows", ROWS_OF(SPLIT_VALID), "0", .help = "rows to cut for valid",
     .max = INT64_C(1) << 60},
    {"test_rows", ROWS_OF(SPLIT_TEST), "0", .help = "rows to cut for test",
     .max = INT64_C(1) << 60},
    {0},
};

static const struct option_spec options[] = {
    {OPTION(struct clicks_plan, offsets), OPTION_BOOL, "true",
     .help = "offset each field's ids by the sizes of those before it"},
    {OPTION(struct clicks_plan, keep_negatives), OPTION_FRACTION,
     .help = "in train, the share of the non-clicks to keep in each epoch", .min = 1},
    {0},
};

static int check(const void *own, const struct source_settings *source, const char **culprit,
                 struct error *err) {
    const struct clicks_settings *settings = own;
    *culprit = "header";
    TRY(source_settings_check_named(source, err));
    struct encoder encoder;
    int rc = encoder_from_keys(&encoder, settings, culprit, err);
    if (!rc && !encoder.count && !settings->encoder_path) {
        *culprit = "kind";
        rc = error_set(err, -EINVAL,
                       "there are no features; list columns under categorical, hour, bucketized, "
                       "hashed, crossed or dense, or give encoder_path");
    }
    encoder_free(&encoder);
    return rc;
}

const struct kind clicks_kind = {
    .name = "clicks",
    .settings = setting_table,
    .settings_size = sizeof(struct clicks_settings),
    .check = check,
    .index = clicks_index,
    .layout = 0,
    .options = {options, options, options, options},
    .context_size = sizeof(struct clicks_plan),
    .plan = clicks_plan,
    .fill = clicks_fill,
};
