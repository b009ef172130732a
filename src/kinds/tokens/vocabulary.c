#include "kinds/tokens/vocabulary.h"

#include <inttypes.h>

#include "kinds/common/indexing.h"
#include "kinds/common/lookup.h"

/* No tokenizer has this many tokens, whereas two ids of 16 bits that are read as one mostly do. */
enum { LARGEST_LIKELY_SIZE = 1 << 22 };

static int64_t id_of_token(const struct subwords_vocabulary *tokenizer, const char *token) {
    uint32_t number = strtab_find_one(&tokenizer->tokens, span_of(token));
    for (uint32_t id = 0; id < tokenizer->size; id++)
        if (tokenizer->numbers[id] == number) return id;
    return NO_TOKEN;
}

/* Reads the value of the key eos or bos. */
static int find_token(const struct token_vocabulary *vocabulary, const char *key, const char *value,
                      int64_t *id, struct error *err) {
    *id = NO_TOKEN;
    if (span_spells(span_of(value), "none")) return 0;
    if (number_parse_int(span_of(value), id)) {
        int64_t size = vocabulary->size ? vocabulary->size : INT32_MAX;
        if (*id >= 0 && *id < size) return 0;
        return error_set(err, -EINVAL, "%s is %" PRId64 ", but ids go from 0 to %" PRId64, key, *id,
                         size - 1);
    }
    if (!vocabulary->tokenizer)
        return error_set(err, -EINVAL, "%s is '%s'; give its id, or set the key tokenizer", key,
                         excerpt(span_of(value)).text);
    *id = id_of_token(vocabulary->tokenizer, value);
    if (*id != NO_TOKEN) return 0;
    return error_set(err, -EINVAL,
                     "%s is '%s', which the tokenizer has no token for; give a token as "
                     "tokenizer.json spells it, its id, or none",
                     key, excerpt(span_of(value)).text);
}

int token_vocabulary_init(struct token_vocabulary *vocabulary, const struct index_job *job,
                          struct error *err) {
    const struct tokens_settings *settings = job->settings;
    *vocabulary = (struct token_vocabulary){.eos_id = NO_TOKEN};
    if (job->subwords) {
        TRY(subwords_describe(job->subwords, &vocabulary->tokenizer, err));
        vocabulary->size = vocabulary->tokenizer->size;
        vocabulary->eos_id = vocabulary->tokenizer->eos_id;
    }
    if (settings->vocab_size != OPTION_UNSET && settings->vocab_size < vocabulary->size)
        return error_set(err, -EINVAL,
                         "vocab_size is %" PRId64 ", but the tokenizer has %" PRId64
                         " ids; raise it, or leave it out",
                         settings->vocab_size, vocabulary->size);
    vocabulary->size = MAX(vocabulary->size, settings->vocab_size);
    if (settings->eos) TRY(find_token(vocabulary, "eos", settings->eos, &vocabulary->eos_id, err));
    return find_token(vocabulary, "bos", settings->bos, &vocabulary->bos_id, err);
}

int token_vocabulary_check(const struct token_vocabulary *vocabulary, const int32_t *ids,
                           size_t count, struct error *err) {
    uint32_t highest = 0; /* a negative id counts as a very high one */
    for (size_t i = 0; i < count; i++) highest = MAX(highest, (uint32_t)ids[i]);
    int64_t size = vocabulary->size ? vocabulary->size : LARGEST_LIKELY_SIZE;
    if (highest < size) return 0;
    return error_set(err, -EINVAL,
                     "it has the id %" PRId32 ", and ids must be from 0 to %" PRId64
                     "; check dtype, the tokenizer and vocab_size",
                     (int32_t)highest, size - 1);
}

static struct vocabulary_facts facts_of(const struct token_vocabulary *vocabulary,
                                        enum tokens_content content, uint32_t highest_id) {
    int64_t highest_known = MAX(MAX(vocabulary->eos_id, vocabulary->bos_id), highest_id);
    bool has_answers = content == CONTENT_MESSAGES || content == CONTENT_COMPLETIONS;
    return (struct vocabulary_facts){
        .size = MAX(vocabulary->size, highest_known + 1),
        .eos_id = vocabulary->eos_id,
        .pad_id =
            vocabulary->tokenizer ? vocabulary->tokenizer->pad_id : MAX(vocabulary->eos_id, 0),
        .default_packing = has_answers ? PACKING_WHOLE : PACKING_CONCAT,
    };
}

int token_vocabulary_write(const struct token_vocabulary *vocabulary, const struct index_job *job,
                           enum tokens_content content, uint32_t highest_id, struct error *err) {
    const struct subwords_vocabulary *tokenizer = vocabulary->tokenizer;
    struct vocabulary_facts facts = facts_of(vocabulary, content, highest_id);
    TRY(store_writer_add(job->writer, "vocabulary", "facts", STORE_CANONICAL, &facts, sizeof facts,
                         err));
    if (tokenizer) {
        struct lookup_entries entries = {
            .strings = &tokenizer->tokens, .count = tokenizer->size, .order = tokenizer->numbers};
        TRY(lookup_write(job, "token", entries, err));
    }
    json_t *eos_id = facts.eos_id == NO_TOKEN ? json_null() : json_integer(facts.eos_id);
    json_t *fields =
        json_pack("{sIsosIss?}", "vocab_size", (json_int_t)facts.size, "eos_id", eos_id, "pad_id",
                  (json_int_t)facts.pad_id, "tokenizer", tokenizer ? tokenizer->hash.text : NULL);
    return kind_add_info(job, fields, err);
}
