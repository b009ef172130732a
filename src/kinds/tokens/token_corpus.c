#include "kinds/tokens/token_corpus.h"

#include <assert.h>

#include "base/fraction.h"
#include "kinds/common/indexing.h"

enum { WAITING_BYTES = 1 << 20 };

int token_corpus_init(struct token_corpus *corpus, const struct index_job *job, struct error *err) {
    const struct tokens_settings *settings = job->settings;
    *corpus = (struct token_corpus){.spool = {.folder = job->scratch_folder}};
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++)
        if (kind_holds_out(job, split, settings->fractions[split] != 0, "fraction"))
            corpus->fractions[split] = settings->fractions[split];
    if (corpus->fractions[SPLIT_VALID] || corpus->fractions[SPLIT_TEST]) {
        corpus->hasher = hasher_new((uint64_t)settings->split_seed);
        if (!corpus->hasher) return error_memory(err);
    }
    return array_resize(&corpus->starts, sizeof(uint64_t), err);
}

void token_corpus_free(struct token_corpus *corpus) {
    array_free(&corpus->starts);
    array_free(&corpus->splits);
    spool_free(&corpus->spool);
    array_free(&corpus->waiting);
    array_free(&corpus->buffer);
    hasher_free(corpus->hasher);
}

static int spool_waiting_tokens(struct token_corpus *corpus, struct error *err) {
    const uint32_t *tokens = corpus->waiting.data;
    size_t count = corpus->waiting.size / sizeof *tokens;
    int32_t highest = 0;
    uint32_t all_bits = 0;
    for (size_t i = 0; i < count; i++) {
        highest = MAX(highest, (int32_t)(tokens[i] & ~NOT_TARGET));
        all_bits |= tokens[i];
    }
    corpus->highest_id = MAX(corpus->highest_id, (uint32_t)highest);
    corpus->has_marks |= (all_bits & NOT_TARGET) != 0;
    corpus->waiting.size = 0;
    if (!count) return 0;
    if (corpus->has_marks || corpus->highest_id > UINT16_MAX)
        return spool_push(&corpus->spool, tokens, count * sizeof *tokens, err);

    TRY(array_reserve(&corpus->buffer, count * sizeof(uint16_t), err));
    narrow_tokens(corpus->buffer.data, tokens, count);
    corpus->narrow_count += count;
    return spool_push(&corpus->spool, corpus->buffer.data, count * sizeof(uint16_t), err);
}

int token_corpus_append(struct token_corpus *corpus, const uint32_t *tokens, size_t count,
                        struct error *err) {
    if (!count) return 0;
    TRY(array_append(&corpus->waiting, tokens, count * sizeof *tokens, err));
    if (corpus->hasher) hasher_add(corpus->hasher, tokens, count * sizeof *tokens);
    corpus->token_count += count;
    return corpus->waiting.size < WAITING_BYTES ? 0 : spool_waiting_tokens(corpus, err);
}

/* Test takes the lowest hashes and valid the highest, so neither one's size affects the other. */
static enum split choose_split(const struct token_corpus *corpus) {
    if (!corpus->hasher) return corpus->split;
    int64_t place = (int64_t)(((__uint128_t)hasher_finish(corpus->hasher) * FRACTION_ONE) >> 64);
    if (corpus->split != SPLIT_TRAIN) return corpus->split;
    if (place < corpus->fractions[SPLIT_TEST]) return SPLIT_TEST;
    return place >= FRACTION_ONE - corpus->fractions[SPLIT_VALID] ? SPLIT_VALID : SPLIT_TRAIN;
}

int token_corpus_end_document(struct token_corpus *corpus, struct error *err) {
    if (corpus->token_count == token_corpus_start(corpus, corpus->document_count)) return 0;
    uint8_t split = (uint8_t)choose_split(corpus);
    TRY(array_append(&corpus->splits, &split, sizeof split, err));
    TRY(array_append(&corpus->starts, &corpus->token_count, sizeof corpus->token_count, err));
    corpus->document_count++;
    return 0;
}

int token_corpus_finish(struct token_corpus *corpus, struct error *err) {
    assert(corpus->token_count == token_corpus_start(corpus, corpus->document_count));
    return spool_waiting_tokens(corpus, err);
}

/* Where a token is, counted from the front of the spool. */
static uint64_t offset_of(const struct token_corpus *corpus, uint64_t token) {
    uint64_t narrow = MIN(token, corpus->narrow_count);
    uint64_t in_file = narrow * sizeof(uint16_t) + (token - narrow) * sizeof(uint32_t);
    assert(in_file >= corpus->spool.start);
    return in_file - corpus->spool.start;
}

int token_corpus_read(struct token_corpus *corpus, uint64_t first, size_t count, struct array *out,
                      struct error *err) {
    uint64_t offset = offset_of(corpus, first);
    size_t size = offset_of(corpus, first + count) - offset;
    if (first >= corpus->narrow_count) return spool_peek(&corpus->spool, offset, size, out, err);

    TRY(spool_peek(&corpus->spool, offset, size, &corpus->buffer, err));
    TRY(array_reserve(out, count * sizeof(uint32_t), err));
    out->size = count * sizeof(uint32_t);
    size_t narrow_count = MIN(count, corpus->narrow_count - first);
    const uint16_t *restrict narrow = corpus->buffer.data;
    uint32_t *restrict tokens = out->data;
    for (size_t i = 0; i < narrow_count; i++) tokens[i] = narrow[i];
    memcpy(tokens + narrow_count, narrow + narrow_count, (count - narrow_count) * sizeof *tokens);
    return 0;
}

void token_corpus_forget(struct token_corpus *corpus, uint64_t end) {
    spool_drop(&corpus->spool, offset_of(corpus, end));
}
