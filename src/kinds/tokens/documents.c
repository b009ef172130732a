#include "kinds/tokens/documents.h"

#include <inttypes.h>

#include "kinds/tokens/token_corpus.h"

/* One block, while its documents are being made. */
struct making {
    struct documents *documents;
    const struct document_rules *rules;
    const struct source_block *block;
};

static size_t token_count(const struct documents *documents) {
    return documents->tokens.size / sizeof(uint32_t);
}

static int start_document_at(struct documents *documents, size_t place, struct error *err) {
    return array_append(&documents->starts, &place, sizeof place, err);
}

/* Appends ids, each plus mark, which is 0 or NOT_TARGET. */
static int add_ids(struct documents *documents, const uint32_t *ids, size_t count, uint32_t mark,
                   struct error *err) {
    size_t first = token_count(documents);
    if (count) TRY(array_append(&documents->tokens, ids, count * sizeof *ids, err));
    uint32_t *tokens = documents->tokens.data;
    for (size_t i = first; mark && i < first + count; i++) tokens[i] |= mark;
    return 0;
}

/* Does nothing for NO_TOKEN. */
static int add_id(struct documents *documents, int64_t id, uint32_t mark, struct error *err) {
    return add_ids(documents, &(uint32_t){(uint32_t)id}, id != NO_TOKEN, mark, err);
}

static size_t length_of(const struct encoded *encoded, size_t row) {
    return encoded->starts[row + 1] - encoded->starts[row];
}

static int add_encoded(struct documents *documents, const struct encoded *encoded, size_t row,
                       uint32_t mark, struct error *err) {
    return add_ids(documents, encoded->ids + encoded->starts[row], length_of(encoded, row), mark,
                   err);
}

/* Text */

static void warn_of_spelt_eos(const struct making *making, const struct span *texts) {
    const struct token_vocabulary *vocabulary = &making->rules->vocabulary;
    const struct subwords_vocabulary *tokenizer = vocabulary->tokenizer;
    if (vocabulary->eos_id != tokenizer->eos_id || vocabulary->eos_id == NO_TOKEN) return;
    struct span eos = strtab_get(&tokenizer->tokens, tokenizer->numbers[vocabulary->eos_id]);
    for (size_t row = 0; row < making->block->rows; row++) {
        if (!texts[row].size || !memmem(texts[row].data, texts[row].size, eos.data, eos.size))
            continue;
        report_warn_once(making->block->report, "spelt eos",
                         "some texts spell '%s', which is encoded as text and ends no document; "
                         "if it should, cut the texts there beforehand",
                         excerpt(eos).text);
        return;
    }
}

/* A text is a completion without a prompt. */
static int add_texts(const struct making *making, struct error *err) {
    struct documents *documents = making->documents;
    const struct source_block *block = making->block;
    const struct token_vocabulary *vocabulary = &making->rules->vocabulary;
    for (size_t column = 0; column < block->column_count; column++) {
        const struct span *texts = block_values(block, column);
        warn_of_spelt_eos(making, texts);
        TRY(subwords_encode(making->rules->job->subwords, texts, block->rows,
                            &documents->encoded[column], err));
    }
    bool has_prompts = making->rules->content.type == CONTENT_COMPLETIONS;
    const struct encoded *prompts = &documents->encoded[PROMPT_COLUMN];
    const struct encoded *texts =
        &documents->encoded[has_prompts ? COMPLETION_COLUMN : TEXT_COLUMN];
    for (size_t row = 0; row < block->rows; row++) {
        if (!length_of(texts, row)) {
            documents->empty_count++;
            continue;
        }
        if (has_prompts && !length_of(prompts, row))
            report_warn_once(making->block->report, "empty prompt",
                             "some completions have an empty or missing prompt; check that column");
        TRY(start_document_at(documents, token_count(documents), err));
        TRY(add_id(documents, vocabulary->bos_id, has_prompts ? NOT_TARGET : 0, err));
        if (has_prompts) TRY(add_encoded(documents, prompts, row, NOT_TARGET, err));
        TRY(add_encoded(documents, texts, row, 0, err));
        TRY(add_id(documents, vocabulary->eos_id, 0, err));
    }
    return 0;
}

/* Chats */

static void warn_of_system_column(const struct making *making) {
    const struct span *texts = block_values(making->block, SYSTEM_COLUMN);
    size_t row = 0;
    while (texts && row < making->block->rows && !texts[row].size) row++;
    if (texts && row < making->block->rows)
        report_warn_once(making->block->report, "system column",
                         "the column 'system' is not used; make each of its texts the first "
                         "message of its chat, with the role system");
}

static int add_chats(const struct making *making, struct error *err) {
    struct documents *documents = making->documents;
    const struct source_block *block = making->block;
    struct encoded *chats = &documents->encoded[MESSAGES_COLUMN];
    TRY(subwords_encode_chats(making->rules->job->subwords, block_values(block, MESSAGES_COLUMN),
                              block_values(block, TOOLS_COLUMN), block->rows, chats, block->report,
                              err));
    warn_of_system_column(making);
    size_t refused_count = json_array_size(chats->refused);
    for (size_t i = 0; i < refused_count; i++) {
        const json_t *refusal = json_array_get(chats->refused, i);
        size_t row = (size_t)json_integer_value(json_array_get(refusal, 0));
        error_format(err, -EINVAL, "%s", json_string_value(json_array_get(refusal, 1)));
        TRY(source_reject_row(block, row, err));
    }
    size_t count = 0;
    for (size_t row = 0; row < block->rows; row++) {
        if (!length_of(chats, row)) continue;
        TRY(start_document_at(documents, chats->starts[row], err));
        count++;
    }
    documents->empty_count = block->rows - count - refused_count;
    TRY(add_ids(documents, chats->ids, chats->starts[block->rows], 0, err));
    uint32_t *tokens = documents->tokens.data;
    for (size_t i = 0; i < token_count(documents); i++)
        tokens[i] |= chats->is_target[i] ? 0 : NOT_TARGET;
    return 0;
}

/* Ready ids */

/* One row's list in each column. A column that the files lack has NULL. */
struct lists {
    const int32_t *of[MOST_CONTENT_COLUMNS];
    size_t length;
};

static int find_lists(const struct making *making, size_t row, struct lists *lists,
                      struct error *err) {
    const struct source_block *block = making->block;
    *lists = (struct lists){0};
    for (size_t column = 0; column < block->column_count; column++) {
        if (!block->columns[column].present) continue;
        struct value_range range = block_list(block, column, row);
        size_t length = range.end - range.first;
        if (column == IDS_COLUMN) lists->length = length;
        if (length != lists->length)
            return error_set(err, -EINVAL,
                             "this row has %zu tokens, and its %s a length of %zu; %s",
                             lists->length, making->rules->content.columns[column].key, length,
                             column == LABELS_COLUMN
                                 ? "set labels: none if that column does not go with the tokens"
                                 : "give both one length");
        if (length) lists->of[column] = (const int32_t *)block_values(block, column) + range.first;
    }
    return 0;
}

static int check_lists(const struct making *making, const struct lists *lists, struct error *err) {
    const int32_t *ids = lists->of[IDS_COLUMN];
    const int32_t *labels = lists->of[LABELS_COLUMN];
    const int32_t *attention = lists->of[ATTENTION_COLUMN];
    for (size_t i = 0; labels && i < lists->length; i++) {
        bool is_padding = attention && !attention[i];
        if (is_padding || labels[i] == IGNORED_LABEL || labels[i] == ids[i]) continue;
        return error_set(err, -EINVAL,
                         "token %zu is %" PRId32 " and its label %" PRId32 ", but a label must be "
                         "its token or -100; set labels: none, and for next tokens use shift=True",
                         i + 1, ids[i], labels[i]);
    }
    return token_vocabulary_check(&making->rules->vocabulary, ids, lists->length, err);
}

/* Tokens with an attention_mask of 0 are padding, and are left out. */
static int add_lists(struct documents *documents, const struct lists *lists, struct error *err) {
    const int32_t *attention = lists->of[ATTENTION_COLUMN];
    const int32_t *loss_mask = lists->of[LOSS_MASK_COLUMN];
    const int32_t *labels = lists->of[LABELS_COLUMN];
    size_t end = token_count(documents);
    TRY(add_ids(documents, (const uint32_t *)lists->of[IDS_COLUMN], lists->length, 0, err));
    if (!attention && !loss_mask && !labels) return 0;
    uint32_t *tokens = documents->tokens.data;
    for (size_t i = 0; i < lists->length; i++) {
        if (attention && !attention[i]) continue;
        bool is_ignored = (labels && labels[i] == IGNORED_LABEL) || (loss_mask && !loss_mask[i]);
        tokens[end++] = (uint32_t)lists->of[IDS_COLUMN][i] | (is_ignored ? NOT_TARGET : 0);
    }
    documents->tokens.size = end * sizeof *tokens;
    return 0;
}

/* For a file that does not say where documents end: they start at bos, or else after eos. */
static int find_bounds(const struct making *making, size_t first, struct error *err) {
    struct documents *documents = making->documents;
    const struct token_vocabulary *vocabulary = &making->rules->vocabulary;
    const uint32_t *tokens = documents->tokens.data;
    bool leads = vocabulary->bos_id != NO_TOKEN;
    int64_t separator = leads ? vocabulary->bos_id : vocabulary->eos_id;
    if (separator == NO_TOKEN) return 0;
    if (!leads && !making->block->continues_row && tokens[first] == separator)
        report_warn_once(making->block->report, "leading eos",
                         "a file starts with eos, %" PRId64 "; if that comes before each document, "
                         "as in llm.c's files, set bos: %" PRId64,
                         separator, separator);
    size_t end = token_count(documents);
    for (size_t i = first; i < end; i++)
        if (tokens[i] == separator) TRY(start_document_at(documents, leads ? i : i + 1, err));
    return 0;
}

static int add_ready_ids(const struct making *making, struct error *err) {
    struct documents *documents = making->documents;
    const struct source_block *block = making->block;
    for (size_t row = 0; row < block->rows; row++) {
        struct lists lists;
        if (find_lists(making, row, &lists, err) < 0 || check_lists(making, &lists, err) < 0) {
            TRY(source_reject_row(block, row, err));
            continue;
        }
        size_t first = token_count(documents);
        bool is_new = row > 0 || !block->continues_row;
        if (is_new) TRY(start_document_at(documents, first, err));
        TRY(add_lists(documents, &lists, err));
        if (token_count(documents) == first)
            documents->empty_count += is_new;
        else if (block->lacks_bounds)
            TRY(find_bounds(making, first, err));
    }
    return 0;
}

int documents_of_block(struct documents *documents, const struct document_rules *rules,
                       const struct source_block *block, struct error *err) {
    documents->tokens.size = 0;
    documents->starts.size = 0;
    documents->empty_count = 0;
    TRY(array_reserve(&documents->tokens, 0, err));
    const struct making making = {.documents = documents, .rules = rules, .block = block};
    switch (rules->content.type) {
    case CONTENT_MESSAGES: return add_chats(&making, err);
    case CONTENT_IDS: return add_ready_ids(&making, err);
    default: return add_texts(&making, err);
    }
}

void documents_free(struct documents *documents) {
    array_free(&documents->tokens);
    array_free(&documents->starts);
    for (size_t i = 0; i < COUNT_OF(documents->encoded); i++) encoded_free(&documents->encoded[i]);
}
