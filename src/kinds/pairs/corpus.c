#include "kinds/pairs/corpus.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "kinds/common/indexing.h"
#include "kinds/pairs/tokenizer.h"
#include "kinds/pairs/unicode.h"

#define NO_COLUMN SIZE_MAX

/* A field is running text, so blanks, commas and "10:30" say nothing about the file's layout. */
static const struct text_defaults prose_defaults = {
    .never_libsvm = true,
    .delimiters = (const char *const[]){"tab", "::", "comma", "semicolon", "pipe", NULL},
    .commas_in_fields = true,
    .single_field_rows = true,
};

struct row {
    struct digest digest;
    size_t text_end, token_end; /* in the worker's arrays */
};

struct worker_buffers {
    struct array joined;              /* split_seed, and then the text in hand */
    struct array texts, tokens, rows; /* of its block: char, struct span, struct row */
    struct array words, categories;   /* uint32_t */
};

struct reading {
    struct corpus *corpus;
    const struct pairs_settings *settings;
    const struct index_job *job;
    struct source_column *columns; /* the texts', the id's if there is one, and the category's */
    size_t text_columns;
    size_t id, category; /* indexes in columns; id may be NO_COLUMN */
    enum split split;    /* whose files are being read */
    uint64_t source_row; /* the next in them */
    struct value_list labels;
    struct strtab digests; /* of the items, by number */
    struct worker_buffers workers[THREAD_LIMIT];
};

/* Line ends become LF, which changes no token, so that a text is the same text in a CRLF file. */
static int append_field(struct array *out, struct span field, struct error *err) {
    while (field.size) {
        const char *cr = memchr(field.data, '\r', field.size);
        if (!cr) break;
        size_t before = (size_t)(cr - field.data);
        TRY(array_append(out, field.data, before, err));
        field = (struct span){cr + 1, field.size - before - 1};
        if (!field.size || *field.data != '\n') TRY(array_append(out, "\n", 1, err));
    }
    return array_append(out, field.data, field.size, err);
}

static int add_text(const struct reading *reading, struct worker_buffers *buffers,
                    const struct source_block *block, size_t row, struct error *err) {
    const struct pairs_settings *settings = reading->settings;
    buffers->joined.size = 0;
    TRY(array_append(&buffers->joined, &settings->split_seed, sizeof settings->split_seed, err));
    for (size_t column = 0; column < reading->text_columns; column++) {
        const struct span *texts = block_values(block, column);
        struct value_range list = block_list(block, column, row);
        if (column) TRY(array_append(&buffers->joined, " ", 1, err));
        for (size_t i = list.first; i < list.end; i++) {
            if (i > list.first) TRY(array_append(&buffers->joined, " ", 1, err));
            TRY(append_field(&buffers->joined, texts[i], err));
        }
    }
    struct span text = {(char *)buffers->joined.data + sizeof settings->split_seed,
                        buffers->joined.size - sizeof settings->split_seed};
    TRY(settings->lowercase ? unicode_lower(&buffers->texts, text, err)
                            : array_append(&buffers->texts, text.data, text.size, err));
    ((struct row *)buffers->rows.data)[row] = (struct row){
        digest_of(buffers->joined.data, buffers->joined.size), .text_end = buffers->texts.size};
    return 0;
}

static int prepare(void *context, size_t worker, const struct source_block *block,
                   struct error *err) {
    struct reading *reading = context;
    struct worker_buffers *buffers = &reading->workers[worker];
    tokenizer_fn *tokenize = reading->settings->tokenizer == TOKENIZER_TREEBANK
                                 ? tokenize_treebank
                                 : tokenize_whitespace;
    buffers->texts.size = 0;
    buffers->tokens.size = 0;
    TRY(array_reserve(&buffers->texts, 1, err));
    TRY(array_resize(&buffers->rows, block->rows * sizeof(struct row), err));
    for (size_t i = 0; i < block->rows; i++) TRY(add_text(reading, buffers, block, i, err));
    struct row *rows = buffers->rows.data;
    for (size_t i = 0; i < block->rows; i++) {
        size_t start = i ? rows[i - 1].text_end : 0;
        TRY(tokenize((struct span){(char *)buffers->texts.data + start, rows[i].text_end - start},
                     &buffers->tokens, err));
        rows[i].token_end = buffers->tokens.size / sizeof(struct span);
    }
    TRY(numbering_prepare(&reading->corpus->words, worker, buffers->tokens.data,
                          buffers->tokens.size / sizeof(struct span), err));
    if (reading->split == SPLIT_INFER) return 0;
    return numbering_prepare(&reading->corpus->categories, worker,
                             block_values(block, reading->category), block->rows, err);
}

/* Counts the row if it is a repeat. Infer keeps those, as each of its rows wants an answer. */
static int check_repeat(struct reading *reading, const struct digest *digest, uint32_t category,
                        bool *repeat, struct error *err) {
    struct corpus *corpus = reading->corpus;
    uint32_t first = corpus->count;
    if (reading->split != SPLIT_INFER)
        TRY(strtab_intern_one(&reading->digests,
                              (struct span){(const char *)digest->bytes, sizeof digest->bytes},
                              &first, err));
    *repeat = first < corpus->count;
    if (!*repeat) return 0;
    if (corpus->items[first].split == reading->split)
        corpus->repeats++;
    else
        corpus->overlap++;
    corpus->conflicts += corpus->items[first].category != category;
    return 0;
}

static int add_item(struct reading *reading, struct item item, const uint32_t *words,
                    const struct span *id, struct error *err) {
    struct corpus *corpus = reading->corpus;
    if (corpus->count == INT32_MAX)
        return error_set(err, -E2BIG, "more than 2^31 - 1 texts, the limit");
    char digits[24];
    if (!id) snprintf(digits, sizeof digits, "%" PRIu64, reading->source_row);
    TRY(strtab_intern_one(&corpus->names, id ? *id : span_of(digits), &item.name, err));
    item.start = corpus->tokens.size / sizeof *words;
    TRY(array_append(&corpus->tokens, words, item.length * sizeof *words, err));
    TRY(array_append(&corpus->item_room, &item, sizeof item, err));
    corpus->items = corpus->item_room.data;
    corpus->count++;
    return 0;
}

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    struct reading *reading = context;
    struct worker_buffers *buffers = &reading->workers[worker];
    buffers->words.size = 0;
    buffers->categories.size = 0;
    TRY(numbering_commit(&reading->corpus->words, worker, &buffers->words, err));
    TRY(reading->split == SPLIT_INFER
            ? array_resize(&buffers->categories, block->rows * sizeof(uint32_t), err)
            : numbering_commit(&reading->corpus->categories, worker, &buffers->categories, err));
    const struct row *rows = buffers->rows.data;
    const struct span *ids = reading->id == NO_COLUMN ? NULL : block_values(block, reading->id);
    const size_t *gaps = block->gaps.data;
    uint64_t first_row = reading->source_row;
    size_t skipped = 0; /* the bad rows before row i, which count in the names of items */
    for (size_t i = 0; i < block->rows; i++) {
        size_t start = i ? rows[i - 1].token_end : 0;
        while (skipped < block->bad_rows && gaps[skipped] <= i) skipped++;
        reading->source_row = first_row + i + skipped;
        struct item item = {.length = (uint32_t)(rows[i].token_end - start),
                            .category = ((const uint32_t *)buffers->categories.data)[i],
                            .split = reading->split};
        memcpy(&item.hash, rows[i].digest.bytes, sizeof item.hash);
        item.hash = be64toh(item.hash);
        if (!item.length) {
            reading->corpus->empty++;
            continue;
        }
        bool repeat = false;
        TRY(check_repeat(reading, &rows[i].digest, item.category, &repeat, err));
        if (!repeat)
            TRY(add_item(reading, item, (const uint32_t *)buffers->words.data + start,
                         ids ? ids + i : NULL, err));
    }
    reading->source_row = first_row + block->rows + block->bad_rows;
    return 0;
}

static int begin_split(void *context, enum split split, struct error *err) {
    (void)err;
    struct reading *reading = context;
    reading->split = split;
    reading->source_row = 0;
    return 0;
}

static int end_split(void *context, enum split split, struct error *err) {
    const struct reading *reading = context;
    const struct corpus *corpus = reading->corpus;
    if (split != SPLIT_TRAIN || corpus->count) return 0;
    if (!corpus->empty) return kind_explain_no_rows(reading->job, corpus->totals.bad_rows, err);
    return error_set(err, -ENODATA,
                     "%s: no training rows: no text has a token; check the key 'text'",
                     reading->job->files[SPLIT_TRAIN].items[0].path);
}

/* The categories that 'labels' lists get their numbers from there. */
static int start_categories(struct reading *reading, struct error *err) {
    const json_t *labels = reading->settings->labels;
    for (size_t i = 0; i < json_array_size(labels); i++) {
        uint32_t number;
        TRY(strtab_intern_one(&reading->corpus->categories.ids,
                              span_of(json_string_value(json_array_get(labels, i))), &number, err));
    }
    return value_list_init(&reading->labels, labels, err);
}

static int read_all(struct reading *reading, const struct index_job *job, const json_t *names,
                    struct error *err) {
    const struct pairs_settings *settings = reading->settings;
    size_t count = json_array_size(names);
    struct source_column *columns = array_zeroed(count + 2, sizeof *columns);
    if (!columns) return error_memory(err);
    reading->columns = columns;
    reading->text_columns = count;
    bool id_is_text = false;
    for (size_t i = 0; i < count; i++) {
        columns[i] = (struct source_column){.key = "text",
                                            .name = json_string_value(json_array_get(names, i)),
                                            .type = COLUMN_TEXT,
                                            .listed = true,
                                            .lists = LISTS_KEPT};
        id_is_text |= settings->id && span_spells(span_of(settings->id), columns[i].name);
    }
    if (settings->id) {
        reading->id = count++;
        /* A text may be empty, and its row is then left out rather than bad. */
        columns[reading->id] = (struct source_column){.key = "id",
                                                      .name = settings->id,
                                                      .type = id_is_text ? COLUMN_TEXT : COLUMN_ID,
                                                      .id_noun = id_is_text ? NULL : "item"};
    }
    TRY(start_categories(reading, err));
    reading->category = count++;
    columns[reading->category] = (struct source_column){
        .key = "category",
        .name = settings->category,
        .type = COLUMN_ID,
        .id_noun = "category",
        .labels = settings->labels ? &reading->labels : NULL,
    };

    struct source_request request = kind_request(job, columns, count, "[text, category]");
    request.defaults = prose_defaults;
    struct split_sink sink = {.context = reading,
                              .begin = begin_split,
                              .prepare = prepare,
                              .commit = commit,
                              .end = end_split};
    return kind_read_splits(job, &request, &sink, &reading->corpus->totals, err);
}

int corpus_read(struct corpus *corpus, const struct index_job *job, struct error *err) {
    struct reading reading = {
        .corpus = corpus, .settings = job->settings, .job = job, .id = NO_COLUMN};
    json_t *names;
    TRY(source_expand_names(reading.settings->text, &names, err));
    int rc = read_all(&reading, job, names, err);
    for (struct worker_buffers *buffers = reading.workers; buffers < reading.workers + THREAD_LIMIT;
         buffers++) {
        struct array *arrays[] = {&buffers->joined, &buffers->texts, &buffers->tokens,
                                  &buffers->rows,   &buffers->words, &buffers->categories};
        for (size_t i = 0; i < COUNT_OF(arrays); i++) array_free(arrays[i]);
    }
    value_list_free(&reading.labels);
    strtab_free(&reading.digests);
    free(reading.columns);
    json_decref(names);
    return rc;
}

void corpus_free(struct corpus *corpus) {
    numbering_free(&corpus->words);
    numbering_free(&corpus->categories);
    strtab_free(&corpus->names);
    array_free(&corpus->tokens);
    array_free(&corpus->item_room);
}
