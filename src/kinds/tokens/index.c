/* index: from a tokens dataset's files to its corpus, and from that to its arrays and its info. */
#include <inttypes.h>
#include <stdlib.h>

#include "kinds/common/in_parts.h"
#include "kinds/common/indexing.h"
#include "kinds/tokens/documents.h"
#include "kinds/tokens/saved_documents.h"
#include "kinds/tokens/split_arrays.h"

struct index {
    const struct index_job *job;
    struct part_store *parts; /* NULL without parts */
    struct document_rules rules;
    struct documents *by_worker; /* [job->threads] */
    struct token_corpus corpus;
    struct source_totals totals;
    uint64_t empty_count;
    struct split_counts counts[SPLIT_COUNT];
};

static int begin_split(void *context, enum split split, struct error *err) {
    (void)err;
    ((struct index *)context)->corpus.split = split;
    return 0;
}

static int prepare_block(void *context, size_t worker, const struct source_block *block,
                         struct error *err) {
    struct index *index = context;
    return documents_of_block(&index->by_worker[worker], &index->rules, block, err);
}

static int save_block(void *context, size_t worker, const struct source_block *block,
                      struct array *bytes, struct error *err) {
    struct index *index = context;
    TRY(prepare_block(index, worker, block, err));
    return documents_save(&index->by_worker[worker], bytes, err);
}

static int load_block(void *context, size_t worker, struct source_block *block, struct span *bytes,
                      struct error *err) {
    (void)block;
    struct index *index = context;
    return documents_load(&index->by_worker[worker], &index->rules.vocabulary, bytes, err);
}

/* The last document stays open, since the next block may have more of it. */
static int commit_block(void *context, size_t worker, const struct source_block *block,
                        struct error *err) {
    (void)block;
    struct index *index = context;
    const struct documents *documents = &index->by_worker[worker];
    const uint32_t *tokens = documents->tokens.data;
    const size_t *starts = documents->starts.data;
    size_t done = 0;
    for (size_t i = 0; i < documents->starts.size / sizeof *starts; i++) {
        TRY(token_corpus_append(&index->corpus, tokens + done, starts[i] - done, err));
        TRY(token_corpus_end_document(&index->corpus, err));
        done = starts[i];
    }
    index->empty_count += documents->empty_count;
    size_t count = documents->tokens.size / sizeof *tokens;
    return token_corpus_append(&index->corpus, tokens + done, count - done, err);
}

static int end_split(void *context, enum split split, struct error *err) {
    (void)split;
    return token_corpus_end_document(&((struct index *)context)->corpus, err);
}

static int read_corpus(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    TRY(content_find(&index->rules.content, job, err));
    TRY(token_vocabulary_init(&index->rules.vocabulary, job, err));
    TRY(token_corpus_init(&index->corpus, job, err));
    index->by_worker = array_zeroed(job->threads, sizeof *index->by_worker);
    if (!index->by_worker) return error_memory(err);
    struct source_request request = content_request(&index->rules.content, job);
    request.parts = index->parts;
    /* The first file may have settled what the rows hold. */
    const uint32_t content = index->rules.content.type;
    part_store_depend_on(index->parts, &content, sizeof content);
    struct split_sink sink = {.context = index,
                              .begin = begin_split,
                              .prepare = prepare_block,
                              .commit = commit_block,
                              .end = end_split,
                              .part_steps = {.save = save_block, .load = load_block}};
    TRY(kind_read_splits(job, &request, &sink, &index->totals, err));
    return token_corpus_finish(&index->corpus, err);
}

static void warn_about_documents(const struct index *index) {
    const struct tokens_settings *settings = index->job->settings;
    struct report *report = index->job->report;
    enum tokens_content content = index->rules.content.type;
    bool gets_eos = content == CONTENT_TEXT || content == CONTENT_COMPLETIONS;
    if (gets_eos && !settings->eos && index->rules.vocabulary.eos_id == NO_TOKEN)
        report_note(report, LOG_WARNING,
                    "the tokenizer names no eos, so nothing marks a document's end; set eos to a "
                    "token, or to none");
    if (index->empty_count)
        report_note(report, LOG_WARNING, "documents with %s left out: %" PRIu64,
                    content == CONTENT_COMPLETIONS ? "an empty completion" : "no tokens",
                    index->empty_count);
}

static int explain_no_training_documents(const struct index *index, struct error *err) {
    const struct token_corpus *corpus = &index->corpus;
    const char *path = index->job->files[SPLIT_TRAIN].items[0].path;
    if (corpus->document_count && corpus->fractions[token_corpus_split(corpus, 0)])
        return error_set(err, -ENODATA,
                         "%s: every document has been held out, and none is left for training; "
                         "lower the fractions, or make more documents with the key document or eos",
                         path);
    if (index->empty_count)
        return error_set(err, -ENODATA, "%s: every training document is empty; check the column",
                         path);
    return kind_explain_no_rows(index->job, index->totals.bad_rows, err);
}

/* A single number passes for a list of one, and columns called "tokens" often hold a count. */
static int check_guessed_ids(const struct index *index, struct error *err) {
    const struct tokens_settings *settings = index->job->settings;
    const struct token_corpus *corpus = &index->corpus;
    bool is_guessed = index->rules.content.type == CONTENT_IDS && !settings->tokens;
    if (!is_guessed || corpus->token_count < 2 || corpus->token_count > corpus->document_count)
        return 0;
    return error_set(err, -EINVAL,
                     "%s: every document is a single id, so the column may hold counts; name the "
                     "column of texts in the key text, or that of ids in tokens",
                     index->job->files[SPLIT_TRAIN].items[0].path);
}

static int describe_split(const struct index *index, enum split split, struct error *err) {
    const struct index_job *job = index->job;
    const struct split_counts *counts = &index->counts[split];
    TRY(kind_add_split(job, split, counts->documents, err));
    TRY(kind_add_split_count(job, "num_documents", split, counts->documents, err));
    TRY(kind_add_split_count(job, "num_tokens", split, counts->tokens, err));
    TRY(kind_add_split_count(job, "num_targets", split, counts->targets, err));
    return kind_add_split_count(job, "longest", split, counts->longest, err);
}

static int build(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    struct token_corpus *corpus = &index->corpus;
    TRY(read_corpus(index, err));
    if (job->parts.shards) return 0;
    TRY(check_guessed_ids(index, err));
    report_progress(job->report, "writing the index", -1);
    static const enum split order[] = {SPLIT_VALID, SPLIT_TEST, SPLIT_TRAIN};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        TRY(split_arrays_write(corpus, order[i], job->writer, &index->counts[order[i]], err));
    if (!index->counts[SPLIT_TRAIN].documents) return explain_no_training_documents(index, err);

    warn_about_documents(index);
    for (enum split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++)
        if (job->files[split].count || corpus->fractions[split])
            TRY(describe_split(index, split, err));
    TRY(token_vocabulary_write(&index->rules.vocabulary, job, index->rules.content.type,
                               corpus->highest_id, err));
    json_t *fields = json_pack("{sIsI}", "empty_documents", (json_int_t)index->empty_count,
                               "bad_rows", (json_int_t)index->totals.bad_rows);
    return kind_add_info(job, fields, err);
}

static int index_once(const struct index_job *job, struct part_store *parts, struct error *err) {
    struct index index = {.job = job, .parts = parts, .rules = {.job = job}};
    int rc = build(&index, err);
    for (size_t i = 0; index.by_worker && i < job->threads; i++)
        documents_free(&index.by_worker[i]);
    free(index.by_worker);
    token_corpus_free(&index.corpus);
    return rc;
}

int tokens_index(const struct index_job *job, struct error *err) {
    const struct kind_parts rules = {
        .kind = &tokens_kind,
        .join_keys = KIND_NAMES("valid_fraction", "test_fraction", "split_seed"),
        .index = index_once,
    };
    return kind_index_in_parts(job, &rules, err);
}
