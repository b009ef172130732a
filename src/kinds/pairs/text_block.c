#include "kinds/pairs/text_block.h"

#include <assert.h>

#include "kinds/pairs/tokenizer.h"
#include "kinds/pairs/unicode.h"

struct text_entry {
    struct digest digest;
    size_t byte_end, token_end;
};

static size_t count_texts(const struct text_block *block) {
    return block->entries.size / sizeof(struct text_entry);
}

int text_block_clear(struct text_block *block, struct error *err) {
    const struct pairs_settings *settings = block->job->settings;
    block->salted.size = 0;
    block->bytes.size = 0;
    block->entries.size = 0;
    block->spans.size = 0;
    block->numbers.size = 0;
    TRY(array_reserve(&block->bytes, 1, err));
    TRY(array_reserve(&block->numbers, 1, err));
    return array_append(&block->salted, &settings->split_seed, sizeof settings->split_seed, err);
}

/* Line ends become LF, so that a text is the same text in a CRLF file. */
int text_block_append(struct text_block *block, struct span part, struct error *err) {
    struct array *out = &block->salted;
    while (part.size) {
        const char *cr = memchr(part.data, '\r', part.size);
        if (!cr) break;
        size_t before = (size_t)(cr - part.data);
        TRY(array_append(out, part.data, before, err));
        part = (struct span){cr + 1, part.size - before - 1};
        if (!part.size || *part.data != '\n') TRY(array_append(out, "\n", 1, err));
    }
    return array_append(out, part.data, part.size, err);
}

int text_block_end(struct text_block *block, struct error *err) {
    const struct pairs_settings *settings = block->job->settings;
    size_t salt_size = sizeof settings->split_seed;
    struct span text = {(char *)block->salted.data + salt_size, block->salted.size - salt_size};
    if (settings->lowercase)
        TRY(unicode_lower(&block->bytes, text, err));
    else
        TRY(array_append(&block->bytes, text.data, text.size, err));
    struct text_entry entry = {.digest = digest_of(block->salted.data, block->salted.size),
                               .byte_end = block->bytes.size};
    block->salted.size = salt_size;
    return array_append(&block->entries, &entry, sizeof entry, err);
}

static struct span text_at(const struct text_block *block, size_t index) {
    const struct text_entry *entries = block->entries.data;
    size_t start = index ? entries[index - 1].byte_end : 0;
    return (struct span){(char *)block->bytes.data + start, entries[index].byte_end - start};
}

static int cut_into_words(struct text_block *block, tokenizer_fn *tokenize, struct error *err) {
    struct text_entry *entries = block->entries.data;
    for (size_t i = 0; i < count_texts(block); i++) {
        TRY(tokenize(text_at(block, i), &block->spans, err));
        entries[i].token_end = block->spans.size / sizeof(struct span);
    }
    return numbering_prepare(block->words, block->worker, block->spans.data,
                             block->spans.size / sizeof(struct span), err);
}

static int encode_subwords(struct text_block *block, struct error *err) {
    size_t count = count_texts(block);
    TRY(array_resize(&block->spans, count * sizeof(struct span), err));
    struct span *texts = block->spans.data;
    for (size_t i = 0; i < count; i++) texts[i] = text_at(block, i);
    TRY(subwords_encode(block->job->subwords, texts, count, &block->encoded, err));
    struct text_entry *entries = block->entries.data;
    for (size_t i = 0; i < count; i++) entries[i].token_end = block->encoded.starts[i + 1];
    return 0;
}

int text_block_tokenize(struct text_block *block, struct error *err) {
    if (block->job->subwords) return encode_subwords(block, err);
    bool is_treebank = pairs_tokenizer_of(block->job->settings) == TOKENIZER_TREEBANK;
    return cut_into_words(block, is_treebank ? tokenize_treebank : tokenize_whitespace, err);
}

int text_block_commit(struct text_block *block, struct error *err) {
    if (block->job->subwords) return 0;
    return numbering_commit(block->words, block->worker, &block->numbers, err);
}

struct tokenized_text text_block_get(const struct text_block *block, size_t index) {
    assert(index < count_texts(block));
    const struct text_entry *entries = block->entries.data;
    const uint32_t *tokens = block->job->subwords ? block->encoded.ids : block->numbers.data;
    size_t start = index ? entries[index - 1].token_end : 0;
    return (struct tokenized_text){.digest = entries[index].digest,
                                   .tokens = tokens + start,
                                   .length = (uint32_t)(entries[index].token_end - start)};
}

void text_block_free(struct text_block *block) {
    array_free(&block->salted);
    array_free(&block->bytes);
    array_free(&block->entries);
    array_free(&block->spans);
    array_free(&block->numbers);
    encoded_free(&block->encoded);
}
