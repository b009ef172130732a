#include "kinds/encoder/fitting.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "kinds/common/numbering.h"

enum { READ_BYTES = 1 << 20 }; /* of drafts at a time */

/* The categorical fields come first and read one column each. So dictionary f belongs to field f,
 * to column f of a block and to word f of a draft. */
struct dictionary_fit {
    struct numbering numbering; /* gives the provisional numbers */
    /* For each provisional number: first its count in the rows that are fitted on, and then, to
     * save a second array, its id. */
    uint64_t *count_or_id;
    struct array seen; /* uint32_t: the numbers in those rows, in order of first appearance */
};

int fitting_init(struct fitting *fitting, struct encoder *encoder, const struct row_format *format,
                 const struct encoder_settings *settings, struct fit_range range,
                 const struct index_job *job, struct error *err) {
    assert(format->encoder == encoder);
    uint64_t fit_rows = settings->fit_rows ? (uint64_t)settings->fit_rows : INT64_MAX;
    range.max_rows = MIN(range.max_rows, fit_rows);
    size_t categorical = encoder_count(encoder, FIELD_CATEGORICAL);
    *fitting = (struct fitting){
        .encoder = encoder,
        .format = format,
        .report = job->report,
        .range = range,
        .min_count = (uint64_t)settings->min_count,
        .first_bucketized = categorical + encoder_count(encoder, FIELD_HOUR),
        .bucketized_count = encoder_count(encoder, FIELD_BUCKETIZED),
        .drafts.folder = job->scratch_folder,
    };
    fitting->dictionaries = array_zeroed(categorical, sizeof *fitting->dictionaries);
    if (!fitting->dictionaries) return error_memory(err);
    fitting->dictionary_count = categorical;
    return 0;
}

void fitting_free(struct fitting *fitting) {
    for (size_t f = 0; f < fitting->dictionary_count; f++) {
        struct dictionary_fit *fit = &fitting->dictionaries[f];
        numbering_free(&fit->numbering);
        free(fit->count_or_id);
        array_free(&fit->seen);
    }
    free(fitting->dictionaries);
    array_free(&fitting->buffer);
    spool_free(&fitting->drafts);
}

static size_t draft_bytes(const struct fitting *fitting) {
    return fitting->format->draft_words * sizeof(uint32_t);
}

static struct field *bucketized_field(const struct fitting *fitting, size_t index) {
    return &fitting->encoder->fields[fitting->first_bucketized + index];
}

static double bucketized_value(const struct row_format *format, const uint32_t *draft,
                               size_t index) {
    double value;
    memcpy(&value, draft + draft_value_word(format, index), sizeof value);
    return value;
}

int fitting_prepare(struct fitting *fitting, size_t worker, const struct source_block *block,
                    struct error *err) {
    for (size_t f = 0; f < fitting->dictionary_count; f++) {
        struct numbering *numbering = &fitting->dictionaries[f].numbering;
        TRY(numbering_prepare(numbering, worker, block_values(block, f), block->rows, err));
    }
    return 0;
}

int fitting_commit(struct fitting *fitting, size_t worker, struct array *drafts,
                   struct error *err) {
    uint32_t *words = drafts->data;
    size_t stride = fitting->format->draft_words;
    size_t count = drafts->size / draft_bytes(fitting);
    for (size_t f = 0; f < fitting->dictionary_count; f++) {
        fitting->buffer.size = 0;
        TRY(numbering_commit(&fitting->dictionaries[f].numbering, worker, &fitting->buffer, err));
        const uint32_t *numbers = fitting->buffer.data;
        for (size_t i = 0; i < count; i++) words[i * stride + f] = numbers[i];
    }
    fitting->draft_count += count;
    return spool_push(&fitting->drafts, drafts->data, drafts->size, err);
}

bool fitting_has_enough(const struct fitting *fitting) {
    const struct fit_range *range = &fitting->range;
    return fitting->draft_count >= range->skip_first + range->max_rows + range->skip_last;
}

static int count_values(struct fitting *fitting, const uint32_t *drafts, size_t count,
                        struct error *err) {
    size_t stride = fitting->format->draft_words;
    for (size_t f = 0; f < fitting->dictionary_count; f++) {
        struct dictionary_fit *fit = &fitting->dictionaries[f];
        for (size_t i = 0; i < count; i++) {
            uint32_t number = drafts[i * stride + f];
            if (!fit->count_or_id[number])
                TRY(array_append(&fit->seen, &number, sizeof number, err));
            fit->count_or_id[number]++;
        }
    }
    return 0;
}

/* fmin and fmax ignore NaN, which stands both for a missing value and for a bound not yet known. */
static void widen_bounds(struct fitting *fitting, const uint32_t *drafts, size_t count) {
    const struct row_format *format = fitting->format;
    for (size_t b = 0; b < fitting->bucketized_count; b++) {
        struct field *field = bucketized_field(fitting, b);
        for (size_t i = 0; i < count; i++) {
            const uint32_t *draft = drafts + i * format->draft_words;
            double value = bucketized_value(format, draft, b) + 0; /* the sum turns -0 into 0 */
            field->low = fmin(field->low, value);
            field->high = fmax(field->high, value);
        }
    }
}

static int scan_range(struct fitting *fitting, struct error *err) {
    const struct fit_range *range = &fitting->range;
    assert(fitting->draft_count > range->skip_first + range->skip_last);
    size_t row_bytes = draft_bytes(fitting);
    uint64_t row = range->skip_first;
    uint64_t end = MIN(row + range->max_rows, fitting->draft_count - range->skip_last);
    while (row < end) {
        size_t count = MIN(end - row, READ_BYTES / row_bytes);
        TRY(spool_peek(&fitting->drafts, row * row_bytes, count * row_bytes, &fitting->buffer,
                       err));
        TRY(count_values(fitting, fitting->buffer.data, count, err));
        widen_bounds(fitting, fitting->buffer.data, count);
        row += count;
    }
    return 0;
}

static void settle_empty_bounds(const struct fitting *fitting, struct field *field) {
    if (!isnan(field->low)) return;
    field->low = 0;
    field->high = 0;
    report_note(fitting->report, LOG_WARNING,
                "'%s' has no number in the rows that are fitted on, so any later one is in "
                "bucket 0; raise fit_rows",
                field_name(field));
}

/* Replaces the counts by ids. A value that was not counted keeps its 0, which is the unknown id. */
static int make_dictionary(struct field *field, struct dictionary_fit *fit, uint64_t min_count,
                           struct error *err) {
    const uint32_t *seen = fit->seen.data;
    for (size_t i = 0; i < fit->seen.size / sizeof *seen; i++) {
        uint32_t number = seen[i];
        if (fit->count_or_id[number] < min_count) {
            fit->count_or_id[number] = FIELD_UNKNOWN_ID;
            continue;
        }
        struct span value = strtab_get(&fit->numbering.ids, number);
        uint32_t entry;
        TRY(strtab_intern_one(&field->dictionary, value, &entry, err));
        fit->count_or_id[number] = entry + 1;
    }
    field->size = (uint32_t)field->dictionary.count + 1;
    /* The rest of the numbering stays, because other threads may still be preparing blocks. */
    strtab_free(&fit->numbering.ids);
    array_free(&fit->seen);
    return 0;
}

int fitting_finish(struct fitting *fitting, struct error *err) {
    for (size_t f = 0; f < fitting->dictionary_count; f++) {
        struct dictionary_fit *fit = &fitting->dictionaries[f];
        assert(!fit->count_or_id);
        fit->count_or_id = array_zeroed(fit->numbering.ids.count, sizeof *fit->count_or_id);
        if (!fit->count_or_id) return error_memory(err);
    }
    for (size_t b = 0; b < fitting->bucketized_count; b++) {
        bucketized_field(fitting, b)->low = NAN;
        bucketized_field(fitting, b)->high = NAN;
    }

    TRY(scan_range(fitting, err));

    for (size_t b = 0; b < fitting->bucketized_count; b++)
        settle_empty_bounds(fitting, bucketized_field(fitting, b));
    for (size_t f = 0; f < fitting->dictionary_count; f++) {
        struct field *field = &fitting->encoder->fields[f];
        TRY(make_dictionary(field, &fitting->dictionaries[f], fitting->min_count, err));
    }
    return encoder_check_sizes(fitting->encoder, err);
}

/* Works in place, which is safe because a row is no longer than a draft. */
static void drafts_to_rows(const struct fitting *fitting, uint32_t *words, size_t count) {
    const struct row_format *format = fitting->format;
    for (size_t i = 0; i < count; i++) {
        uint32_t *draft = words + i * format->draft_words;
        for (size_t f = 0; f < fitting->dictionary_count; f++)
            draft[f] = (uint32_t)fitting->dictionaries[f].count_or_id[draft[f]];
        for (size_t b = 0; b < fitting->bucketized_count; b++) {
            double value = bucketized_value(format, draft, b);
            draft[fitting->first_bucketized + b] =
                field_bucket(bucketized_field(fitting, b), value);
        }
        memmove(words + i * format->row_words, draft, format->row_words * sizeof *words);
    }
}

int fitting_pop_rows(struct fitting *fitting, const uint32_t **rows, size_t *count,
                     struct error *err) {
    *rows = NULL;
    *count = MIN(spool_size(&fitting->drafts), READ_BYTES) / draft_bytes(fitting);
    if (!*count) return 0;
    TRY(spool_pop(&fitting->drafts, *count * draft_bytes(fitting), &fitting->buffer, err));
    drafts_to_rows(fitting, fitting->buffer.data, *count);
    *rows = fitting->buffer.data;
    return 0;
}
