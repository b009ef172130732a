/* config: the config keys and stream options of pairs. */
#include "base/fraction.h"
#include "kinds/pairs/pairs.h"

#define KEY(field) OPTION(struct pairs_settings, field)
#define FRACTION_OF(split) offsetof(struct pairs_settings, fractions[split]), OPTION_FRACTION, "0"

static const struct option_spec setting_table[] = {
    {KEY(text), OPTION_LIST, .help = "the columns that are joined to make a text",
     .required = true},
    {KEY(category), OPTION_TEXT, .help = "the column that says which texts belong together",
     .required = true},
    {KEY(labels), OPTION_LIST,
     .help = "the categories, in the order of their ids [bytewise order]"},
    {KEY(id), OPTION_TEXT, .help = "the column that names an item [its row, from 0]"},
    {KEY(tokenizer), OPTION_CHOICE, "treebank", .help = "treebank or whitespace",
     OPTION_WORDS("treebank", "whitespace")},
    {KEY(lowercase), OPTION_BOOL, "false", .help = "lower the case before tokenizing"},
    {KEY(max_words), OPTION_INT, "50000", .help = "the most words beside the reserved four",
     .min = 1, .max = INT32_MAX - TOKEN_RESERVED},
    {KEY(min_count), OPTION_INT, "1", .help = "words that are rarer in train are unknown",
     .max = INT64_MAX},
    {KEY(vocab_path), OPTION_LIST, .help = "a saved vocabulary, in place of counting",
     .paths = true},
    {"valid_fraction", FRACTION_OF(SPLIT_VALID), .help = "of each category's items, for valid"},
    {"test_fraction", FRACTION_OF(SPLIT_TEST), .help = "of each category's items, for test"},
    {KEY(split_seed), OPTION_INT, "0", .help = "chooses those items", .max = INT64_MAX},
    {0},
};

#define STREAM_OPTION(field) OPTION(struct pairs_plan, field)

/* Infer has no categories, and so only the shape items. It still has the options of pairs, without
 * help, since a saved state holds them. */
/* clang-format off */
#define OPTIONS(default_shape, shape_help, pairs_help, share_help) {                               \
    {STREAM_OPTION(shape), OPTION_CHOICE, default_shape, .help = (shape_help),                     \
     OPTION_WORDS("pairs", "items")},                                                              \
    {STREAM_OPTION(pairs), OPTION_INT, .help = (pairs_help), .min = 1, .max = PERMUTATION_LIMIT},  \
    {STREAM_OPTION(positive_share), OPTION_FRACTION, "0.5", .help = (share_help)},                 \
    {STREAM_OPTION(max_length), OPTION_INT, "128", .help = "the tokens that a text is cut to",     \
     .min = 1, .max = INT32_MAX},                                                                  \
    {STREAM_OPTION(pad), OPTION_CHOICE, "max_length",                                              \
     .help = "to max_length, or to the batch's longest", OPTION_WORDS("max_length", "longest")},   \
    {STREAM_OPTION(unknown), OPTION_CHOICE, "unk",                                                 \
     .help = "unknown words become unk, or drop them", OPTION_WORDS("unk", "drop")},               \
    {0},                                                                                           \
}
/* clang-format on */

static const struct option_spec options[] =
    OPTIONS("pairs", "pairs, or items for each text once",
            "the pairs in an epoch [10 for each item]", "of pairs that share a category");
static const struct option_spec infer_options[] = OPTIONS("items", NULL, NULL, NULL);

static int check(const void *given, const struct source_settings *source, const char **culprit,
                 struct error *err) {
    const struct pairs_settings *settings = given;
    *culprit = "header";
    TRY(source_settings_check_named(source, err));
    *culprit = "labels";
    TRY(value_list_check_labels(settings->labels, err));
    int64_t held_out = 0;
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++)
        held_out += source->paths[split] ? 0 : settings->fractions[split];
    if (held_out < FRACTION_ONE) return 0;
    *culprit = settings->fractions[SPLIT_TEST] ? "test_fraction" : "valid_fraction";
    return error_set(err, -EINVAL,
                     "valid_fraction and test_fraction leave nothing to train on; keep their sum "
                     "below 1");
}

const struct kind pairs_kind = {
    .name = "pairs",
    .settings = setting_table,
    .settings_size = sizeof(struct pairs_settings),
    .check = check,
    .index = pairs_index,
    .layout = 0,
    .options = {options, options, options, infer_options},
    .context_size = sizeof(struct pairs_plan),
    .plan = pairs_plan,
    .row_lengths = pairs_row_lengths,
    .fill = pairs_fill,
};
