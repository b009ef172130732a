#include "kinds/pairs/ready/rows.h"

#include <stdlib.h>

#include "kinds/common/indexing.h"

/* The request's columns are left, right, the id if there is one, the negatives, and the label. */
enum { LEFT_COLUMN, RIGHT_COLUMN };

struct reading {
    struct ready_rows *ready;
    struct corpus *corpus;
    const struct index_job *job;
    struct source_column *columns;
    size_t first_negative, label; /* indexes in columns */
    enum split split;             /* whose files are being read */
    struct row_namer namer;
    struct value_list labels;
    struct strtab digests; /* of the corpus's items, by number */
    struct text_block texts[THREAD_LIMIT];
};

/* The end of the columns of negatives that the blocks have. Those of infer have none. */
static size_t negatives_end(const struct reading *reading) {
    return reading->split == SPLIT_INFER ? reading->first_negative : reading->label;
}

/* Whether a text is a list of texts as Python or JSON would write it. */
static bool spells_list(struct span text) {
    if (text.size < 4 || text.data[0] != '[' || text.data[text.size - 1] != ']') return false;
    char opening = text.data[1];
    char closing = text.data[text.size - 2];
    return (opening == '\'' || opening == '"') && (closing == '\'' || closing == '"');
}

static int add_text(struct text_block *texts, struct span text, struct error *err) {
    TRY(text_block_append(texts, text, err));
    return text_block_end(texts, err);
}

static int add_list(struct text_block *texts, const struct source_block *block, size_t column,
                    size_t row, struct error *err) {
    const struct span *values = block_values(block, column);
    struct value_range list = block_list(block, column, row);
    for (size_t i = list.first; i < list.end; i++) TRY(add_text(texts, values[i], err));
    return 0;
}

/* The block of texts gets each row's left, its rights and its negatives, in that order. */
static int prepare(void *context, size_t worker, const struct source_block *block,
                   struct error *err) {
    struct reading *reading = context;
    struct text_block *texts = &reading->texts[worker];
    const struct span *lefts = block_values(block, LEFT_COLUMN);
    TRY(text_block_clear(texts, err));
    for (size_t row = 0; row < block->rows; row++) {
        TRY(add_text(texts, lefts[row], err));
        TRY(add_list(texts, block, RIGHT_COLUMN, row, err));
        for (size_t column = reading->first_negative; column < negatives_end(reading); column++)
            TRY(add_list(texts, block, column, row, err));
    }
    return text_block_tokenize(texts, err);
}

/* The length of a row's list in a column. Warns of one that was saved as a single text. */
static size_t count_listed(const struct reading *reading, const struct source_block *block,
                           size_t column, size_t row) {
    const struct span *values = block_values(block, column);
    struct value_range list = block_list(block, column, row);
    if (list.end - list.first == 1 && spells_list(values[list.first]))
        report_warn_once(reading->job->report, "list as text",
                         "%s: the %s value '%s' looks like a list, but is read as one text; save "
                         "real lists in JSON Lines or Parquet",
                         block->path, reading->columns[column].key,
                         excerpt(values[list.first]).text);
    return list.end - list.first;
}

static int number_text(struct reading *reading, struct tokenized_text text, uint32_t *number,
                       struct error *err) {
    struct span digest = {(const char *)text.digest.bytes, sizeof text.digest.bytes};
    TRY(strtab_intern_one(&reading->digests, digest, number, err));
    if (*number < reading->corpus->count) return 0;
    return corpus_add_text(reading->corpus, (struct item){0}, text, err);
}

/* Lists those of count texts that have a token, and says in *kept how many they are. */
static int list_texts(struct reading *reading, const struct text_block *texts, size_t first,
                      size_t count, uint32_t *kept, struct error *err) {
    *kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct tokenized_text text = text_block_get(texts, first + i);
        if (!text.length) continue;
        struct listed_text listed = {.position = (uint32_t)i};
        TRY(number_text(reading, text, &listed.text, err));
        TRY(array_append(&reading->ready->listed, &listed, sizeof listed, err));
        (*kept)++;
    }
    return 0;
}

static int append_row(struct ready_rows *ready, struct ready_row row, struct error *err) {
    if (ready->count == INT32_MAX)
        return error_set(err, -E2BIG, "more than 2^31 - 1 rows, the limit");
    TRY(array_append(&ready->row_room, &row, sizeof row, err));
    ready->rows = ready->row_room.data;
    ready->count++;
    return 0;
}

/* Each pair of infer wants an answer, so there a list gives a row for each of its texts. */
static int append_each_pair(struct ready_rows *ready, struct ready_row row, struct error *err) {
    uint32_t count = row.pair.rights;
    row.pair.rights = 1;
    for (uint32_t i = 0; i < count; i++) {
        TRY(append_row(ready, row, err));
        row.pair.first++;
    }
    return 0;
}

/* Where a row's texts are in their block. */
struct row_texts {
    size_t left; /* the others follow it */
    size_t rights, negatives;
};

static float label_of(const struct reading *reading, const struct source_block *block, size_t row) {
    if (reading->split == SPLIT_INFER) return 1;
    const float *labels = block_values(block, reading->label);
    return labels ? labels[row] : 1;
}

static int add_row(struct reading *reading, const struct source_block *block, size_t index,
                   const struct text_block *texts, struct row_texts at, struct error *err) {
    struct ready_rows *ready = reading->ready;
    struct ready_row row = {.pair = {.first = ready->listed.size / sizeof(struct listed_text),
                                     .label = label_of(reading, block, index)},
                            .split = reading->split};
    struct tokenized_text left = text_block_get(texts, at.left);
    if (left.length) TRY(list_texts(reading, texts, at.left + 1, at.rights, &row.pair.rights, err));
    if (!row.pair.rights) {
        reading->corpus->empty++;
        return 0;
    }
    TRY(number_text(reading, left, &row.pair.left, err));
    TRY(list_texts(reading, texts, at.left + 1 + at.rights, at.negatives, &row.pair.negatives,
                   err));
    struct span name = row_namer_name(&reading->namer, block, index);
    TRY(strtab_intern_one(&ready->names, name, &row.name, err));
    if (reading->split == SPLIT_INFER) return append_each_pair(ready, row, err);
    return append_row(ready, row, err);
}

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    struct reading *reading = context;
    struct text_block *texts = &reading->texts[worker];
    TRY(text_block_commit(texts, err));
    size_t next_text = 0;
    for (size_t row = 0; row < block->rows; row++) {
        struct row_texts at = {.left = next_text,
                               .rights = count_listed(reading, block, RIGHT_COLUMN, row)};
        for (size_t column = reading->first_negative; column < negatives_end(reading); column++)
            at.negatives += count_listed(reading, block, column, row);
        TRY(add_row(reading, block, row, texts, at, err));
        next_text += 1 + at.rights + at.negatives;
    }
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
    if (split != SPLIT_TRAIN || reading->ready->count) return 0;
    if (!corpus->empty) return kind_explain_no_rows(reading->job, corpus->totals.bad_rows, err);
    return error_set(err, -ENODATA,
                     "%s: no training rows: no row has a token in both of its texts; check the "
                     "keys 'left' and 'right'",
                     reading->job->files[SPLIT_TRAIN].items[0].path);
}

static struct source_column text_column(const char *key, const char *name,
                                        enum column_lists lists) {
    return (struct source_column){.key = key, .name = name, .type = COLUMN_TEXT, .lists = lists};
}

/* Without the key 'label' the last column has no name, and so no file has it. */
static int list_columns(struct reading *reading, const json_t *negatives, struct error *err) {
    const struct pairs_settings *settings = reading->job->settings;
    struct source_column *columns = array_zeroed(json_array_size(negatives) + 4, sizeof *columns);
    if (!columns) return error_memory(err);
    reading->columns = columns;
    size_t count = 0;
    columns[count++] = text_column("left", settings->left, LISTS_REFUSED);
    columns[count++] = text_column("right", settings->right, LISTS_KEPT);
    if (settings->id) {
        reading->namer.id_column = count;
        columns[count++] =
            corpus_id_column(settings, span_spells(span_of(settings->id), settings->left));
    }
    reading->first_negative = count;
    for (size_t i = 0; i < json_array_size(negatives); i++) {
        const char *name = json_string_value(json_array_get(negatives, i));
        columns[count] = text_column("negative", name, LISTS_KEPT);
        columns[count].listed = json_array_size(negatives) > 1;
        count++;
    }
    reading->label = count;
    columns[count] = (struct source_column){
        .key = "label",
        .name = settings->label,
        .type = COLUMN_FLOAT,
        .labels = settings->labels ? &reading->labels : NULL,
        .value_remedy = "if the labels are names, list them in 'labels'",
    };
    return value_list_init(&reading->labels, settings->labels, err);
}

static int read_splits(struct reading *reading, struct error *err) {
    const struct index_job *job = reading->job;
    size_t count = reading->label + 1;
    struct source_request request =
        corpus_request(job, reading->columns, count, "[sentence1, sentence2, score]");
    request.labelled_only = count - reading->first_negative;
    request.label_count = request.labelled_only;
    struct split_sink sink = {.context = reading,
                              .begin = begin_split,
                              .prepare = prepare,
                              .commit = commit,
                              .end = end_split};
    return kind_read_splits(job, &request, &sink, &reading->corpus->totals, err);
}

int ready_rows_read(struct ready_rows *ready, struct corpus *corpus, const struct index_job *job,
                    struct error *err) {
    const struct pairs_settings *settings = job->settings;
    struct reading reading = {
        .ready = ready, .corpus = corpus, .job = job, .namer = {.id_column = NO_COLUMN}};
    for (size_t i = 0; i < THREAD_LIMIT; i++)
        reading.texts[i] = (struct text_block){.job = job, .words = &corpus->words, .worker = i};
    json_t *negatives;
    TRY(source_expand_names(settings->negative, &negatives, err));
    int rc = list_columns(&reading, negatives, err);
    if (!rc) rc = read_splits(&reading, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) text_block_free(&reading.texts[i]);
    value_list_free(&reading.labels);
    strtab_free(&reading.digests);
    free(reading.columns);
    json_decref(negatives);
    return rc;
}

void ready_rows_free(struct ready_rows *ready) {
    array_free(&ready->row_room);
    array_free(&ready->listed);
    strtab_free(&ready->names);
}
