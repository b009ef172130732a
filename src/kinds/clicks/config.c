/* config: the config keys and stream options of clicks. */
#include "kinds/clicks/clicks.h"

#define KEY(field) OPTION(struct clicks_settings, field)
#define ROWS_OF(split) offsetof(struct clicks_settings, rows[split]), OPTION_INT

/* Low enough that sums of these settings cannot overflow. */
#define ROWS_LIMIT (INT64_C(1) << 60)

static const struct option_spec setting_table[] = {
    {KEY(label), OPTION_TEXT, .help = "the column of 0 and 1, if not click or label"},
    {KEY(labels), OPTION_LIST, .help = "how that column writes 0 and 1, such as [no, yes]"},
    ENCODER_SETTINGS(offsetof(struct clicks_settings, encoder)),
    {KEY(holdout), OPTION_CHOICE, "tail", .help = "where valid and test are cut from: tail or head",
     OPTION_WORDS("tail", "head")},
    {"train_rows", ROWS_OF(SPLIT_TRAIN), .help = "the most rows to train on", .min = 1,
     .max = ROWS_LIMIT},
    {"valid_rows", ROWS_OF(SPLIT_VALID), "0", .help = "rows to cut for valid", .max = ROWS_LIMIT},
    {"test_rows", ROWS_OF(SPLIT_TEST), "0", .help = "rows to cut for test", .max = ROWS_LIMIT},
    {0},
};

/* Every split has keep_negatives, since a saved state holds it, but only train takes a value. */
/* clang-format off */
#define OPTIONS(keep_negatives_help) {                                                             \
    {OPTION(struct clicks_plan, offsets), OPTION_BOOL, "true",                                     \
     .help = "offset each field's ids by the sizes of those before it"},                           \
    {OPTION(struct clicks_plan, keep_negatives), OPTION_FRACTION, .help = (keep_negatives_help),   \
     .min = 1},                                                                                    \
    {0},                                                                                           \
}
/* clang-format on */

static const struct option_spec train_options[] =
    OPTIONS("the share of the non-clicks to keep in each epoch");
static const struct option_spec other_options[] = OPTIONS(NULL);

/* The lists 'a' and 'a_length' would both give a batch the column list_a_length. */
static int check_list_names(const struct encoder *encoder, struct error *err) {
    size_t first_list = encoder->count - encoder_count(encoder, FIELD_LIST);
    for (size_t f = first_list; f < encoder->count; f++) {
        const char *name = field_name(&encoder->fields[f]);
        for (size_t g = first_list; g < encoder->count; g++) {
            const char *other = field_name(&encoder->fields[g]);
            if (!span_starts_with(span_of(other), span_of(name))) continue;
            if (strcmp(other + strlen(name), "_length") != 0) continue;
            return error_set(err, -EINVAL,
                             "the lists '%s' and '%s' would both make the column list_%s; rename "
                             "one",
                             name, other, other);
        }
    }
    return 0;
}

static int check(const void *kind_settings, const struct source_settings *source,
                 const char **culprit, struct error *err) {
    const struct clicks_settings *settings = kind_settings;
    *culprit = "header";
    TRY(source_settings_check_named(source, err));
    *culprit = "labels";
    if (settings->labels && json_array_size(settings->labels) != 2)
        return error_set(err, -EINVAL,
                         "labels must have two names, first that of no click and then that of a "
                         "click, such as [no, yes]");
    TRY(value_list_check_labels(settings->labels, err));

    struct encoder encoder;
    int rc = encoder_from_settings(&encoder, &settings->encoder, culprit, err);
    if (!rc) rc = check_list_names(&encoder, err);
    if (!rc && !encoder.count && !settings->encoder.encoder_path) {
        *culprit = "kind";
        rc = error_set(err, -EINVAL,
                       "there are no features; list columns under categorical, hour, bucketized, "
                       "hashed, crossed, dense or lists, or give encoder_path");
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
    .options = {train_options, other_options, other_options, other_options},
    .context_size = sizeof(struct clicks_plan),
    .plan = clicks_plan,
    .fill = clicks_fill,
};
