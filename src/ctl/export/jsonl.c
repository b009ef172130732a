/* jsonl: text pairs as the JSON lines and the vocabulary that Object2Vec reads. */
#include "base/array.h"
#include "ctl/export/export.h"

enum { BATCH_TOKENS = 1 << 22, BATCH_ROWS = 1024 };

static void write_tokens(FILE *out, const struct feeder_column *tokens,
                         const struct feeder_column *lengths, size_t row) {
    const uint32_t *ids = (const uint32_t *)tokens->data + row * tokens->shape[1];
    putc_unlocked('[', out);
    for (size_t i = 0; i < ((const uint32_t *)lengths->data)[row]; i++) {
        if (i) fputs_unlocked(", ", out);
        export_number(out, ids[i]);
    }
    putc_unlocked(']', out);
}

static void write_rows(FILE *out, const feeder_batch_t *batch, size_t rows) {
    const struct feeder_column *right = feeder_batch_column(batch, "right"),
                               *left = feeder_batch_column(batch, right ? "left" : "tokens"),
                               *left_length =
                                   feeder_batch_column(batch, right ? "left_length" : "length"),
                               *right_length = feeder_batch_column(batch, "right_length"),
                               *labels = feeder_batch_column(batch, "label");
    for (size_t row = 0; row < rows; row++) {
        fputs_unlocked("{\"in0\": ", out);
        write_tokens(out, left, left_length, row);
        if (right) {
            fputs_unlocked(", \"in1\": ", out);
            write_tokens(out, right, right_length, row);
            fputs_unlocked(
                ((const float *)labels->data)[row] > 0 ? ", \"label\": 1" : ", \"label\": 0", out);
        }
        fputs_unlocked("}\n", out);
    }
}

static int write_split(struct export *export, const char *split, json_int_t longest,
                       struct error *err) {
    char name[32], batch_size[32];
    snprintf(name, sizeof name, "%s.jsonl", split);
    if (!longest) return staging_omit(&export->staging, name, err);
    snprintf(batch_size, sizeof batch_size, "batch_size=%lld",
             MAX(MIN(BATCH_TOKENS / longest, BATCH_ROWS), 1));
    const char *const fixed[] = {batch_size, "pad=longest", "max_length=2147483647", NULL};
    TRY(staging_add(&export->staging, name, err));
    return export_split(export, split, fixed, write_rows, err);
}

static int write_vocabulary(struct export *export, struct error *err) {
    json_t *words, *word;
    TRY(export_lookup(export, "token", &words, err));
    json_t *ids = json_object();
    size_t id;
    int rc = 0;
    json_array_foreach (words, id, word) {
        rc |= json_object_set_new(ids, json_string_value(word), json_integer((json_int_t)id));
    }
    json_decref(words);
    if (rc) json_decref(ids);
    return export_json(export, "vocab.json", rc ? NULL : ids, err);
}

static int write_all(struct export *export, struct error *err) {
    static const char *const splits[] = {"train", "valid", "test", "infer"};
    const json_t *longest = json_object_get(export->info, "longest");
    for (size_t i = 0; i < COUNT_OF(splits); i++)
        TRY(write_split(export, splits[i], json_integer_value(json_object_get(longest, splits[i])),
                        err));
    return write_vocabulary(export, err);
}

static const char *const for_all_splits[] = {
    "unknown=", "positive_share=", "eval_seed=", "shape=", NULL};

const struct export_format jsonl_format = {"jsonl",   "pairs", {"vocab.json", "\"<pad>\": 0,"},
                                           write_all, true,    for_all_splits};
