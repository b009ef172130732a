#include "kinds/pairs/vocabulary.h"

#include <stdlib.h>
#include <string.h>

#include "base/sort.h"
#include "kinds/common/indexing.h"
#include "kinds/common/lookup.h"
#include "kinds/common/saved_numbering.h"

static const char *const reserved_words[] = {"<pad>", "<unk>", "<s>", "</s>", NULL};

/* Lists the words that reach min_count, by ascending count. */
static size_t rank_words(const struct corpus *corpus, uint64_t min_count, struct keyed *records) {
    const struct strtab *words = &corpus->words.ids;
    memset(records, 0, words->count * sizeof *records);
    for (const struct item *item = corpus->items; item < corpus->items + corpus->count; item++) {
        const uint32_t *tokens = corpus_tokens(corpus, item);
        for (size_t i = 0; item->split == SPLIT_TRAIN && i < item->length; i++)
            records[tokens[i]].key++;
    }
    for (size_t i = 0; i < TOKEN_RESERVED; i++) { /* so that a text cannot spell one */
        uint32_t word = strtab_find_one(words, span_of(reserved_words[i]));
        if (word != STRTAB_ABSENT) records[word].key = 0;
    }
    size_t count = 0;
    for (size_t word = 0; word < words->count; word++)
        if (records[word].key >= min_count)
            records[count++] = (struct keyed){records[word].key, word};
    sort_keyed(records, count);
    return count;
}

static int choose_words(struct strtab *vocabulary, const struct corpus *corpus,
                        const struct pairs_settings *settings, struct keyed *records,
                        uint32_t *order, struct error *err) {
    const struct strtab *words = &corpus->words.ids;
    size_t count = rank_words(corpus, (uint64_t)MAX(settings->min_count, 1), records);
    for (size_t i = 0; i < count; i++) order[i] = (uint32_t)records[i].value;
    size_t most =
        settings->max_words == OPTION_UNSET ? DEFAULT_MAX_WORDS : (size_t)settings->max_words;
    size_t first = count - MIN(count, most); /* the rarest that stays */

    /* The cut may go through words that are equally frequent. Those that sort last then stay. */
    size_t tie_start = first;
    while (tie_start > 0 && records[tie_start - 1].key == records[first].key) tie_start--;
    if (tie_start < first) {
        size_t tie_end = first;
        while (tie_end < count && records[tie_end].key == records[first].key) tie_end++;
        strtab_sort(words, order + tie_start, tie_end - tie_start);
    }

    strtab_sort(words, order + first, count - first);
    for (size_t i = first; i < count; i++)
        TRY(strtab_intern_one(vocabulary, strtab_get(words, order[i]), &(uint32_t){0}, err));
    return 0;
}

static int count_words(struct strtab *vocabulary, const struct corpus *corpus,
                       const struct pairs_settings *settings, struct error *err) {
    size_t count = corpus->words.ids.count;
    struct keyed *records = array_zeroed(2 * count, sizeof *records);
    uint32_t *order = array_zeroed(count, sizeof *order);
    int rc = records && order ? choose_words(vocabulary, corpus, settings, records, order, err)
                              : error_memory(err);
    free(records);
    free(order);
    return rc;
}

static int number_words(const struct strtab *vocabulary, struct corpus *corpus, struct error *err) {
    const struct strtab *words = &corpus->words.ids;
    uint32_t *ids = array_zeroed(words->count, sizeof *ids);
    uint32_t *tokens = corpus->tokens.data;
    if (!ids) return error_memory(err);
    for (size_t word = 0; word < words->count; word++) {
        uint32_t number = strtab_find_one(vocabulary, strtab_get(words, word));
        ids[word] = number == STRTAB_ABSENT ? TOKEN_UNKNOWN : TOKEN_RESERVED + number;
    }
    for (size_t i = 0; i < corpus->tokens.size / sizeof *tokens; i++) tokens[i] = ids[tokens[i]];
    free(ids);
    return 0;
}

int vocabulary_open(struct vocabulary *vocabulary, const struct index_job *job, struct error *err) {
    if (job->subwords) {
        TRY(subwords_describe(job->subwords, &vocabulary->pretrained, err));
        const struct subwords_vocabulary *pretrained = vocabulary->pretrained;
        vocabulary->unknown_id = pretrained->unknown_id;
        vocabulary->leading = (struct span){pretrained->leading.data, pretrained->leading.size};
        vocabulary->trailing = (struct span){pretrained->trailing.data, pretrained->trailing.size};
        return 0;
    }
    const struct pairs_settings *settings = job->settings;
    vocabulary->unknown_id = TOKEN_UNKNOWN;
    if (!settings->vocab_path) return 0;
    struct saved_numbering saved = {
        .key = "vocab_path", .paths = settings->vocab_path, .reserved = reserved_words};
    return saved_numbering_read(&vocabulary->words, job, &saved, err);
}

int vocabulary_apply(struct vocabulary *vocabulary, struct corpus *corpus,
                     const struct index_job *job, struct error *err) {
    if (vocabulary->pretrained) return 0;
    const struct pairs_settings *settings = job->settings;
    if (!settings->vocab_path) TRY(count_words(&vocabulary->words, corpus, settings, err));
    return number_words(&vocabulary->words, corpus, err);
}

static int describe(const struct index_job *job, size_t size, int64_t pad_id,
                    struct digest_text hash, struct error *err) {
    json_t *fields = json_pack("{sI sI ss}", "vocab_size", (json_int_t)size, "pad_id",
                               (json_int_t)pad_id, "tokenizer", hash.text);
    return kind_add_info(job, fields, err);
}

static int write_words(const struct strtab *words, const struct index_job *job, struct error *err) {
    struct lookup_entries tokens = {
        .strings = words, .count = words->count, .reserved = reserved_words};
    TRY(lookup_write(job, "token", tokens, err));
    struct digest hash = digest_of(words->bytes.data, words->bytes.size);
    digest_chain(&hash, words->ends.data, words->ends.size);
    return describe(job, TOKEN_RESERVED + words->count, TOKEN_PAD, digest_hex(hash), err);
}

int vocabulary_write(const struct vocabulary *vocabulary, const struct index_job *job,
                     struct error *err) {
    const struct subwords_vocabulary *pretrained = vocabulary->pretrained;
    if (!pretrained) return write_words(&vocabulary->words, job, err);
    struct lookup_entries tokens = {
        .strings = &pretrained->tokens, .count = pretrained->size, .order = pretrained->numbers};
    TRY(lookup_write(job, "token", tokens, err));
    struct special_tokens specials = {
        .pad_id = (uint32_t)pretrained->pad_id,
        .leading = (uint32_t)(vocabulary->leading.size / sizeof(uint32_t)),
        .trailing = (uint32_t)(vocabulary->trailing.size / sizeof(uint32_t))};
    TRY(store_writer_add(job->writer, "subwords", "specials", STORE_CANONICAL, &specials,
                         sizeof specials, err));
    return describe(job, pretrained->size, pretrained->pad_id, pretrained->hash, err);
}

void vocabulary_free(struct vocabulary *vocabulary) {
    strtab_free(&vocabulary->words);
}
