/* plan: from a tokens stream's options to its columns and the arrays that fill them. */
#include <inttypes.h>

#include "kinds/common/planning.h"
#include "kinds/tokens/row_table.h"

static int find_arrays(const struct kind_plan *plan, struct tokens_plan *tokens,
                       struct error *err) {
    const store_t *store = plan->store;
    const char *split = split_names[plan->split];
    tokens->document_count = kind_rows_in(plan, plan->split);
    const json_t *longest = json_object_get(json_object_get(plan->info, "longest"), split);
    tokens->longest = (uint64_t)json_integer_value(longest);
    TRY(STORE_GET(store, split, "starts", &tokens->starts, tokens->document_count + 1, err));

    uint64_t count = tokens->starts[tokens->document_count];
    tokens->token_count = count;
    bool is_narrow = store_count(store, split, "tokens", sizeof(uint16_t)) == count;
    tokens->token_size = is_narrow ? sizeof(uint16_t) : sizeof(uint32_t);
    TRY(store_get(store, split, "tokens", &tokens->tokens, tokens->token_size, count, err));
    if (store_has(store, split, "targets"))
        TRY(STORE_GET(store, split, "targets", &tokens->targets, divide_up(count, 64), err));
    uint64_t entries = divide_up(count, DIRECTORY_STEP) + 1;
    return STORE_GET(store, split, "directory", &tokens->directory, entries, err);
}

static int apply_facts(struct kind_plan *plan, struct tokens_plan *tokens, struct error *err) {
    const struct vocabulary_facts *facts;
    TRY(STORE_GET(plan->store, "vocabulary", "facts", &facts, 1, err));
    tokens->pad_id = facts->pad_id;
    if (tokens->packing != OPTION_UNSET) return 0;
    tokens->packing = facts->default_packing;
    json_t *name = json_string(tokens_packing_names[tokens->packing]);
    return json_object_set_new(plan->resolved, "packing", name) < 0 ? error_memory(err) : 0;
}

static int check_options(const struct kind_plan *plan, const struct tokens_plan *tokens,
                         struct error *err) {
    if (tokens->packing == PACKING_CONCAT && tokens->overflow != OVERFLOW_SPLIT)
        return error_set(err, -EINVAL,
                         "packing=\"concat\" keeps every token; leave out overflow, or use "
                         "packing=\"whole\" or \"none\"");
    if (tokens->pad == PAD_LONGEST && tokens->packing != PACKING_NONE)
        return error_set(err, -EINVAL, "pad=\"longest\" goes only with packing=\"none\"");
    if (tokens->pad == PAD_LONGEST && tokens->cu_seqlens)
        return error_set(err, -EINVAL, "cu_seqlens needs rows of one length; leave out pad");
    if (tokens->cu_seqlens && plan->batch_size > INT32_MAX / (uint64_t)tokens->sequence_length)
        return error_set(err, -E2BIG, "cu_seqlens is int32; lower batch_size or sequence_length");
    if (tokens->dtype == IDS_INT32 && tokens->document_count > INT32_MAX)
        return error_set(err, -E2BIG, "the documents' numbers need dtype=\"int64\"");
    return 0;
}

static void add_columns(struct kind_plan *plan, struct tokens_plan *tokens) {
    enum dtype dtype = tokens->dtype == IDS_INT32 ? DTYPE_INT32 : DTYPE_INT64;
    uint64_t width = (uint64_t)tokens->sequence_length;
    struct column_shape shape = shape_matrix(width);
    if (tokens->pad == PAD_LONGEST) shape = shape_trimmed(0, MIN(width, tokens->longest));
    tokens->columns.input_ids =
        kind_add_padded_column(plan, "input_ids", dtype, shape, (double)tokens->pad_id);
    tokens->columns.labels = kind_add_padded_column(plan, "labels", dtype, shape, IGNORED_LABEL);
    tokens->columns.position_ids = kind_add_column(plan, "position_ids", dtype, shape);
    tokens->columns.document = kind_add_padded_column(plan, "document", dtype, shape, NO_DOCUMENT);
    if (tokens->packing == PACKING_NONE)
        tokens->columns.attention_mask = kind_add_column(plan, "attention_mask", dtype, shape);
    if (tokens->cu_seqlens)
        tokens->columns.cu_seqlens =
            kind_add_column(plan, "cu_seqlens", DTYPE_INT32, shape_bounds(0, width));
}

int tokens_plan(struct kind_plan *plan, struct error *err) {
    struct tokens_plan *tokens = plan->context;
    TRY(find_arrays(plan, tokens, err));
    TRY(apply_facts(plan, tokens, err));
    TRY(check_options(plan, tokens, err));
    add_columns(plan, tokens);
    TRY(row_table_get(plan, err));
    if (tokens->packing == PACKING_WHOLE)
        plan->why_scattered = "packing=\"whole\" fills a row from all over the data";
    plan->locate = tokens_locate;
    uint64_t mean_length = tokens->token_count / MAX(plan->samples, 1);
    plan->sample_bytes = MIN(mean_length, (uint64_t)tokens->sequence_length) * tokens->token_size;
    if (plan->samples) return 0;
    return error_set(err, -EINVAL,
                     "overflow=\"drop\" leaves nothing, as every document has more than %" PRId64
                     " tokens; raise sequence_length, or split or truncate them",
                     tokens->sequence_length);
}
