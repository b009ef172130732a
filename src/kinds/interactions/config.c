/* config: the config keys and stream options of interactions. */
#include "kinds/interactions/indexing/field_rows.h"
#include "kinds/interactions/indexing/side_table.h"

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
    {KEY(min_item_users), OPTION_INT, .help = "drop items with fewer distinct users [1]",
     .max = INT32_MAX},
    {KEY(label), OPTION_TEXT, .help = "a column of 0 and 1; rows of 0 are logged negatives"},
    {KEY(repeats), OPTION_CHOICE,
     .help = "of a user's events with one item, take the first or the last, or keep all [first]",
     OPTION_WORDS("first", "last", "keep")},
    {KEY(holdout), OPTION_CHOICE,
     .help = "last (the default without split files), last2, time, random or none",
     OPTION_WORDS("last", "last2", "time", "none", "random")},
    {KEY(keep_cold_users), OPTION_BOOL,
     .help = "evaluate the users who have no training rows too [false]"},
    {"valid_from", offsetof(struct interactions_settings, from[SPLIT_VALID]), OPTION_TEXT,
     .help = "with holdout: time, when valid starts"},
    {"test_from", offsetof(struct interactions_settings, from[SPLIT_TEST]), OPTION_TEXT,
     .help = "with holdout: time, when test starts"},
    {"valid_fraction", offsetof(struct interactions_settings, fractions[SPLIT_VALID]),
     OPTION_FRACTION, .help = "with holdout: random, the share of the events for valid", .min = 1},
    {"test_fraction", offsetof(struct interactions_settings, fractions[SPLIT_TEST]),
     OPTION_FRACTION, .help = "with holdout: random, the share of the events for test", .min = 1},
    {KEY(folds), OPTION_INT, .help = "in place of test_fraction, the number of equal parts",
     .min = 2, .max = INT32_MAX},
    {KEY(fold), OPTION_INT, .help = "the part that is the test split, from 0", .max = INT32_MAX},
    {KEY(split_seed), OPTION_INT, .help = "with holdout: random, chooses the events [0]",
     .max = INT64_MAX},
    {ENCODER_KEY(offsetof(struct interactions_settings, values), dense), OPTION_LIST,
     .may_be_empty = true, .help = "columns of numbers that an event keeps, for the option values"},
    {ENCODER_KEY(offsetof(struct interactions_settings, values), categorical), OPTION_LIST,
     .may_be_empty = true, .help = "the same for columns that each get a dictionary"},
    {"user_features", offsetof(struct interactions_settings, side_tables[SIDE_USER]), OPTION_MAP,
     .help = "a side table: {path, id, categorical, hashed, lists, dense} and its input keys",
     .paths = true},
    {"item_features", offsetof(struct interactions_settings, side_tables[SIDE_ITEM]), OPTION_MAP,
     .help = "the same for the items", .paths = true},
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

/* Every split has these options, since a saved state holds them all. Those that a split takes only
 * at their default have no help there. */
/* clang-format off */
#define SHARED_OPTIONS(shape_help, sampler_help, logq_help, seen_help, candidates_default)         \
    {STREAM_OPTION(shape), OPTION_CHOICE, "pointwise", .help = (shape_help),                       \
     OPTION_WORDS("pointwise", "pairwise", "sequence", "users", "items")},                         \
    {STREAM_OPTION(sampler), OPTION_CHOICE, "uniform", .help = (sampler_help),                     \
     OPTION_WORDS("uniform", "popularity", "logged")},                                             \
    {STREAM_OPTION(alpha), OPTION_NUMBER, "0.75",                                                  \
     .help = "with sampler=popularity: the power of the training count"},                          \
    {STREAM_OPTION(logq), OPTION_BOOL, "false", .help = (logq_help)},                              \
    {STREAM_OPTION(seen), OPTION_BOOL, "false", .help = (seen_help)},                              \
    {STREAM_OPTION(history), OPTION_INT, "0", .help = "add so many of the user's earlier items",   \
     .max = INT32_MAX},                                                                            \
    {STREAM_OPTION(candidates), OPTION_CHOICE, candidates_default, .omit_default = true,           \
     .help = "items that can be negatives: those in train, present in any split, or all",          \
     OPTION_WORDS("train", "present", "all")},                                                     \
    {STREAM_OPTION(values), OPTION_BOOL, "false", .omit_default = true,                            \
     .help = "with the key dense or categorical: add the events' times and values"},               \
    {STREAM_OPTION(features), OPTION_BOOL, "false", .omit_default = true,                          \
     .help = "add the columns of user_features and item_features"}
/* clang-format on */

static const struct option_spec train_options[] = {
    {STREAM_OPTION(negatives), OPTION_INT,
     .help = "fresh negatives for each training pair [4; 1 with shape=sequence]", .max = 10000},
    SHARED_OPTIONS("pointwise, pairwise, sequence with history, or a side table's users or items",
                   "for negatives: uniform, popularity or, with the key label, logged",
                   "with shape=pairwise: add the logs of sampling probabilities",
                   "with shape=pairwise: add the user's training items", "all"),
    {STREAM_OPTION(windows), OPTION_CHOICE, "all", .omit_default = true,
     .help = "with shape=sequence: all of a user's windows, or the last",
     OPTION_WORDS("all", "last")},
    {STREAM_OPTION(mask), OPTION_FRACTION, .omit_default = true,
     .help = "with shape=sequence: the share of a window's places to hide and predict", .min = 1},
    {0},
};

static const struct option_spec evaluation_options[] = {
    {STREAM_OPTION(negatives), OPTION_INT,
     .help = "beside each held-out pair, or all [99, or those of test_negatives_path]",
     .max = INT32_MAX, OPTION_WORDS("all")},
    SHARED_OPTIONS(NULL, "for negatives: uniform or popularity", NULL, NULL, "present"),
    {0},
};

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
    bool needs_events = settings->repeats > REPEATS_FIRST || interactions_has_values(settings);
    if (settings->test_negatives_path && needs_events)
        return error_set(err, -EINVAL,
                         "test_negatives_path lists pairs, and not events; leave out repeats, "
                         "dense and categorical");
    TRY(field_rows_check(&settings->values, culprit, err));
    for (size_t side = 0; side < SIDE_TABLES; side++) {
        *culprit = side_tables[side].key;
        if (settings->side_tables[side])
            TRY(side_table_check(&side_tables[side], settings->side_tables[side], err));
    }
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
    .verify = interactions_verify,
    .mapped_lookups = (const char *const[]){"user", "item", NULL},
    .meaning = {.fields = KIND_NAMES("values", "user_features", "item_features")},
    .layout = 0,
    .options = {train_options, evaluation_options, evaluation_options},
    .context_size = sizeof(struct interactions_plan),
    .plan = interactions_plan,
    .row_lengths = interactions_row_lengths,
    .fill = interactions_fill,
};
