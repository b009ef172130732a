/* config: the config keys and stream options of interactions. */
#include <string.h>

#include "kinds/interactions/interactions.h"

#define KEY(field) OPTION(struct interactions_settings, field)

static const struct option_spec setting_table[] = {
    {KEY(user), OPTION_TEXT, .help = "the user column, if not user, userId or user_id"},
    {KEY(item), OPTION_TEXT, .help = "the item column, if not item, itemId, item_id or movieId"},
    {KEY(time), OPTION_TEXT, .help = "the time column, if not timestamp or time; or file_order"},
    {KEY(time_format), OPTION_TEXT,
     .help = "a strptime format, for other than numbers and ISO 8601"},
    {KEY(rating), OPTION_TEXT, .help = "the column that min_rating tests [rating]"},
    {KEY(min_rating), OPTION_NUMBER, .help = "keep the rows rated at least this"},
    {KEY(min_user_items), OPTION_INT, "1", .help = "drop users with fewer distinct items",
     .max = INT32_MAX},
    {KEY(holdout), OPTION_CHOICE,
     .help = "last (the default without split files), last2, time or none",
     OPTION_WORDS("last", "last2", "time", "none")},
    {"valid_from", offsetof(struct interactions_settings, from[SPLIT_VALID]), OPTION_TEXT,
     .help = "with holdout: time, when valid starts"},
    {"test_from", offsetof(struct interactions_settings, from[SPLIT_TEST]), OPTION_TEXT,
     .help = "with holdout: time, when test starts"},
    {KEY(expect_users), OPTION_INT, .help = "fail unless there are this many users",
     .max = INT32_MAX},
    {KEY(expect_items), OPTION_INT, .help = "fail unless there are this many items",
     .max = INT32_MAX},
    {KEY(user_map), OPTION_LIST, .help = "a saved user lookup, whose numbers are kept",
     .paths = true},
    {KEY(item_map), OPTION_LIST, .help = "a saved item lookup, whose numbers are kept",
     .paths = true},
    {KEY(test_negatives_path), OPTION_LIST,
     .help = "a test set with its negatives, in NCF's layout", .paths = true},
    {KEY(test_ids), OPTION_CHOICE, "names",
     .help = "whether that has names, or index for feederd's numbers",
     OPTION_WORDS("names", "index")},
    {0},
};

#define STREAM_OPTION(field) OPTION(struct interactions_plan, field)

/* Every split has every option, since a saved state holds them all. Those that a split takes only
 * at their default have no help there. */
/* clang-format off */
#define SHARED_OPTIONS(shape_help, logq_help, seen_help)                                           \
    {STREAM_OPTION(shape), OPTION_CHOICE, "pointwise", .help = (shape_help),                       \
     OPTION_WORDS("pointwise", "pairwise")},                                                       \
    {STREAM_OPTION(sampler), OPTION_CHOICE, "uniform",                                             \
     .help = "for negatives: uniform or popularity", OPTION_WORDS("uniform", "popularity")},       \
    {STREAM_OPTION(alpha), OPTION_NUMBER, "0.75",                                                  \
     .help = "with sampler=popularity: the power of the training count"},                          \
    {STREAM_OPTION(logq), OPTION_BOOL, "false", .help = (logq_help)},                              \
    {STREAM_OPTION(seen), OPTION_BOOL, "false", .help = (seen_help)},                              \
    {STREAM_OPTION(history), OPTION_INT, "0", .help = "add so many of the user's earlier items",   \
     .max = INT32_MAX}
/* clang-format on */

static const struct option_spec train_options[] = {
    {STREAM_OPTION(negatives), OPTION_INT, "4", .help = "fresh negatives for each training pair",
     .max = 10000},
    SHARED_OPTIONS("pointwise or pairwise",
                   "with shape=pairwise: add the logs of sampling probabilities",
                   "with shape=pairwise: add the user's training items"),
    {0},
};

static const struct option_spec evaluation_options[] = {
    {STREAM_OPTION(negatives), OPTION_INT,
     .help = "beside each held-out pair, or all [99, or those of test_negatives_path]",
     .max = INT32_MAX, OPTION_WORDS("all")},
    SHARED_OPTIONS(NULL, NULL, NULL),
    {0},
};

/* The config key that gives a split files of its own, or NULL. */
static const char *key_with_files(const struct interactions_settings *settings,
                                  const struct source_settings *source, enum split split) {
    if (source->paths[split]) return split == SPLIT_VALID ? "valid_path" : "test_path";
    return split == SPLIT_TEST && settings->test_negatives_path ? "test_negatives_path" : NULL;
}

static int read_cut_time(const struct interactions_settings *settings,
                         const struct source_settings *source, enum split split,
                         struct interactions_cut *cut, struct error *err) {
    const char *name = split_names[split];
    struct span text = span_of(settings->from[split]);
    if (!cut->by_time) return error_set(err, -EINVAL, "%s_from needs holdout: time", name);
    if (key_with_files(settings, source, split))
        return error_set(err, -EINVAL, "%s_from and %s both define the split; keep one", name,
                         key_with_files(settings, source, split));
    if (!timestamp_parse(text, settings->time_format, false, &cut->from[split]) &&
        !timestamp_parse(text, NULL, false, &cut->from[split]))
        return error_set(
            err, -EINVAL,
            "%s_from must be a number, an ISO 8601 date or in the time_format, not '%s'", name,
            excerpt(text).text);
    cut->cuts[split] = true;
    return 0;
}

int interactions_cut(const struct interactions_settings *settings,
                     const struct source_settings *source, struct interactions_cut *cut,
                     const char **culprit, struct error *err) {
    bool valid_files = key_with_files(settings, source, SPLIT_VALID);
    bool test_files = key_with_files(settings, source, SPLIT_TEST);
    int64_t holdout = settings->holdout;
    if (holdout == OPTION_UNSET) holdout = valid_files || test_files ? HOLDOUT_NONE : HOLDOUT_LAST;
    *cut = (struct interactions_cut){.by_time = holdout == HOLDOUT_TIME};
    cut->cuts[SPLIT_VALID] = holdout == HOLDOUT_LAST2 && !valid_files;
    cut->cuts[SPLIT_TEST] = (holdout == HOLDOUT_LAST || holdout == HOLDOUT_LAST2) && !test_files;
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++) {
        *culprit = split == SPLIT_VALID ? "valid_from" : "test_from";
        if (settings->from[split]) TRY(read_cut_time(settings, source, split, cut, err));
    }
    if (!cut->by_time) return 0;
    *culprit = "holdout";
    if (settings->time && strcmp(settings->time, "file_order") == 0)
        return error_set(err, -EINVAL, "holdout: time needs a time column, not time: file_order");
    if (!cut->cuts[SPLIT_VALID] && !cut->cuts[SPLIT_TEST])
        return error_set(err, -EINVAL, "holdout: time needs test_from, valid_from or both");
    if (cut->cuts[SPLIT_VALID] && cut->cuts[SPLIT_TEST] &&
        !timestamp_before(cut->from[SPLIT_VALID], cut->from[SPLIT_TEST]))
        return error_set(err, -EINVAL, "valid_from must be earlier than test_from");
    return 0;
}

static int check(const void *given, const struct source_settings *source, const char **culprit,
                 struct error *err) {
    const struct interactions_settings *settings = given;
    struct interactions_cut cut;
    *culprit = "header";
    TRY(source_settings_check_named(source, err));
    *culprit = "time_format";
    if (settings->time_format) TRY(timestamp_check_format(settings->time_format, err));
    *culprit = "test_negatives_path";
    if (settings->test_negatives_path && source->paths[SPLIT_TEST])
        return error_set(err, -EINVAL,
                         "test_negatives_path and test_path both define the split; keep one");
    *culprit = "test_ids";
    if (settings->test_ids == TEST_IDS_INDEX && !settings->test_negatives_path)
        return error_set(err, -EINVAL, "test_ids is about test_negatives_path, which is not given");
    return interactions_cut(settings, source, &cut, culprit, err);
}

const struct kind interactions_kind = {
    .name = "interactions",
    .settings = setting_table,
    .settings_size = sizeof(struct interactions_settings),
    .check = check,
    .index = interactions_index,
    .layout = 0,
    .options = {train_options, evaluation_options, evaluation_options},
    .context_size = sizeof(struct interactions_plan),
    .plan = interactions_plan,
    .row_lengths = interactions_row_lengths,
    .fill = interactions_fill,
};
