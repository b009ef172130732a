#include "kinds/pairs/vocabulary.h"

#include <stdlib.h>
#include <string.h>

#include "base/sort.h"

const char *const vocabulary_reserved[] = {"<pad>", "<unk>", "<s>", "</s>", NULL};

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
        uint32_t word = strtab_find_one(words, span_of(vocabulary_reserved[i]));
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
    size_t first = count - MIN(count, (size_t)settings->max_words); /* the rarest that stays */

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

int vocabulary_count(struct strtab *vocabulary, const struct corpus *corpus,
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

int vocabulary_apply(const struct strtab *vocabulary, struct corpus *corpus, struct error *err) {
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
