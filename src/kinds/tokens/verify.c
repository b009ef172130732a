/* verify: checks an index of tokens that comes from outside. */
#include "kinds/common/verify_lookup.h"
#include "kinds/tokens/tokens.h"

static int verify_vocabulary(const struct verify_job *job, struct vocabulary_facts *facts,
                             struct error *err) {
    TRY(verify_struct(job, "vocabulary", "facts", facts, sizeof *facts, err));
    TRY(verify_member("vocabulary", "facts", "size", facts->size, 1, INT32_MAX, err));
    int64_t last_id = facts->size - 1;
    TRY(verify_member("vocabulary", "facts", "eos_id", facts->eos_id, NO_TOKEN, last_id, err));
    TRY(verify_member("vocabulary", "facts", "pad_id", facts->pad_id, 0, last_id, err));
    TRY(verify_member("vocabulary", "facts", "default_packing", facts->default_packing,
                      PACKING_CONCAT, PACKING_WHOLE, err));

    TRY(verify_equal(info_member(job->info, "vocab_size"), (uint64_t)facts->size, err));
    TRY(verify_equal(info_member(job->info, "pad_id"), (uint64_t)facts->pad_id, err));
    struct info_value eos_id = info_member(job->info, "eos_id");
    if (facts->eos_id != NO_TOKEN)
        TRY(verify_equal(eos_id, (uint64_t)facts->eos_id, err));
    else if (!json_is_null(eos_id.json))
        return info_fault(eos_id, err, "null");
    if (!info_lists(info_member(job->info, "lookups"), "token")) return 0;
    return verify_lookup_size(job, "token", 1, (uint64_t)facts->size, err);
}

static int verify_directory(const struct verify_job *job, const char *split,
                            const struct index_starts *starts, struct error *err) {
    struct index_array directory;
    uint64_t steps = divide_up(starts->total, DIRECTORY_STEP);
    TRY(verify_array(job, split, "directory", sizeof(uint64_t), steps + 1, &directory, err));
    const uint64_t *documents = directory.items;
    for (uint64_t step = 0; step <= steps; step++) {
        uint64_t token = MIN(step * DIRECTORY_STEP, starts->total - 1);
        uint64_t document = documents[step];
        if (document >= starts->runs || starts->at[document] > token ||
            starts->at[document + 1] <= token)
            return array_fault(&directory, step, err,
                               "is %" PRIu64 ", which is not the document of token %" PRIu64,
                               document, token);
    }
    return 0;
}

static int count_targets(const struct verify_job *job, const char *split, uint64_t tokens,
                         uint64_t *count, struct error *err) {
    *count = tokens;
    if (!store_has(job->store, split, "targets")) return 0;
    struct index_array targets;
    TRY(verify_array(job, split, "targets", sizeof(uint64_t), divide_up(tokens, 64), &targets,
                     err));
    const uint64_t *words = targets.items;
    *count = 0;
    for (uint64_t i = 0; i < targets.count; i++) *count += (uint64_t)__builtin_popcountll(words[i]);
    return 0;
}

static int verify_split(const struct verify_job *job, enum split split, uint64_t vocab_size,
                        struct error *err) {
    const char *name = split_names[split];
    struct index_starts starts;
    TRY(verify_starts(job, name, "starts", info_rows(job->info, split), 1, &starts, err));
    bool is_narrow = store_count(job->store, name, "tokens", sizeof(uint16_t)) == starts.total;
    size_t token_size = is_narrow ? sizeof(uint16_t) : sizeof(uint32_t);
    struct index_array tokens;
    TRY(verify_array(job, name, "tokens", token_size, starts.total, &tokens, err));
    TRY(verify_directory(job, name, &starts, err));
    uint64_t targets;
    TRY(count_targets(job, name, starts.total, &targets, err));

    TRY(verify_equal(info_of_split(job->info, "num_documents", split), starts.runs, err));
    TRY(verify_equal(info_of_split(job->info, "num_tokens", split), starts.total, err));
    TRY(verify_equal(info_of_split(job->info, "num_targets", split), targets, err));
    TRY(verify_equal(info_of_split(job->info, "longest", split), starts.longest, err));
    return verify_ids(job, &tokens, vocab_size, err);
}

int tokens_verify(const store_t *store, const json_t *info, size_t threads, struct error *err) {
    struct verify_job job = verify_job_of(store, info, threads);
    TRY(verify_splits_listed(&job, "starts", err));
    struct vocabulary_facts facts;
    TRY(verify_vocabulary(&job, &facts, err));
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (info_rows(job.info, split)) TRY(verify_split(&job, split, (uint64_t)facts.size, err));
    return 0;
}
