#include "kinds/clicks/log_format.h"

#include <string.h>

#include "source/rows/names.h"

enum { HASH_WORDS = sizeof(uint64_t) / sizeof(uint32_t) };

static const char *const usual_label_names[] = {"click", "label", NULL};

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

/* Whether a file's column of this name would be taken for the label. */
static bool is_label(const struct source_column *label, const char *name) {
    json_t *names = json_pack("[s]", name);
    size_t position;
    size_t found = 0;
    struct error ignored = {0};
    names_match(names, label, 1, &position, &found, &ignored);
    json_decref(names);
    return found > 0;
}

int log_format_init(struct log_format *format, const struct encoder *encoder,
                    const struct clicks_settings *settings, bool has_hash, struct error *err) {
    size_t label_word = encoder_words(encoder);
    *format = (struct log_format){
        .label_word = label_word, .stored_words = label_word + 1, .has_hash = has_hash};
    TRY(value_list_init(&format->labels, settings->labels, err));
    const struct source_column label_column = {
        .key = "label",
        .name = settings->label,
        .labels = settings->labels ? &format->labels : NULL,
        .usual_names = usual_label_names,
        .type = COLUMN_CODE,
        .encode = parse_label,
    };
    struct row_extras extras = {.columns = &label_column, .column_count = 1, .words = 1};
    if (has_hash) extras.words += HASH_WORDS;
    TRY(row_format_init(&format->row, encoder, extras, err));

    for (size_t i = 0; i < format->row.column_count - 1; i++) {
        const struct source_column *feature = &format->row.columns[i];
        if (is_label(&label_column, feature->name))
            return error_set(err, -EINVAL,
                             "'%s' is both the label and a feature; take it out of %s, or name "
                             "another column in 'label'",
                             feature->name, feature->key);
    }
    return 0;
}

void log_format_free(struct log_format *format) {
    row_format_free(&format->row);
    value_list_free(&format->labels);
}

int log_format_encode(const struct log_format *format, const struct source_block *block,
                      bool as_drafts, struct row_buffer *buffer, struct error *err) {
    TRY(rows_encode(&format->row, block, as_drafts, buffer, err));
    bool labelled = block->column_count == format->row.column_count;
    if (!labelled) return 0;

    uint32_t *words = buffer->words.data;
    size_t stride = as_drafts ? format->row.draft_words : format->row.row_words;
    const uint32_t *labels = block_values(block, block->column_count - 1);
    for (size_t i = 0; i < block->rows; i++) words[i * stride + format->label_word] = labels[i];
    if (!format->has_hash) return 0;

    const struct cell_range all_cells = {.block = block, .column_count = block->column_count};
    for (size_t i = 0; i < block->rows; i++) {
        uint64_t hash;
        TRY(rows_hash_cells(&format->row, &all_cells, i, &buffer->scratch, &hash, err));
        memcpy(words + i * stride + format->stored_words, &hash, sizeof hash);
    }
    return 0;
}
