#include "kinds/encoder/fitting.h"

#include <stdlib.h>

enum { READ_SIZE = 1 << 20 };

int fitting_init(struct fitting *fitting, struct encoder *encoder, struct splits *splits,
                 struct error *err) {
    const struct clicks_settings *settings = splits->job->settings;
    uint64_t asked = settings->fit_rows ? (uint64_t)settings->fit_rows : INT64_MAX;
    size_t count = splits->dictionaries;
    *fitting = (struct fitting){encoder,
                                splits,
                                MIN(asked, splits->cuts[SPLIT_TRAIN]),
                                .drafts.folder = splits->job->scratch_folder,
                                .numberings = array_zeroed(count, sizeof *fitting->numberings),
                                .ids = array_zeroed(count, sizeof *fitting->ids),
                                .orders = array_zeroed(count, sizeof *fitting->orders)};
    return fitting->numberings && fitting->ids && fitting->orders ? 0 : error_memory(err);
}

void fitting_free(struct fitting *fitting) {
    for (size_t f = 0; fitting->splits && f < fitting->splits->dictionaries; f++) {
        if (fitting->numberings) numbering_free(&fitting->numberings[f]);
        if (fitting->ids) free(fitting->ids[f]);
        if (fitting->orders) array_free(&fitting->orders[f]);
    }
    free(fitting->numberings);
    free(fitting->ids);
    free(fitting->orders);
    array_free(&fitting->buffer);
    spool_free(&fitting->drafts);
}

/* The categorical fields are the first, and each reads one column. */
int fitting_prepare(struct fitting *fitting, size_t worker, const struct source_block *block,
                    struct error *err) {
    for (size_t f = 0; f < fitting->splits->dictionaries; f++)
        TRY(numbering_prepare(&fitting->numberings[f], worker, block_values(block, f), block->rows,
                              err));
    return 0;
}

int fitting_commit(struct fitting *fitting, size_t worker, const struct array *drafts,
                   struct error *err) {
    size_t stride = fitting->splits->format->drafted,
           count = drafts->size / sizeof(uint32_t) / stride;
    for (size_t f = 0; f < fitting->splits->dictionaries; f++) {
        fitting->buffer.size = 0;
        TRY(numbering_commit(&fitting->numberings[f], worker, &fitting->buffer, err));
        for (size_t i = 0; i < count; i++)
            ((uint32_t *)drafts->data)[i * stride + f] = ((uint32_t *)fitting->buffer.data)[i];
    }
    fitting->rows += count;
    return spool_push(&fitting->drafts, drafts->data, drafts->size, err);
}

/* The bucketized fields come after the categorical ones and the hour. */
static struct field *first_bucketized(const struct fitting *fitting) {
    return fitting->encoder->fields + fitting->splits->dictionaries +
           encoder_count(fitting->encoder, FIELD_HOUR);
}

static double number_in(const struct row_format *format, const uint32_t *draft, size_t index) {
    double number;
    memcpy(&number, draft + row_number_at(format, index), sizeof number);
    return number;
}

static int observe(struct fitting *fitting, const uint32_t *drafts, size_t count,
                   struct error *err) {
    const struct row_format *format = fitting->splits->format;
    for (size_t f = 0; f < fitting->splits->dictionaries; f++) {
        for (size_t i = 0; i < count; i++) {
            uint32_t number = drafts[i * format->drafted + f];
            if (!fitting->ids[f][number]++)
                TRY(array_append(&fitting->orders[f], &number, sizeof number, err));
        }
    }
    struct field *field = first_bucketized(fitting);
    for (size_t b = 0; row_number_at(format, b) < format->drafted; b++, field++) {
        for (size_t i = 0; i < count; i++) {
            double number = number_in(format, drafts + i * format->drafted, b) + 0; /* no -0 */
            field->bounds[0] = fmin(field->bounds[0], number);
            field->bounds[1] = fmax(field->bounds[1], number);
        }
    }
    return 0;
}

static int observe_training_rows(struct fitting *fitting, struct error *err) {
    const struct splits *splits = fitting->splits;
    size_t row_size = splits->format->drafted * sizeof(uint32_t);
    uint64_t end = MIN(splits->head + fitting->most, fitting->rows - splits->tail);
    for (uint64_t row = splits->head, count; row < end; row += count) {
        count = MIN(end - row, READ_SIZE / row_size);
        TRY(spool_peek(&fitting->drafts, row * row_size, count * row_size, &fitting->buffer, err));
        TRY(observe(fitting, fitting->buffer.data, count, err));
    }
    return 0;
}

static int make_dictionary(struct fitting *fitting, size_t f, struct error *err) {
    const struct clicks_settings *settings = fitting->splits->job->settings;
    struct field *field = &fitting->encoder->fields[f];
    const uint32_t *order = fitting->orders[f].data;
    for (size_t i = 0; i < fitting->orders[f].size / sizeof *order; i++) {
        uint32_t number = STRTAB_ABSENT;
        if (fitting->ids[f][order[i]] >= (uint64_t)settings->min_count)
            TRY(strtab_intern_one(&field->values, strtab_get(&fitting->numberings[f].ids, order[i]),
                                  &number, err));
        fitting->ids[f][order[i]] = (uint32_t)(number + 1);
    }
    field->size = (uint32_t)field->values.count + 1;
    strtab_free(&fitting->numberings[f].ids);
    array_free(&fitting->orders[f]);
    return 0;
}

static int fit(struct fitting *fitting, struct error *err) {
    size_t buckets = encoder_count(fitting->encoder, FIELD_BUCKETIZED);
    struct field *bucketized = first_bucketized(fitting);
    for (size_t f = 0; f < fitting->splits->dictionaries; f++)
        if (!(fitting->ids[f] = array_zeroed(fitting->numberings[f].ids.count, sizeof(uint64_t))))
            return error_memory(err);
    for (size_t b = 0; b < buckets; b++) bucketized[b].bounds[0] = bucketized[b].bounds[1] = NAN;
    TRY(observe_training_rows(fitting, err));
    for (struct field *field = bucketized; field < bucketized + buckets; field++) {
        if (!isnan(field->bounds[0])) continue;
        field->bounds[0] = field->bounds[1] = 0;
        report_note(fitting->splits->job->report, LOG_WARNING,
                    "'%s' has no number in the rows that are fitted on, so any later one is in "
                    "bucket 0; raise fit_rows",
                    field_name(field));
    }
    for (size_t f = 0; f < fitting->splits->dictionaries; f++)
        TRY(make_dictionary(fitting, f, err));
    return encoder_check_sizes(fitting->encoder, err);
}

/* Turns drafts into rows, in place. */
static void complete(const struct fitting *fitting, uint32_t *words, size_t count) {
    const struct row_format *format = fitting->splits->format;
    const struct field *bucketized = first_bucketized(fitting);
    size_t first = (size_t)(bucketized - fitting->encoder->fields);
    for (size_t i = 0; i < count; i++) {
        uint32_t *draft = words + i * format->drafted;
        for (size_t f = 0; f < fitting->splits->dictionaries; f++)
            draft[f] = (uint32_t)fitting->ids[f][draft[f]];
        for (size_t b = 0; row_number_at(format, b) < format->drafted; b++)
            draft[first + b] = field_bucket(&bucketized[b], number_in(format, draft, b));
        memmove(words + i * format->carried, draft, format->carried * sizeof *words);
    }
}

int fitting_finish(struct fitting *fitting, struct error *err) {
    size_t row_size = fitting->splits->format->drafted * sizeof(uint32_t);
    TRY(fit(fitting, err));
    for (size_t count; (count = MIN(spool_size(&fitting->drafts), READ_SIZE) / row_size);) {
        TRY(spool_pop(&fitting->drafts, count * row_size, &fitting->buffer, err));
        complete(fitting, fitting->buffer.data, count);
        TRY(splits_add(fitting->splits, SPLIT_TRAIN, fitting->buffer.data, count, err));
    }
    return 0;
}
