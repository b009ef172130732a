/* config: the config keys and stream options of pairs. */
#include <strings.h>

#include "kinds/common/indexing.h"
#include "kinds/pairs/pairs.h"

#define KEY(field) OPTION(struct pairs_settings, field)
#define FRACTION_OF(split) offsetof(struct pairs_settings, fractions[split]), OPTION_FRACTION, "0"

static const struct option_spec setting_table[] = {
    {KEY(text), OPTION_LIST, .help = "the columns that are joined to make a text"},
    {KEY(category), OPTION_TEXT, .help = "the column that says which texts belong together"},
    {KEY(left), OPTION_TEXT, .help = "in place of those two: the first text of a ready pair"},
    {KEY(right), OPTION_TEXT, .help = "its second text, or a list to draw that from"},
    {KEY(label), OPTION_TEXT, .help = "its label, which is any number [1 for every row]"},
    {KEY(negative), OPTION_LIST, .help = "the columns with texts that do not go with its left"},
    {KEY(labels), OPTION_LIST,
     .help = "the categories or labels, in the order of their ids [bytewise order]"},
    {KEY(id), OPTION_TEXT, .help = "the column that names a row [its number, from 0]"},
    {KEY(tokenizer), OPTION_TEXT, "treebank",
     .help = "treebank, whitespace, a tokenizer.json or hf://ORG/NAME", .paths = true,
     .is_tokenizer = true},
    {KEY(lowercase), OPTION_BOOL, "false", .help = "lower the case before tokenizing"},
    {KEY(max_words), OPTION_INT, .help = "the most words beside the reserved four [50000]",
     .min = 1, .max = INT32_MAX - TOKEN_RESERVED},
    {KEY(min_count), OPTION_INT, .help = "words that are rarer in train are unknown [1]",
     .max = INT64_MAX},
    {KEY(vocab_path), OPTION_LIST, .help = "a saved vocabulary, in place of counting",
     .paths = true},
    {"valid_fraction", FRACTION_OF(SPLIT_VALID),
     .help = "of each category's items, or of ready pairs, for valid"},
    {"test_fraction", FRACTION_OF(SPLIT_TEST), .help = "the same for test"},
    {KEY(split_seed), OPTION_INT, "0", .help = "chooses what is held out", .max = INT64_MAX},
    {0},
};

#define STREAM_OPTION(field) OPTION(struct pairs_plan, field)

/* Infer has no categories, and so nothing to draw. It still has the options for that, without help,
 * since a saved state holds them. Its default shape depends on the data. */
/* clang-format off */
#define OPTIONS(default_shape, shape_help, pairs_help, share_help, negatives_help) {               \
    {STREAM_OPTION(shape), OPTION_CHOICE, default_shape, .help = (shape_help),                     \
     OPTION_WORDS("pairs", "items", "contrastive")},                                               \
    {STREAM_OPTION(pairs), OPTION_INT, .help = (pairs_help), .min = 1, .max = PERMUTATION_LIMIT},  \
    {STREAM_OPTION(positive_share), OPTION_FRACTION, "0.5", .help = (share_help)},                 \
    {STREAM_OPTION(negatives), OPTION_INT, "0", .help = (negatives_help), .max = NEGATIVE_LIMIT,   \
     .omit_default = true},                                                                        \
    {STREAM_OPTION(max_length), OPTION_INT, "128", .help = "the tokens that a text is cut to",     \
     .min = 1, .max = INT32_MAX},                                                                  \
    {STREAM_OPTION(pad), OPTION_CHOICE, "max_length",                                              \
     .help = "to max_length, or to the batch's longest", OPTION_WORDS("max_length", "longest")},   \
    {STREAM_OPTION(masks), OPTION_BOOL, "false", .help = "add an attention mask for each text",    \
     .omit_default = true},                                                                        \
    {STREAM_OPTION(unknown), OPTION_CHOICE, "unk",                                                 \
     .help = "unknown words become unk, or drop them", OPTION_WORDS("unk", "drop")},               \
    {0},                                                                                           \
}
/* clang-format on */

static const struct option_spec options[] =
    OPTIONS("pairs", "pairs, contrastive for matches alone, or items for each text once",
            "the pairs in an epoch [10 for each item]", "of pairs that share a category",
            "for each row of shape=contrastive");
static const struct option_spec infer_options[] = OPTIONS(NULL, NULL, NULL, NULL, NULL);

enum pairs_tokenizer pairs_tokenizer_of(const struct pairs_settings *settings) {
    if (strcasecmp(settings->tokenizer, "treebank") == 0) return TOKENIZER_TREEBANK;
    if (strcasecmp(settings->tokenizer, "whitespace") == 0) return TOKENIZER_WHITESPACE;
    return TOKENIZER_PRETRAINED;
}

static struct subwords_keys subwords_keys(const void *given) {
    const struct pairs_settings *settings = given;
    bool is_pretrained = pairs_tokenizer_of(settings) == TOKENIZER_PRETRAINED;
    return (struct subwords_keys){.tokenizer = is_pretrained ? settings->tokenizer : NULL};
}

static int check_category_columns(const struct pairs_settings *settings, const char **culprit,
                                  struct error *err) {
    if (settings->label || settings->negative) {
        *culprit = settings->label ? "label" : "negative";
        return error_set(err, -EINVAL,
                         "'%s' is for ready pairs, which need 'left' and 'right' in place of "
                         "'text' and 'category'",
                         *culprit);
    }
    if (settings->text && settings->category) return 0;
    *culprit = settings->text ? "category" : "text";
    return error_set(err, -EINVAL,
                     "the key '%s' is required: name the columns in 'text' and 'category', or "
                     "those of ready pairs in 'left' and 'right'",
                     *culprit);
}

static int check_ready_columns(const struct pairs_settings *settings, const char **culprit,
                               struct error *err) {
    if (settings->text || settings->category) {
        *culprit = settings->text ? "text" : "category";
        return error_set(err, -EINVAL,
                         "'%s' is for pairs that are drawn by category, and 'left' and 'right' are "
                         "for ready ones; keep one way",
                         *culprit);
    }
    if (!settings->left || !settings->right) {
        *culprit = settings->left ? "right" : "left";
        return error_set(err, -EINVAL,
                         "the key '%s' is required: a ready pair has a 'left' and a 'right' column",
                         *culprit);
    }
    *culprit = "label";
    if (settings->label && settings->negative)
        return error_set(err, -EINVAL,
                         "in a triplet the right text is always a match; remove 'label' or "
                         "'negative'");
    *culprit = "labels";
    if (settings->labels && !settings->label)
        return error_set(err, -EINVAL,
                         "'labels' lists the values of a column; name that in the key 'label'");
    return 0;
}

static int check_pretrained(const struct pairs_settings *settings, const char **culprit,
                            struct error *err) {
    const struct {
        const char *name;
        bool is_given;
        const char *reason;
    } word_keys[] = {
        {"vocab_path", settings->vocab_path != NULL, "has its own vocabulary"},
        {"max_words", settings->max_words != OPTION_UNSET, "has its own vocabulary"},
        {"min_count", settings->min_count != OPTION_UNSET, "has its own vocabulary"},
        {"lowercase", settings->lowercase, "lowers the case itself if its model needs that"},
    };
    for (size_t i = 0; i < COUNT_OF(word_keys); i++) {
        if (!word_keys[i].is_given) continue;
        *culprit = word_keys[i].name;
        return error_set(err, -EINVAL,
                         "'%s' is for the tokenizers treebank and whitespace, and a pretrained one "
                         "such as '%s' %s; remove '%s'",
                         *culprit, excerpt(span_of(settings->tokenizer)).text, word_keys[i].reason,
                         *culprit);
    }
    return 0;
}

static int check(const void *given, const struct source_settings *source, const char **culprit,
                 struct error *err) {
    const struct pairs_settings *settings = given;
    if (settings->left || settings->right)
        TRY(check_ready_columns(settings, culprit, err));
    else
        TRY(check_category_columns(settings, culprit, err));
    if (pairs_tokenizer_of(settings) == TOKENIZER_PRETRAINED)
        TRY(check_pretrained(settings, culprit, err));
    *culprit = "header";
    TRY(source_settings_check_named(source, err));
    *culprit = "labels";
    TRY(value_list_check_labels(settings->labels, err));
    return kind_check_fractions(settings->fractions, source, culprit, err);
}

const struct kind pairs_kind = {
    .name = "pairs",
    .settings = setting_table,
    .settings_size = sizeof(struct pairs_settings),
    .check = check,
    .subwords_keys = subwords_keys,
    .index = pairs_index,
    .verify = pairs_verify,
    .meaning = {.own_lookups = KIND_NAMES("item", "row", "category"),
                .fields = KIND_NAMES("labels")},
    .layout = 0,
    .options = {options, options, options, infer_options},
    .context_size = sizeof(struct pairs_plan),
    .plan = pairs_plan,
    .row_lengths = pairs_row_lengths,
    .fill = pairs_fill,
};
