#include "kinds/clicks/log_format.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "source/rows/names.h"
#include "source/rows/packed.h"

enum { HASH_WORDS = sizeof(uint64_t) / sizeof(uint32_t) };

static const char *const usual_label_names[] = {"click", "label", NULL};
static const char *const usual_time_names[] = {"timestamp", "time", NULL};

/* The code is the bits of the float 0 or 1. */
static int parse_label(const struct source_column *column, const struct cell *cell, uint32_t *code,
                       struct error *err) {
    (void)column;
    double value;
    struct cell_spelling spelling;
    if (!cell_measure(cell, &value) || (value != 0 && value != 1))
        return error_set(err, -EINVAL,
                         "the label '%s' is neither 0 nor 1; write a click as 1 and "
                         "any other row as 0, or list the two values in 'labels'",
                         excerpt(cell_text(cell, &spelling)).text);
    float label = value == 1 ? 1.0F : 0.0F; /* not a cast, which would keep -0 */
    memcpy(code, &label, sizeof label);
    return 0;
}

/* The code is the bits of a float. */
static int parse_weight(const struct source_column *column, const struct cell *cell, uint32_t *code,
                        struct error *err) {
    (void)column;
    double value;
    struct cell_spelling spelling;
    if (!cell_measure(cell, &value) || isnan(value) || value < 0)
        return error_set(err, -EINVAL,
                         "the weight '%s' is not a number from 0 up that float32 can hold; correct "
                         "it, or write 1 for an ordinary row",
                         excerpt(cell_text(cell, &spelling)).text);
    float weight = (float)value + 0; /* the sum turns -0 into 0 */
    memcpy(code, &weight, sizeof weight);
    return 0;
}

/* Lists the columns that follow those of the fields, and returns their number. */
static size_t list_extra_columns(const struct log_format *format,
                                 const struct clicks_settings *settings,
                                 struct source_column *columns) {
    size_t count = 0;
    if (format->split_word)
        columns[count++] = (struct source_column){.key = "time",
                                                  .name = settings->time,
                                                  .usual_names = usual_time_names,
                                                  .type = COLUMN_TIME,
                                                  .time_format = settings->time_format};
    if (format->outcome.has_weight)
        columns[count++] = (struct source_column){.key = "weight",
                                                  .name = settings->weight,
                                                  .type = COLUMN_CODE,
                                                  .encode = parse_weight,
                                                  .encodes_numbers = true};
    for (size_t t = 0; t < format->outcome.targets; t++)
        columns[count++] = (struct source_column){.key = "targets",
                                                  .name = names_at(format->target_names, t).data,
                                                  .type = COLUMN_MEASURE,
                                                  .listed = true};
    if (format->outcome.has_label)
        columns[count++] =
            (struct source_column){.key = "label",
                                   .name = settings->label,
                                   .labels = settings->labels ? &format->labels : NULL,
                                   .usual_names = usual_label_names,
                                   .type = COLUMN_CODE,
                                   .encode = parse_label};
    return count;
}

/* features has the names of the fields' columns. */
static int check_not_a_feature(const struct log_format *format, const json_t *features,
                               const struct source_column *answer, struct error *err) {
    struct source_column wanted = *answer;
    wanted.optional = true;
    size_t index, found;
    if (names_match(features, &wanted, 1, &index, &found, err) == -ENOMEM) return -ENOMEM;
    if (!found) return 0;
    const struct source_column *feature = &format->row.columns[index];
    return error_set(err, -EINVAL,
                     "'%s' is both %s and a feature; take it out of %s, or name another column in "
                     "'%s'",
                     feature->name, answer->listed ? "a target" : "the label", feature->key,
                     answer->key);
}

/* A model that had its label or a target as an input would learn nothing else. */
static int check_for_leaks(const struct log_format *format, struct error *err) {
    const struct row_format *row = &format->row;
    json_t *features = json_array();
    int rc = 0;
    for (size_t i = 0; !rc && i < format->field_columns; i++)
        if (json_array_append_new(features, json_string(row->columns[i].name)) < 0)
            rc = error_memory(err);
    size_t answers = format->outcome.targets + format->outcome.has_label;
    for (size_t i = row->column_count - answers; !rc && i < row->column_count; i++)
        rc = check_not_a_feature(format, features, &row->columns[i], err);
    json_decref(features);
    return rc;
}

int log_format_init(struct log_format *format, const struct encoder *encoder,
                    const struct index_job *job, struct error *err) {
    const struct clicks_settings *settings = job->settings;
    *format = (struct log_format){.label_word = encoder_words(encoder)};
    TRY(value_list_init(&format->labels, settings->labels, err));
    if (settings->targets) TRY(source_expand_names(settings->targets, &format->target_names, err));
    format->outcome = (struct clicks_outcome){
        .has_label = !settings->targets || settings->label || settings->labels,
        .targets = (uint32_t)json_array_size(format->target_names),
        .has_weight = settings->weight != NULL,
    };
    format->stored_words = format->label_word + clicks_outcome_words(format->outcome);
    format->has_hash = job->files[SPLIT_VALID].count || job->files[SPLIT_TEST].count;
    size_t words = format->stored_words + (format->has_hash ? HASH_WORDS : 0);
    if (settings->holdout == HOLDOUT_TIME) {
        const char *culprit;
        TRY(time_cut_read(&format->cut, settings->from, settings->time_format, job->source,
                          &culprit, err));
        format->split_word = words;
        words++;
    }

    enum { OTHER_COLUMNS = 3 }; /* the time, the weight and the label */
    struct source_column *columns =
        array_zeroed(format->outcome.targets + OTHER_COLUMNS, sizeof *columns);
    if (!columns) return error_memory(err);
    struct row_extras extras = {.columns = columns,
                                .column_count = list_extra_columns(format, settings, columns),
                                .words = words - format->label_word};
    int rc = row_format_init(&format->row, encoder, extras, err);
    free(columns);
    TRY(rc);
    format->field_columns = format->row.column_count - extras.column_count;
    return check_for_leaks(format, err);
}

void log_format_free(struct log_format *format) {
    row_format_free(&format->row);
    value_list_free(&format->labels);
    json_decref(format->target_names);
}

/* A block's rows while they are encoded. Row i starts at first[i * stride]. */
struct encoded_rows {
    uint32_t *first;
    size_t stride;
    size_t rows;
};

static void put_codes(struct encoded_rows out, size_t word, const uint32_t *codes) {
    for (size_t i = 0; i < out.rows; i++) out.first[i * out.stride + word] = codes[i];
}

/* Every NaN and every zero gets the same bits, since they enter the fingerprint. */
static void put_targets(struct encoded_rows out, size_t word, const double *values) {
    for (size_t i = 0; i < out.rows; i++) {
        float value = (float)values[i] + 0;
        uint32_t *bits = &out.first[i * out.stride + word];
        memcpy(bits, &value, sizeof value);
        if (isnan(value)) *bits = MISSING_TARGET;
    }
}

static void put_splits(struct encoded_rows out, const struct log_format *format,
                       const struct timestamp *times) {
    for (size_t i = 0; i < out.rows; i++)
        out.first[i * out.stride + format->split_word] = time_cut_split(&format->cut, times[i]);
}

int log_format_encode(const struct log_format *format, const struct source_block *block,
                      bool as_drafts, struct row_buffer *buffer, struct error *err) {
    TRY(rows_encode(&format->row, block, as_drafts, buffer, err));
    if (block->column_count == format->field_columns) return 0;

    uint32_t *words = buffer->words.data;
    size_t stride = as_drafts ? format->row.draft_words : format->row.row_words;
    struct encoded_rows out = {.first = words, .stride = stride, .rows = block->rows};
    size_t column = format->field_columns;
    if (format->split_word) put_splits(out, format, block_values(block, column++));
    if (format->outcome.has_weight)
        put_codes(out, format->stored_words - 1, block_values(block, column++));
    for (size_t t = 0; t < format->outcome.targets; t++)
        put_targets(out, format->label_word + 1 + t, block_values(block, column++));
    if (format->outcome.has_label)
        put_codes(out, format->label_word, block_values(block, column++));
    assert(column == block->column_count);
    if (!format->has_hash) return 0;

    const struct cell_range all_cells = {.block = block, .column_count = block->column_count};
    for (size_t i = 0; i < block->rows; i++) {
        uint64_t hash;
        TRY(rows_hash_cells(&format->row, &all_cells, i, &buffer->scratch, &hash, err));
        memcpy(words + i * stride + format->stored_words, &hash, sizeof hash);
    }
    return 0;
}

struct digest log_format_digest(const struct log_format *format) {
    struct digest digest = drafts_digest(format->row.encoder);
    digest_chain(&digest, &format->has_hash, sizeof format->has_hash);
    digest_chain(&digest, format->cut.cuts, sizeof format->cut.cuts);
    return digest;
}

int log_format_check_drafts(const struct log_format *format, const uint32_t *drafts, size_t count,
                            struct error *err) {
    bool is_sound = true;
    for (size_t i = 0; i < count; i++) {
        const uint32_t *draft = drafts + i * format->row.draft_words;
        uint32_t label = draft[format->label_word];
        is_sound &= (label == 0) | (label == FLOAT_ONE_BITS);
        uint32_t split = format->split_word ? draft[format->split_word] : SPLIT_TRAIN;
        is_sound &= split == SPLIT_TRAIN || (split < SPLIT_COUNT && format->cut.cuts[split]);
    }
    return is_sound ? 0 : packed_nonsense(err);
}
