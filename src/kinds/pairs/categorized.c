#include "kinds/pairs/categorized.h"

#include <stdlib.h>

#include "kinds/common/indexing.h"

struct reading {
    struct corpus *corpus;
    struct repeated_rows *repeated;
    const struct pairs_settings *settings;
    const struct index_job *job;
    struct source_column *columns; /* the texts', the id's if there is one, and the category's */
    size_t text_columns;
    size_t category;  /* its index in columns */
    enum split split; /* whose files are being read */
    struct row_namer namer;
    struct value_list labels;
    struct strtab digests;   /* of the items, by number */
    struct array categories; /* uint32_t: those of the block that is being committed */
    struct text_block texts[THREAD_LIMIT];
};

static int join_columns(const struct reading *reading, struct text_block *texts,
                        const struct source_block *block, size_t row, struct error *err) {
    for (size_t column = 0; column < reading->text_columns; column++) {
        const struct span *parts = block_values(block, column);
        struct value_range list = block_list(block, column, row);
        if (column) TRY(text_block_append(texts, span_of(" "), err));
        for (size_t i = list.first; i < list.end; i++) {
            if (i > list.first) TRY(text_block_append(texts, span_of(" "), err));
            TRY(text_block_append(texts, parts[i], err));
        }
    }
    return text_block_end(texts, err);
}

static int prepare(void *context, size_t worker, const struct source_block *block,
                   struct error *err) {
    struct reading *reading = context;
    struct text_block *texts = &reading->texts[worker];
    TRY(text_block_clear(texts, err));
    for (size_t i = 0; i < block->rows; i++) TRY(join_columns(reading, texts, block, i, err));
    TRY(text_block_tokenize(texts, err));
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
        reading->repeated->repeats++;
    else
        reading->repeated->overlap++;
    reading->repeated->conflicts += corpus->items[first].category != category;
    return 0;
}

static int add_row(struct reading *reading, const struct source_block *block, size_t row,
                   struct tokenized_text text, struct error *err) {
    struct corpus *corpus = reading->corpus;
    if (!text.length) {
        corpus->empty++;
        return 0;
    }
    const uint32_t *categories = reading->categories.data;
    struct item item = {.category = categories[row], .split = reading->split};
    bool repeat = false;
    TRY(check_repeat(reading, &text.digest, item.category, &repeat, err));
    if (repeat) return 0;
    struct span name = row_namer_name(&reading->namer, block, row);
    TRY(strtab_intern_one(&corpus->names, name, &item.name, err));
    return corpus_add_text(corpus, item, text, err);
}

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    struct reading *reading = context;
    struct text_block *texts = &reading->texts[worker];
    TRY(text_block_commit(texts, err));
    reading->categories.size = 0;
    if (reading->split == SPLIT_INFER)
        TRY(array_resize(&reading->categories, block->rows * sizeof(uint32_t), err));
    else
        TRY(numbering_commit(&reading->corpus->categories, worker, &reading->categories, err));
    for (size_t i = 0; i < block->rows; i++)
        TRY(add_row(reading, block, i, text_block_get(texts, i), err));
    row_namer_end_block(&reading->namer, block);
    return 0;
}

static int begin_split(void *context, enum split split, struct error *err) {
    (void)err;
    struct reading *reading = context;
    reading->split = split;
    reading->namer.first_row = 0;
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
        reading->namer.id_column = count;
        columns[count++] = corpus_id_column(settings, id_is_text);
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

    struct source_request request = corpus_request(job, columns, count, "[text, category]");
    struct split_sink sink = {.context = reading,
                              .begin = begin_split,
                              .prepare = prepare,
                              .commit = commit,
                              .end = end_split};
    return kind_read_splits(job, &request, &sink, &reading->corpus->totals, err);
}

int categorized_read(struct corpus *corpus, struct repeated_rows *repeated,
                     const struct index_job *job, struct error *err) {
    struct reading reading = {.corpus = corpus,
                              .repeated = repeated,
                              .settings = job->settings,
                              .job = job,
                              .namer = {.id_column = NO_COLUMN}};
    for (size_t i = 0; i < THREAD_LIMIT; i++)
        reading.texts[i] = (struct text_block){.job = job, .words = &corpus->words, .worker = i};
    json_t *names;
    TRY(source_expand_names(reading.settings->text, &names, err));
    int rc = read_all(&reading, job, names, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) text_block_free(&reading.texts[i]);
    value_list_free(&reading.labels);
    strtab_free(&reading.digests);
    array_free(&reading.categories);
    free(reading.columns);
    json_decref(names);
    return rc;
}
