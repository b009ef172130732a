#include "kinds/encoder/drafts.h"

#include <assert.h>
#include <stdlib.h>

#include "source/rows/packed.h"

void drafts_free(struct drafts *drafts) {
    for (size_t f = 0; f < drafts->field_count; f++) {
        array_free(&drafts->fields[f].values);
        strtab_free(&drafts->fields[f].table);
    }
    free(drafts->fields);
    array_free(&drafts->texts);
    row_buffer_free(&drafts->buffer);
}

static int start_block(struct drafts *drafts, const struct encoder *encoder, size_t count,
                       struct error *err) {
    drafts->count = count;
    if (drafts->fields) return 0;
    drafts->fields = array_zeroed(encoder->count, sizeof *drafts->fields);
    if (!drafts->fields) return error_memory(err);
    drafts->field_count = encoder->count;
    return 0;
}

/* Lists the values that a list field keeps, row by row. */
static int gather_lists(const struct field *field, const struct source_block *block, size_t column,
                        struct array *texts, struct error *err) {
    const struct span *values = block_values(block, column);
    texts->size = 0;
    for (size_t row = 0; row < block->rows; row++) {
        struct value_range kept = list_kept_values(field, block, column, row);
        TRY(array_append(texts, values + kept.first, (kept.end - kept.first) * sizeof *values,
                         err));
    }
    return 0;
}

static int list_values(struct draft_field *field, struct error *err) {
    field->values.size = field->table.count * sizeof(struct span);
    TRY(array_reserve(&field->values, field->values.size, err));
    struct span *values = field->values.data;
    for (size_t i = 0; i < field->table.count; i++) values[i] = strtab_get(&field->table, i);
    return 0;
}

static int number_field(struct drafts *drafts, const struct row_format *format, size_t f,
                        const struct source_block *block, size_t column, struct error *err) {
    const struct field *field = &format->encoder->fields[f];
    const struct span *texts = block_values(block, column);
    size_t text_count = block->rows;
    if (field->type == FIELD_LIST) {
        TRY(gather_lists(field, block, column, &drafts->texts, err));
        texts = drafts->texts.data;
        text_count = drafts->texts.size / sizeof *texts;
    }
    TRY(array_reserve(&drafts->buffer.scratch, text_count * sizeof(uint32_t), err));
    uint32_t *numbers = drafts->buffer.scratch.data;
    struct strtab *table = &drafts->fields[f].table;
    strtab_clear(table);
    TRY(strtab_intern(table, texts, text_count, numbers, err));

    uint32_t *draft = drafts->buffer.words.data;
    for (size_t row = 0; row < block->rows; row++, draft += format->draft_words) {
        size_t count = row_id_count(format->encoder, draft, f);
        for (size_t k = 0; k < count; k++) draft[field->first_word + k] = *numbers++;
    }
    return list_values(&drafts->fields[f], err);
}

int drafts_number_values(struct drafts *drafts, const struct row_format *format,
                         const struct source_block *block, struct error *err) {
    const struct encoder *encoder = format->encoder;
    TRY(start_block(drafts, encoder, block->rows, err));
    size_t column = 0;
    for (size_t f = 0; f < encoder->count; f++) {
        if (encoder->fields[f].dictionary_owner)
            TRY(number_field(drafts, format, f, block, column, err));
        column += json_array_size(encoder->fields[f].columns);
    }
    return 0;
}

void drafts_renumber(struct drafts *drafts, const struct row_format *format, size_t f,
                     const uint32_t *numbers) {
    const struct field *field = &format->encoder->fields[f];
    const size_t stride = format->draft_words;
    uint32_t *words = drafts->buffer.words.data;
    uint32_t *ids = words + field->first_word;
    const size_t end = drafts->count * stride;
    if (field->type != FIELD_LIST) {
        for (size_t at = 0; at < end; at += stride) ids[at] = numbers[ids[at]];
        return;
    }
    for (size_t at = 0; at < end; at += stride)
        for (size_t k = 0; k < words[at + f]; k++) ids[at + k] = numbers[ids[at + k]];
}

void drafts_put_buckets(const struct row_format *format, uint32_t *words, size_t count) {
    const struct encoder *encoder = format->encoder;
    size_t bucketized_count = encoder_count(encoder, FIELD_BUCKETIZED);
    if (!bucketized_count) return;
    size_t first = encoder_count(encoder, FIELD_CATEGORICAL) + encoder_count(encoder, FIELD_HOUR);
    for (size_t i = 0; i < count; i++) {
        uint32_t *draft = words + i * format->draft_words;
        for (size_t b = 0; b < bucketized_count; b++)
            draft[first + b] =
                field_bucket(&encoder->fields[first + b], draft_bucketized_value(format, draft, b));
        memmove(words + i * format->row_words, draft, format->row_words * sizeof *words);
    }
}

int drafts_to_rows(struct drafts *drafts, const struct row_format *format, struct error *err) {
    _Static_assert((uint32_t)(STRTAB_ABSENT + 1) == FIELD_UNKNOWN_ID, "absent wraps to unknown");
    for (size_t f = 0; f < format->encoder->count; f++) {
        const struct field *owner = format->encoder->fields[f].dictionary_owner;
        if (!owner) continue;
        size_t count = drafts_value_count(drafts, f);
        TRY(array_reserve(&drafts->buffer.scratch, count * sizeof(uint32_t), err));
        uint32_t *ids = drafts->buffer.scratch.data;
        strtab_find(&owner->dictionary, drafts->fields[f].values.data, count, ids);
        for (size_t i = 0; i < count; i++) ids[i]++;
        drafts_renumber(drafts, format, f, ids);
    }
    drafts_put_buckets(format, drafts->buffer.words.data, drafts->count);
    drafts->buffer.words.size = drafts->count * format->row_words * sizeof(uint32_t);
    return 0;
}

/* Parts */

int drafts_save(const struct drafts *drafts, const struct row_format *format, struct array *bytes,
                struct error *err) {
    TRY(packed_put(bytes, drafts->buffer.words.data, drafts->buffer.words.size, err));
    for (size_t f = 0; f < format->encoder->count; f++)
        if (format->encoder->fields[f].dictionary_owner)
            TRY(packed_put_texts(bytes, drafts->fields[f].values.data,
                                 drafts_value_count(drafts, f), err));
    return 0;
}

/* Sets highest[w] to the greatest value that any draft has in word w. */
static void find_highest_words(const uint32_t *restrict words, size_t count, size_t stride,
                               uint32_t *restrict highest) {
    memset(highest, 0, stride * sizeof *highest);
    for (size_t i = 0; i < count; i++)
        for (size_t w = 0; w < stride; w++) highest[w] = MAX(highest[w], words[i * stride + w]);
}

static bool lists_are_sound(const struct drafts *drafts, const struct row_format *format, size_t f,
                            size_t id_limit) {
    const struct field *field = &format->encoder->fields[f];
    const uint32_t *draft = drafts->buffer.words.data;
    bool is_sound = true;
    for (size_t i = 0; i < drafts->count; i++, draft += format->draft_words) {
        const uint32_t *ids = draft + field->first_word;
        is_sound &= draft[f] <= field->max_length;
        for (size_t k = 0; k < field->max_length; k++)
            is_sound &= ids[k] < (k < draft[f] ? id_limit : 1);
    }
    return is_sound;
}

static bool field_is_sound(const struct drafts *drafts, const struct row_format *format, size_t f,
                           const uint32_t *highest) {
    const struct field *field = &format->encoder->fields[f];
    if (field->type == FIELD_DENSE || field->type == FIELD_BUCKETIZED) return true;
    size_t id_limit = field->dictionary_owner ? drafts_value_count(drafts, f) : field->size;
    if (field->type == FIELD_LIST) return lists_are_sound(drafts, format, f, id_limit);
    return highest[f] < id_limit;
}

static bool has_infinite_value(const struct drafts *drafts, const struct row_format *format) {
    size_t bucketized_count = encoder_count(format->encoder, FIELD_BUCKETIZED);
    const uint32_t *draft = drafts->buffer.words.data;
    bool is_found = false;
    for (size_t i = 0; i < drafts->count; i++, draft += format->draft_words)
        for (size_t b = 0; b < bucketized_count; b++)
            is_found |= isinf(draft_bucketized_value(format, draft, b)) != 0;
    return is_found;
}

int drafts_load(struct drafts *drafts, const struct row_format *format, size_t count,
                struct span *bytes, struct error *err) {
    const struct encoder *encoder = format->encoder;
    size_t draft_bytes = format->draft_words * sizeof(uint32_t);
    TRY(start_block(drafts, encoder, count, err));
    TRY(packed_take_copy(bytes, draft_bytes, &drafts->buffer.words, err));
    if (drafts->buffer.words.size / draft_bytes != count) return packed_nonsense(err);

    TRY(array_reserve(&drafts->buffer.scratch, draft_bytes, err));
    uint32_t *highest = drafts->buffer.scratch.data;
    find_highest_words(drafts->buffer.words.data, count, format->draft_words, highest);
    for (size_t f = 0; f < encoder->count; f++) {
        if (encoder->fields[f].dictionary_owner)
            TRY(packed_take_texts(bytes, &drafts->fields[f].values, err));
        if (!field_is_sound(drafts, format, f, highest)) return packed_nonsense(err);
    }
    return has_infinite_value(drafts, format) ? packed_nonsense(err) : 0;
}

static void chain_text(struct digest *digest, const json_t *text) {
    digest_chain(digest, text ? json_string_value(text) : "", json_string_length(text));
}

struct digest drafts_digest(const struct encoder *encoder) {
    struct digest digest = {0};
    const uint32_t transform = encoder->transform;
    digest_chain(&digest, &transform, sizeof transform);
    for (size_t f = 0; f < encoder->count; f++) {
        const struct field *field = &encoder->fields[f];
        bool has_dictionary = field->dictionary_owner != NULL;
        const uint32_t shape[] = {field->type, has_dictionary, has_dictionary ? 0 : field->size,
                                  field->max_length};
        digest_chain(&digest, shape, sizeof shape);
        chain_text(&digest, field->separator);
        for (size_t i = 0; i < json_array_size(field->columns); i++)
            chain_text(&digest, json_array_get(field->columns, i));
    }
    return digest;
}
