/* tokens: documents of token ids, for language models. This header is shared by the files of this
 * kind.
 *
 * For each split that has documents, the index has:
 *   <split>.starts     uint64_t: where each document's tokens start, and one more entry for the end
 *   <split>.targets    uint64_t: a bit for each token, set for a target; absent if all tokens are
 *   <split>.tokens     uint16_t or, if the dataset has a larger id, uint32_t
 *   <split>.directory  uint64_t: the document of every DIRECTORY_STEP-th token, and then the last
 *
 * It also has vocabulary.facts, which is a struct vocabulary_facts. No document is empty. */
#pragma once
#include "kinds/kind.h"

enum {
    DIRECTORY_STEP = 2048,
    IGNORED_LABEL = -100,
    NO_DOCUMENT = -1,
    MAX_SEQUENCE_LENGTH = 1 << 24,
};

/* What a dataset's rows hold. Indexes have these numbers. */
enum tokens_content { CONTENT_TEXT, CONTENT_MESSAGES, CONTENT_COMPLETIONS, CONTENT_IDS, CONTENTS };

struct vocabulary_facts {
    int64_t size;
    int64_t eos_id; /* or NO_TOKEN */
    int64_t pad_id;
    int64_t default_packing; /* enum tokens_packing */
};

struct tokens_settings {
    const char *text, *messages, *prompt, *completion, *tokens, *labels, *loss_mask;
    const char *eos, *bos;
    struct subwords_keys subwords;
    struct source_documents documents;
    int64_t vocab_size, split_seed;
    int64_t fractions[SPLIT_COUNT]; /* valid_fraction and test_fraction */
};

/* These follow the order of the words in the table of options. */
enum tokens_packing { PACKING_CONCAT, PACKING_WHOLE, PACKING_NONE };
enum tokens_overflow { OVERFLOW_SPLIT, OVERFLOW_TRUNCATE, OVERFLOW_DROP, OVERFLOWS };
enum tokens_pad { PAD_MAX_LENGTH, PAD_LONGEST };
enum tokens_dtype { IDS_INT64, IDS_INT32 };

extern const char *const tokens_packing_names[];

struct tokens_plan {
    /* The stream's options. */
    int64_t sequence_length, packing, overflow, pad, dtype;
    bool shift, isolate, cu_seqlens;

    /* The index of each column that the stream has. */
    struct {
        size_t input_ids, labels, position_ids, document, attention_mask, cu_seqlens;
    } columns;

    /* The stream's split. */
    uint64_t document_count, token_count;
    uint64_t longest; /* the number of tokens in its longest document */
    const uint64_t *starts, *directory;
    const uint64_t *targets; /* NULL if all tokens are */
    const void *tokens;
    size_t token_size; /* in bytes */
    int64_t pad_id;

    const struct row_table *table; /* NULL if the packing needs none */
};

extern const struct kind tokens_kind;

int tokens_index(const struct index_job *job, struct error *err);
int tokens_verify(const store_t *store, const json_t *info, size_t threads, struct error *err);
int tokens_plan(struct kind_plan *plan, struct error *err);
void tokens_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                        int64_t *lengths);
void tokens_fill(const void *context, const struct row_block *rows);
kind_locate_fn tokens_locate;

static inline uint64_t document_length(const struct tokens_plan *plan, uint64_t document) {
    return plan->starts[document + 1] - plan->starts[document];
}
