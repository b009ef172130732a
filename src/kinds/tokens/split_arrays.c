#include "kinds/tokens/split_arrays.h"

enum { STEP_TOKENS = 1 << 17 }; /* are read from the corpus at a time */

struct writing {
    struct token_corpus *corpus;
    enum split split;
    store_writer_t *writer;
    struct split_counts *counts;
    struct array marked; /* the tokens of one step */
    struct array out;    /* what they become */
    uint64_t word;       /* the bits of targets that are not yet written */
    size_t word_bits;
};

static int append_number(const struct writing *writing, uint64_t number, struct error *err) {
    return store_writer_append(writing->writer, &number, sizeof number, err);
}

static int end_array(const struct writing *writing, const char *part, enum store_role role,
                     struct error *err) {
    return store_writer_end(writing->writer, split_names[writing->split], part, role, err);
}

static uint64_t length_in_split(const struct writing *writing, uint64_t document) {
    const struct token_corpus *corpus = writing->corpus;
    if (token_corpus_split(corpus, document) != writing->split) return 0;
    return token_corpus_start(corpus, document + 1) - token_corpus_start(corpus, document);
}

static int write_starts(const struct writing *writing, struct error *err) {
    struct split_counts *counts = writing->counts;
    for (uint64_t document = 0; document < writing->corpus->document_count; document++) {
        uint64_t length = length_in_split(writing, document);
        if (!length) continue;
        TRY(append_number(writing, counts->tokens, err));
        counts->documents++;
        counts->tokens += length;
        counts->longest = MAX(counts->longest, length);
    }
    if (!counts->documents) return 0;
    TRY(append_number(writing, counts->tokens, err));
    return end_array(writing, "starts", STORE_CANONICAL, err);
}

static int write_directory(const struct writing *writing, struct error *err) {
    uint64_t number = 0; /* in the split */
    uint64_t end = 0;
    uint64_t next_listed = 0;
    for (uint64_t document = 0; document < writing->corpus->document_count; document++) {
        uint64_t length = length_in_split(writing, document);
        end += length;
        for (; next_listed < end; next_listed += DIRECTORY_STEP)
            TRY(append_number(writing, number, err));
        number += length > 0;
    }
    TRY(append_number(writing, number - 1, err));
    return end_array(writing, "directory", STORE_DERIVED, err);
}

/* Takes the tokens in writing->marked, which end at the corpus's token number end. */
typedef int step_fn(struct writing *writing, uint64_t end, struct error *err);

/* Passes on all the split's tokens. Neighbouring documents are read together. */
static int for_each_step(struct writing *writing, step_fn *take, struct error *err) {
    struct token_corpus *corpus = writing->corpus;
    for (uint64_t document = 0; document < corpus->document_count; document++) {
        uint64_t first = token_corpus_start(corpus, document);
        while (document < corpus->document_count && length_in_split(writing, document)) document++;
        uint64_t end = token_corpus_start(corpus, document);
        while (first < end) {
            size_t count = MIN(end - first, STEP_TOKENS);
            TRY(token_corpus_read(corpus, first, count, &writing->marked, err));
            first += count;
            TRY(take(writing, first, err));
        }
    }
    return 0;
}

static int flush_word(struct writing *writing, struct error *err) {
    TRY(append_number(writing, writing->word, err));
    writing->counts->targets += (uint64_t)__builtin_popcountll(writing->word);
    writing->word = 0;
    writing->word_bits = 0;
    return 0;
}

static int take_targets(struct writing *writing, uint64_t end, struct error *err) {
    (void)end;
    const uint32_t *tokens = writing->marked.data;
    for (size_t i = 0; i < writing->marked.size / sizeof *tokens; i++) {
        writing->word |= (uint64_t) !(tokens[i] & NOT_TARGET) << writing->word_bits;
        writing->word_bits++;
        if (writing->word_bits == 64) TRY(flush_word(writing, err));
    }
    return 0;
}

static int write_targets(struct writing *writing, struct error *err) {
    if (!writing->corpus->has_marks) {
        writing->counts->targets = writing->counts->tokens;
        return 0;
    }
    TRY(for_each_step(writing, take_targets, err));
    if (writing->word_bits) TRY(flush_word(writing, err));
    return end_array(writing, "targets", STORE_CANONICAL, err);
}

static int take_ids(struct writing *writing, uint64_t end, struct error *err) {
    if (writing->split == SPLIT_TRAIN) token_corpus_forget(writing->corpus, end);
    uint32_t *tokens = writing->marked.data;
    size_t count = writing->marked.size / sizeof *tokens;
    if (writing->corpus->highest_id > UINT16_MAX) {
        for (size_t i = 0; i < count; i++) tokens[i] &= ~NOT_TARGET;
        return store_writer_append(writing->writer, tokens, count * sizeof *tokens, err);
    }
    TRY(array_reserve(&writing->out, count * sizeof(uint16_t), err));
    narrow_tokens(writing->out.data, tokens, count);
    return store_writer_append(writing->writer, writing->out.data, count * sizeof(uint16_t), err);
}

static int write_arrays(struct writing *writing, struct error *err) {
    TRY(write_starts(writing, err));
    if (!writing->counts->documents) return 0;
    TRY(write_directory(writing, err));
    TRY(write_targets(writing, err));
    TRY(for_each_step(writing, take_ids, err));
    return end_array(writing, "tokens", STORE_CANONICAL, err);
}

int split_arrays_write(struct token_corpus *corpus, enum split split, store_writer_t *writer,
                       struct split_counts *counts, struct error *err) {
    *counts = (struct split_counts){0};
    struct writing writing = {.corpus = corpus, .split = split, .writer = writer, .counts = counts};
    int rc = write_arrays(&writing, err);
    array_free(&writing.marked);
    array_free(&writing.out);
    return rc;
}
