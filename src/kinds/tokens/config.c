/* config: the config keys and stream options of tokens. */
#include "kinds/common/indexing.h"
#include "kinds/tokens/content.h"

#define KEY(field) OPTION(struct tokens_settings, field)
#define KEY_AT(name, field) name, offsetof(struct tokens_settings, field)

static const struct option_spec setting_table[] = {
    {KEY(text), OPTION_TEXT, .help = "the column of texts"},
    {KEY(messages), OPTION_TEXT, .help = "the column of chats, each a list of messages"},
    {KEY(prompt), OPTION_TEXT, .help = "the column of prompts, which are not targets"},
    {KEY(completion), OPTION_TEXT, .help = "the column of their completions"},
    {KEY(tokens), OPTION_TEXT, .help = "the column of ready token ids"},
    {KEY(labels), OPTION_TEXT, .if_null = "none",
     .help = "with those: the column whose -100s are not targets, or none [labels]"},
    {KEY(loss_mask), OPTION_TEXT,
     .help = "with those: the column whose 0s are not targets [loss_mask]"},
    {KEY_AT("document", documents.unit), OPTION_CHOICE,
     .help = "in plain text: file, line or paragraph [file]",
     OPTION_WORDS("file", "line", "paragraph")},
    {KEY_AT("dtype", documents.dtype), OPTION_CHOICE, .help = "of a raw file: uint16 or uint32",
     OPTION_WORDS("uint16", "uint32")},
    {KEY_AT("tokenizer", subwords.tokenizer), OPTION_TEXT, .paths = true, .is_tokenizer = true,
     .help = "a tokenizer.json, a folder with one, or hf://ORG/NAME"},
    {KEY_AT("chat_template", subwords.chat_template), OPTION_TEXT, .paths = true,
     .is_tokenizer = true, .help = "a Jinja file [the tokenizer's template]"},
    {KEY(eos), OPTION_TEXT, .if_null = "none",
     .help = "the token that ends a document: its text or id, or none [the tokenizer's]"},
    {KEY(bos), OPTION_TEXT, "none", .help = "the token that starts a document"},
    {KEY(vocab_size), OPTION_INT, .min = 1, .max = INT32_MAX,
     .help = "every id is below it [the tokenizer's, or the highest id plus 1]"},
    {KEY_AT("valid_fraction", fractions[SPLIT_VALID]), OPTION_FRACTION, "0",
     .help = "of the documents, for valid"},
    {KEY_AT("test_fraction", fractions[SPLIT_TEST]), OPTION_FRACTION, "0",
     .help = "of the documents, for test"},
    {KEY(split_seed), OPTION_INT, "0", .help = "chooses those documents", .max = INT64_MAX},
    {0},
};

const char *const tokens_packing_names[] = {"concat", "whole", "none", NULL};

#define STREAM_OPTION(field) OPTION(struct tokens_plan, field)

static const struct option_spec options[] = {
    {STREAM_OPTION(sequence_length), OPTION_INT, .help = "the tokens in a row", .min = 1,
     .max = MAX_SEQUENCE_LENGTH, .required = true},
    {STREAM_OPTION(packing), OPTION_CHOICE, .words = tokens_packing_names,
     .help = "concat, whole or none [concat; whole for chats and completions]"},
    {STREAM_OPTION(overflow), OPTION_CHOICE, "split",
     .help = "for a longer document, unless packing=concat: split, truncate or drop",
     OPTION_WORDS("split", "truncate", "drop")},
    {STREAM_OPTION(pad), OPTION_CHOICE, "max_length",
     .help = "with packing=none: to max_length, or to the batch's longest",
     OPTION_WORDS("max_length", "longest")},
    {STREAM_OPTION(shift), OPTION_BOOL, "false", .help = "labels has the next tokens"},
    {STREAM_OPTION(isolate), OPTION_BOOL, "true",
     .help = "positions and targets keep documents apart"},
    {STREAM_OPTION(cu_seqlens), OPTION_BOOL, "false",
     .help = "adds the bounds of the pieces in the flattened batch"},
    {STREAM_OPTION(dtype), OPTION_CHOICE, "int64", .help = "int64 or int32",
     OPTION_WORDS("int64", "int32")},
    {0},
};

static int check(const void *given, const struct source_settings *source, const char **culprit,
                 struct error *err) {
    const struct tokens_settings *settings = given;
    TRY(content_check_keys(settings, culprit, err));
    return kind_check_fractions(settings->fractions, source, culprit, err);
}

static struct subwords_keys subwords_keys(const void *settings) {
    return ((const struct tokens_settings *)settings)->subwords;
}

const struct kind tokens_kind = {
    .name = "tokens",
    .settings = setting_table,
    .settings_size = sizeof(struct tokens_settings),
    .check = check,
    .subwords_keys = subwords_keys,
    .index = tokens_index,
    .verify = tokens_verify,
    .has_parts = true,
    .meaning = {.optional_lookup = "token", .capacity = "vocab_size", .size = "num_tokens"},
    .layout = 0,
    .options = {options, options, options},
    .context_size = sizeof(struct tokens_plan),
    .plan = tokens_plan,
    .row_lengths = tokens_row_lengths,
    .fill = tokens_fill,
};
