/* jsonl: writes text pairs as the JSON lines and the vocabulary that Object2Vec reads. A line is
 * {"in0": [ids], "in1": [ids], "label": number}, or has only "in0" for a single text. A triplet
 * adds "negative": [ids]. */
#include "base/array.h"
#include "ctl/export/format.h"

/* No text is cut, so a split with long texts is read in batches of fewer rows. */
enum { BATCH_TOKEN_LIMIT = 1 << 22, BATCH_ROW_LIMIT = 1024 };

static void write_tokens(FILE *out, const struct feeder_column *tokens,
                         const struct feeder_column *lengths, size_t row) {
    const uint32_t *ids = (const uint32_t *)tokens->data + row * tokens->shape[1];
    uint32_t length = ((const uint32_t *)lengths->data)[row];
    putc_unlocked('[', out);
    for (size_t i = 0; i < length; i++) {
        if (i) fputs_unlocked(", ", out);
        export_number(out, ids[i]);
    }
    putc_unlocked(']', out);
}

/* The texts that a line can have, in their order. */
static const struct {
    const char *opening, *tokens, *length;
} texts[] = {
    {"{\"in0\": ", "tokens", "length"},
    {"{\"in0\": ", "left", "left_length"},
    {", \"in1\": ", "right", "right_length"},
    {", \"negative\": ", "negative", "negative_length"},
};

static void write_rows(FILE *out, const feeder_batch_t *batch, size_t rows) {
    const struct feeder_column *tokens[COUNT_OF(texts)];
    const struct feeder_column *lengths[COUNT_OF(texts)];
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        tokens[i] = feeder_batch_column(batch, texts[i].tokens);
        lengths[i] = feeder_batch_column(batch, texts[i].length);
    }
    const struct feeder_column *labels = feeder_batch_column(batch, "label");
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            if (!tokens[i]) continue;
            fputs_unlocked(texts[i].opening, out);
            write_tokens(out, tokens[i], lengths[i], row);
        }
        if (labels) fprintf(out, ", \"label\": %.7g", (double)((const float *)labels->data)[row]);
        fputs_unlocked("}\n", out);
    }
}

static int write_split(struct export *export, const char *split, struct error *err) {
    char file_name[32];
    snprintf(file_name, sizeof file_name, "%s.jsonl", split);
    const json_t *longest_by_split = json_object_get(export->info, "longest");
    json_int_t longest_tokens = json_integer_value(json_object_get(longest_by_split, split));
    if (longest_tokens == 0) return staging_check_absent(&export->staging, file_name, err);

    json_int_t rows = MIN(BATCH_TOKEN_LIMIT / longest_tokens, BATCH_ROW_LIMIT);
    char batch_size[32];
    snprintf(batch_size, sizeof batch_size, "batch_size=%lld", MAX(rows, 1));
    const char *const options[] = {batch_size, "pad=longest", "max_length=2147483647", NULL};
    TRY(staging_add(&export->staging, file_name, err));
    return export_split(export, split, options, write_rows, err);
}

/* Turns an array of words into an object from word to id. NULL if out of memory. */
static json_t *ids_by_word(const json_t *words) {
    json_t *ids = json_object();
    size_t id;
    json_t *word;
    json_array_foreach (words, id, word) {
        if (json_object_set_new(ids, json_string_value(word), json_integer((json_int_t)id)) < 0) {
            json_decref(ids);
            return NULL;
        }
    }
    return ids;
}

static int write_vocabulary(struct export *export, struct error *err) {
    json_t *words;
    TRY(export_lookup(export, "token", &words, err));
    json_t *ids = ids_by_word(words);
    json_decref(words);
    return export_json(export, "vocab.json", ids, err);
}

static int write_all(struct export *export, struct error *err) {
    static const char *const splits[] = {"train", "valid", "test", "infer"};
    if (export_has_option(export, "negatives="))
        return error_set(err, -EINVAL, "a line has no place for a list; leave out negatives");
    for (size_t i = 0; i < COUNT_OF(splits); i++) TRY(write_split(export, splits[i], err));
    return write_vocabulary(export, err);
}

static const char *const options_for_all_splits[] = {
    "unknown=", "positive_share=", "eval_seed=", "shape=", NULL};

const struct export_format jsonl_format = {
    .name = "jsonl",
    .kind = "pairs",
    .mark = {.file_name = "vocab.json", .text = "\"<pad>\": 0,"},
    .write = write_all,
    .takes_options = true,
    .options_for_all_splits = options_for_all_splits,
};
