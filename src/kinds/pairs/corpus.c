#include "kinds/pairs/corpus.h"

#include <endian.h>
#include <inttypes.h>

#include "kinds/common/indexing.h"

int corpus_add_item(struct corpus *corpus, struct item item, struct error *err) {
    if (corpus->count == INT32_MAX)
        return error_set(err, -E2BIG, "more than 2^31 - 1 texts, the limit");
    TRY(array_append(&corpus->item_room, &item, sizeof item, err));
    corpus->items = corpus->item_room.data;
    corpus->count++;
    return 0;
}

int corpus_add_text(struct corpus *corpus, struct item item, struct tokenized_text text,
                    struct error *err) {
    memcpy(&item.hash, text.digest.bytes, sizeof item.hash);
    item.hash = be64toh(item.hash);
    item.start = corpus->tokens.size / sizeof *text.tokens;
    item.length = text.length;
    TRY(array_append(&corpus->tokens, text.tokens, text.length * sizeof *text.tokens, err));
    return corpus_add_item(corpus, item, err);
}

void corpus_free(struct corpus *corpus) {
    numbering_free(&corpus->words);
    numbering_free(&corpus->categories);
    strtab_free(&corpus->names);
    array_free(&corpus->tokens);
    array_free(&corpus->item_room);
}

/* A field is running text, so blanks, commas and "10:30" say nothing about the file's layout. */
static const struct text_defaults prose_defaults = {
    .never_libsvm = true,
    .delimiters = (const char *const[]){"tab", "::", "comma", "semicolon", "pipe", NULL},
    .commas_in_fields = true,
    .single_field_rows = true,
};

struct source_request corpus_request(const struct index_job *job,
                                     const struct source_column *columns, size_t count,
                                     const char *example) {
    struct source_request request = kind_request(job, columns, count, example);
    request.defaults = prose_defaults;
    return request;
}

struct source_column corpus_id_column(const struct pairs_settings *settings, bool is_text) {
    return (struct source_column){.key = "id",
                                  .name = settings->id,
                                  .type = is_text ? COLUMN_TEXT : COLUMN_ID,
                                  .id_noun = is_text ? NULL : "item"};
}

struct span row_namer_name(struct row_namer *namer, const struct source_block *block, size_t row) {
    if (namer->id_column != NO_COLUMN) {
        const struct span *ids = block_values(block, namer->id_column);
        return ids[row];
    }
    const size_t *gaps = block->gaps.data;
    while (namer->skipped < block->bad_rows && gaps[namer->skipped] <= row) namer->skipped++;
    uint64_t number = namer->first_row + row + namer->skipped;
    snprintf(namer->digits, sizeof namer->digits, "%" PRIu64, number);
    return span_of(namer->digits);
}

void row_namer_end_block(struct row_namer *namer, const struct source_block *block) {
    namer->first_row += block->rows + block->bad_rows;
    namer->skipped = 0;
}
