#include "kinds/tokens/content.h"

#include "kinds/common/indexing.h"
#include "source/find_columns.h"

#define CHOICE_REMEDY                                                                              \
    "name the column in the key text, messages or tokens, or two in prompt and completion"
#define PLAIN_TEXT_REMEDY "for plain text, set format: text"

static const char *const content_keys[CONTENTS] = {"text", "messages", "prompt", "tokens"};

/* The columns of each content, as they are found where the config does not name them. */
static const struct content usual[CONTENTS] = {
    {CONTENT_TEXT,
     {{.key = "text",
       .usual_names = KIND_NAMES("text"),
       .type = COLUMN_TEXT,
       .remedy = PLAIN_TEXT_REMEDY}},
     1},
    {CONTENT_MESSAGES,
     {{.key = "messages", .usual_names = KIND_NAMES("messages"), .type = COLUMN_JSON},
      {.key = "tools", .usual_names = KIND_NAMES("tools"), .type = COLUMN_JSON, .optional = true},
      {.key = "system",
       .usual_names = KIND_NAMES("system"),
       .type = COLUMN_JSON,
       .optional = true}},
     3},
    {CONTENT_COMPLETIONS,
     {{.key = "prompt",
       .usual_names = KIND_NAMES("prompt"),
       .type = COLUMN_TEXT,
       .value_remedy = "for chats, join both lists in one column of messages"},
      {.key = "completion", .usual_names = KIND_NAMES("completion"), .type = COLUMN_TEXT}},
     2},
    {CONTENT_IDS,
     {{.key = "tokens",
       .usual_names = KIND_NAMES("input_ids", "tokens"),
       .type = COLUMN_INT32,
       .lists = LISTS_KEPT},
      {.key = "attention_mask",
       .usual_names = KIND_NAMES("attention_mask"),
       .type = COLUMN_INT32,
       .lists = LISTS_KEPT,
       .optional = true},
      {.key = "loss_mask",
       .usual_names = KIND_NAMES("loss_mask", "completion_mask", "assistant_masks"),
       .type = COLUMN_INT32,
       .lists = LISTS_KEPT,
       .optional = true},
      {.key = "labels",
       .usual_names = KIND_NAMES("labels"),
       .type = COLUMN_INT32,
       .lists = LISTS_KEPT,
       .optional = true,
       .value_remedy = "set labels: none if it does not go with the tokens"}},
     4},
};

/* The key that asks for a content, or NULL if none is given. */
static const char *key_for(const struct tokens_settings *settings, enum tokens_content type) {
    switch (type) {
    case CONTENT_TEXT:
        if (settings->text) return "text";
        return settings->documents.unit != OPTION_UNSET ? "document" : NULL;
    case CONTENT_MESSAGES:
        if (settings->messages) return "messages";
        return settings->subwords.chat_template ? "chat_template" : NULL;
    case CONTENT_COMPLETIONS:
        if (settings->prompt) return "prompt";
        return settings->completion ? "completion" : NULL;
    default:
        if (settings->tokens) return "tokens";
        if (settings->labels) return "labels";
        if (settings->loss_mask) return "loss_mask";
        return settings->documents.dtype != OPTION_UNSET ? "dtype" : NULL;
    }
}

/* CONTENTS if the keys ask for none. */
static enum tokens_content first_named(const struct tokens_settings *settings) {
    enum tokens_content type = CONTENT_TEXT;
    while (type < CONTENTS && !key_for(settings, type)) type++;
    return type;
}

static int check_tokenizer(const struct tokens_settings *settings, enum tokens_content type,
                           struct error *err) {
    if (type == CONTENT_IDS || settings->subwords.tokenizer) return 0;
    return error_set(err, -EINVAL,
                     "text needs the key tokenizer: a tokenizer.json, a folder with one, or a name "
                     "such as hf://openai-community/gpt2");
}

int content_check_keys(const struct tokens_settings *settings, const char **culprit,
                       struct error *err) {
    enum tokens_content type = first_named(settings);
    if (type == CONTENTS) return 0;
    for (enum tokens_content other = type + 1; other < CONTENTS; other++) {
        *culprit = key_for(settings, other);
        if (*culprit)
            return error_set(err, -EINVAL,
                             "%s and %s do not go together; a dataset has either text, messages, "
                             "prompt with completion, or tokens",
                             key_for(settings, type), *culprit);
    }
    *culprit = key_for(settings, type);
    if (!settings->prompt != !settings->completion)
        return error_set(err, -EINVAL, "prompt and completion go together; add %s",
                         settings->prompt ? "completion" : "prompt");
    return check_tokenizer(settings, type, err);
}

static struct source_request request_for(const struct index_job *job,
                                         const struct source_column *columns, size_t count) {
    const struct tokens_settings *settings = job->settings;
    struct source_request request = kind_request(job, columns, count, "[text]");
    request.documents = &settings->documents;
    request.keeps_lines = true;
    request.defaults = (struct text_defaults){
        .never_libsvm = true, .commas_in_fields = true, .single_field_rows = true};
    return request;
}

/* Sets is_there for each content that the first file has all the required columns of. */
static int look_at_columns(const struct index_job *job, bool is_there[CONTENTS],
                           struct error *err) {
    struct source_column columns[CONTENTS + 1];
    bool present[CONTENTS + 1];
    for (size_t i = 0; i < CONTENTS; i++) columns[i] = usual[i].columns[0];
    columns[CONTENTS] = usual[CONTENT_COMPLETIONS].columns[COMPLETION_COLUMN];
    for (size_t i = 0; i < COUNT_OF(columns); i++) columns[i].optional = true;
    struct source_request request = request_for(job, columns, COUNT_OF(columns));
    TRY(source_find_columns(&request, &job->files[SPLIT_TRAIN], present, err));
    memcpy(is_there, present, CONTENTS * sizeof *present);
    is_there[CONTENT_COMPLETIONS] &= present[CONTENTS];
    return 0;
}

static int guess_type(const struct index_job *job, enum tokens_content *type, struct error *err) {
    const struct tokens_settings *settings = job->settings;
    const char *path = job->files[SPLIT_TRAIN].items[0].path;
    if (source_files_piped(job->files))
        return error_set(err, -EINVAL, "%s: a pipe can be read only once, so " CHOICE_REMEDY, path);
    bool is_there[CONTENTS];
    TRY(look_at_columns(job, is_there, err));
    /* A tokenized dataset often still has its text, which is of no use without a tokenizer. */
    *type = is_there[CONTENT_IDS] ? CONTENT_IDS : CONTENTS;
    if (*type == CONTENT_IDS && !settings->subwords.tokenizer) return 0;
    for (enum tokens_content other = CONTENT_TEXT; other < CONTENT_IDS; other++) {
        if (is_there[other] && *type != CONTENTS)
            return error_set(err, -EINVAL,
                             "%s: it has columns for both %s and %s; name the one to use, as in "
                             "%s: %s",
                             path, content_keys[other], content_keys[*type], content_keys[other],
                             content_keys[other]);
        if (is_there[other]) *type = other;
    }
    if (*type != CONTENTS) return check_tokenizer(settings, *type, err);
    return error_set(err, -EINVAL,
                     "%s: it has no column called text, messages or input_ids, nor prompt and "
                     "completion; " CHOICE_REMEDY ", or " PLAIN_TEXT_REMEDY,
                     path);
}

static int check_no_frame(const struct tokens_settings *settings, struct error *err) {
    bool has_eos = settings->eos && !span_spells(span_of(settings->eos), "none");
    if (!has_eos && span_spells(span_of(settings->bos), "none")) return 0;
    return error_set(err, -EINVAL,
                     "a chat has only the tokens that its template writes; leave out %s, and if "
                     "need be write that token in a chat_template",
                     has_eos ? "eos" : "bos");
}

static void require_column(struct content *content, size_t column, const char *name) {
    content->columns[column].name = name;
    content->columns[column].optional = false;
}

int content_find(struct content *content, const struct index_job *job, struct error *err) {
    const struct tokens_settings *settings = job->settings;
    enum tokens_content type = first_named(settings);
    if (type == CONTENTS) TRY(guess_type(job, &type, err));
    *content = usual[type];
    const char *names[CONTENTS] = {settings->text, settings->messages, settings->prompt,
                                   settings->tokens};
    content->columns[0].name = names[type];
    if (type == CONTENT_COMPLETIONS)
        content->columns[COMPLETION_COLUMN].name = settings->completion;
    if (type == CONTENT_MESSAGES) return check_no_frame(settings, err);
    if (settings->loss_mask) require_column(content, LOSS_MASK_COLUMN, settings->loss_mask);
    if (!settings->labels) return 0;
    require_column(content, LABELS_COLUMN, settings->labels);
    if (span_spells(span_of(settings->labels), "none")) content->column_count = LABELS_COLUMN;
    return 0;
}

struct source_request content_request(const struct content *content, const struct index_job *job) {
    return request_for(job, content->columns, content->column_count);
}
