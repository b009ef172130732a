/* config: the config keys and stream options of clicks. */
#include "kinds/clicks/clicks.h"
#include "kinds/common/time_cut.h"

#define KEY(field) OPTION(struct clicks_settings, field)
#define ROWS_OF(split) offsetof(struct clicks_settings, rows[split]), OPTION_INT

/* Low enough that sums of these settings cannot overflow. */
#define ROWS_LIMIT (INT64_C(1) << 60)

static const struct option_spec setting_table[] = {
    {KEY(label), OPTION_TEXT, .help = "the column of 0 and 1, if not click or label"},
    {KEY(labels), OPTION_LIST, .help = "how that column writes 0 and 1, such as [no, yes]"},
    {KEY(targets), OPTION_LIST,
     .help = "columns of numbers to predict, beside or in place of label"},
    {KEY(weight), OPTION_TEXT, .help = "the column of each row's weight"},
    ENCODER_SETTINGS(offsetof(struct clicks_settings, encoder)),
    {KEY(holdout), OPTION_CHOICE, "tail", .help = "how valid and test are cut: tail, head or time",
     OPTION_WORDS("tail", "head", "time")},
    {"train_rows", ROWS_OF(SPLIT_TRAIN), .help = "the most rows to train on", .min = 1,
     .max = ROWS_LIMIT},
    {"valid_rows", ROWS_OF(SPLIT_VALID), "0", .help = "rows to cut for valid", .max = ROWS_LIMIT},
    {"test_rows", ROWS_OF(SPLIT_TEST), "0", .help = "rows to cut for test", .max = ROWS_LIMIT},
    {KEY(time), OPTION_TEXT, .help = "with holdout: time, the column, if not timestamp or time"},
    {KEY(time_format), OPTION_TEXT,
     .help = "a strptime format, for other than numbers and ISO 8601"},
    {"valid_from", offsetof(struct clicks_settings, from[SPLIT_VALID]), OPTION_TEXT,
     .help = "with holdout: time, when valid starts"},
    {"test_from", offsetof(struct clicks_settings, from[SPLIT_TEST]), OPTION_TEXT,
     .help = "with holdout: time, when test starts"},
    {0},
};

static const char *const layout_names[] = {"padded", "jagged", NULL};

/* Every split has keep_negatives, since a saved state holds it, but only train takes a value. */
/* clang-format off */
#define OPTIONS(keep_negatives_help) {                                                             \
    {OPTION(struct clicks_plan, offsets), OPTION_BOOL, "true",                                     \
     .help = "offset each field's ids by the sizes of those before it"},                           \
    {OPTION(struct clicks_plan, keep_negatives), OPTION_FRACTION, .help = (keep_negatives_help),   \
     .min = 1},                                                                                    \
    {OPTION(struct clicks_plan, layout), OPTION_CHOICE, "padded",                                  \
     .help = "padded, or jagged for all ids as values and lengths", .words = layout_names,         \
     .omit_default = true},                                                                        \
    {0},                                                                                           \
}
/* clang-format on */

static const struct option_spec train_options[] =
    OPTIONS("the share of the non-clicks to keep in each epoch");
static const struct option_spec other_options[] = OPTIONS(NULL);

/* The first of the keys of holdout: time that the config has, or NULL. */
static const char *first_time_key(const struct clicks_settings *settings) {
    if (settings->from[SPLIT_VALID]) return "valid_from";
    if (settings->from[SPLIT_TEST]) return "test_from";
    if (settings->time) return "time";
    return settings->time_format ? "time_format" : NULL;
}

static int check_holdout(const struct clicks_settings *settings,
                         const struct source_settings *source, const char **culprit,
                         struct error *err) {
    if (settings->holdout != HOLDOUT_TIME) {
        *culprit = first_time_key(settings);
        return *culprit ? error_set(err, -EINVAL, "%s needs holdout: time", *culprit) : 0;
    }
    *culprit = settings->rows[SPLIT_VALID] ? "valid_rows" : "test_rows";
    if (settings->rows[SPLIT_VALID] || settings->rows[SPLIT_TEST])
        return error_set(err, -EINVAL,
                         "%s does not go with holdout: time; give valid_from or test_from in its "
                         "place",
                         *culprit);
    *culprit = "time_format";
    if (settings->time_format) TRY(timestamp_check_format(settings->time_format, err));
    struct time_cut cut;
    return time_cut_read(&cut, settings->from, settings->time_format, source, culprit, err);
}

static int check_target_names(const json_t *names, struct error *err) {
    if (json_array_size(names) > TARGET_LIMIT)
        return error_set(err, -E2BIG, "more than %d targets, the limit", TARGET_LIMIT);
    for (size_t i = 0; i < json_array_size(names); i++) {
        struct span name = span_of(json_string_value(json_array_get(names, i)));
        for (size_t earlier = 0; earlier < i; earlier++)
            if (span_spells(name, json_string_value(json_array_get(names, earlier))))
                return error_set(err, -EINVAL, "'%s' is listed twice under targets; keep one",
                                 excerpt(name).text);
    }
    return 0;
}

static int check_targets(const json_t *targets, struct error *err) {
    json_t *names;
    TRY(source_expand_names(targets, &names, err));
    int rc = check_target_names(names, err);
    json_decref(names);
    return rc;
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
    *culprit = "targets";
    if (settings->targets) TRY(check_targets(settings->targets, err));
    TRY(check_holdout(settings, source, culprit, err));

    struct encoder encoder;
    int rc = encoder_from_settings(&encoder, &settings->encoder, culprit, err);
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
    .verify = clicks_verify,
    .has_parts = true,
    .dictionary_remedy = "set encoder_path to an exported encoder",
    .meaning = {.fields = KIND_NAMES("fields", "dense", "dense_transform", "targets", "labels")},
    .layout = 1, /* 0 has no lists or outcome, and its info has no keys */
    .options = {train_options, other_options, other_options, other_options},
    .context_size = sizeof(struct clicks_plan),
    .plan = clicks_plan,
    .row_lengths = clicks_row_lengths,
    .fill = clicks_fill,
};
