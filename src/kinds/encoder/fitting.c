#include "kinds/encoder/fitting.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "kinds/common/numbering.h"

enum { READ_BYTES = 1 << 20 }; /* of drafts at a time */

struct dictionary_fit {
    struct field *owner;
    struct array users; /* size_t: the index of the owner, and of each list that shares it */
    struct numbering numbering; /* gives the provisional numbers */
    /* For each provisional number: first its count in the rows that are fitted on, and then, to
     * save a second array, its id. */
    uint64_t *count_or_id;
    struct array seen; /* uint32_t: the numbers in those rows, in order of first appearance */
};

static size_t user_count(const struct dictionary_fit *fit) {
    return fit->users.size / sizeof(size_t);
}

static size_t user_at(const struct dictionary_fit *fit, size_t index) {
    return ((const size_t *)fit->users.data)[index];
}

static int list_dictionaries(struct fitting *fitting, struct error *err) {
    struct encoder *encoder = fitting->encoder;
    size_t owners = 0;
    for (size_t f = 0; f < encoder->count; f++)
        owners += field_owns_dictionary(&encoder->fields[f]);
    fitting->dictionaries = array_zeroed(owners, sizeof *fitting->dictionaries);
    if (!fitting->dictionaries) return error_memory(err);

    for (size_t f = 0; f < encoder->count; f++) {
        struct field *field = &encoder->fields[f];
        if (field_owns_dictionary(field))
            fitting->dictionaries[fitting->dictionary_count++].owner = field;
        for (size_t d = 0; d < fitting->dictionary_count; d++) {
            struct dictionary_fit *fit = &fitting->dictionaries[d];
            if (fit->owner == field->dictionary_owner)
                TRY(array_append(&fit->users, &f, sizeof f, err));
        }
    }
    return 0;
}

int fitting_init(struct fitting *fitting, struct encoder *encoder, const struct row_format *format,
                 const struct encoder_settings *settings, struct fit_range range,
                 const struct index_job *job, struct error *err) {
    assert(format->encoder == encoder);
    uint64_t fit_rows = settings->fit_rows ? (uint64_t)settings->fit_rows : INT64_MAX;
    bool samples = settings->fit == FIT_SAMPLE;
    range.max_rows = MIN(range.max_rows, samples ? INT64_MAX : fit_rows);
    size_t categorical = encoder_count(encoder, FIELD_CATEGORICAL);
    *fitting = (struct fitting){
        .encoder = encoder,
        .format = format,
        .report = job->report,
        .range = range,
        .fit_rows = fit_rows,
        .samples = samples,
        .grows = settings->encoder_path != NULL,
        .min_count = (uint64_t)settings->min_count,
        .first_bucketized = categorical + encoder_count(encoder, FIELD_HOUR),
        .bucketized_count = encoder_count(encoder, FIELD_BUCKETIZED),
        .drafts.folder = job->scratch_folder,
    };
    return list_dictionaries(fitting, err);
}

void fitting_free(struct fitting *fitting) {
    for (size_t f = 0; f < fitting->dictionary_count; f++) {
        struct dictionary_fit *fit = &fitting->dictionaries[f];
        numbering_free(&fit->numbering);
        free(fit->count_or_id);
        array_free(&fit->seen);
        array_free(&fit->users);
    }
    free(fitting->dictionaries);
    for (size_t i = 0; i < THREAD_LIMIT; i++) array_free(&fitting->texts[i]);
    array_free(&fitting->buffer);
    spool_free(&fitting->drafts);
}

static size_t draft_bytes(const struct fitting *fitting) {
    return fitting->format->draft_words * sizeof(uint32_t);
}

static struct field *bucketized_field(const struct fitting *fitting, size_t index) {
    return &fitting->encoder->fields[fitting->first_bucketized + index];
}

/* The ids that one field has in a draft. */
struct draft_ids {
    uint32_t *ids;
    size_t count;
};

static struct draft_ids ids_in_draft(const struct fitting *fitting, uint32_t *draft, size_t f) {
    return (struct draft_ids){draft + fitting->encoder->fields[f].first_word,
                              row_id_count(fitting->encoder, draft, f)};
}

/* The numbering of a dictionary is given the values of each of its users in turn. */
int fitting_prepare(struct fitting *fitting, size_t worker, const struct drafts *drafts,
                    struct error *err) {
    struct array *texts = &fitting->texts[worker];
    for (size_t d = 0; d < fitting->dictionary_count; d++) {
        struct dictionary_fit *fit = &fitting->dictionaries[d];
        texts->size = 0;
        for (size_t u = 0; u < user_count(fit); u++) {
            const struct array *values = &drafts->fields[user_at(fit, u)].values;
            TRY(array_append(texts, values->data, values->size, err));
        }
        size_t count = texts->size / sizeof(struct span);
        TRY(numbering_prepare(&fit->numbering, worker, texts->data, count, err));
    }
    return 0;
}

static bool is_candidate(const struct fitting *fitting, const uint32_t *draft) {
    size_t word = fitting->range.held_out_word;
    return !word || !draft[word];
}

int fitting_commit(struct fitting *fitting, size_t worker, struct drafts *drafts,
                   struct error *err) {
    for (size_t d = 0; d < fitting->dictionary_count; d++) {
        struct dictionary_fit *fit = &fitting->dictionaries[d];
        fitting->buffer.size = 0;
        TRY(numbering_commit(&fit->numbering, worker, &fitting->buffer, err));
        const uint32_t *numbers = fitting->buffer.data;
        for (size_t u = 0; u < user_count(fit); u++) {
            drafts_renumber(drafts, fitting->format, user_at(fit, u), numbers);
            numbers += drafts_value_count(drafts, user_at(fit, u));
        }
    }
    const struct array *words = &drafts->buffer.words;
    const uint32_t *first = words->data;
    for (size_t i = 0; i < drafts->count; i++)
        fitting->candidates += is_candidate(fitting, first + i * fitting->format->draft_words);
    return spool_push(&fitting->drafts, words->data, words->size, err);
}

bool fitting_has_enough(const struct fitting *fitting) {
    const struct fit_range *range = &fitting->range;
    return fitting->candidates >= range->skip_first + range->max_rows + range->skip_last;
}

static int count_numbers(struct dictionary_fit *fit, struct draft_ids numbers, struct error *err) {
    for (size_t k = 0; k < numbers.count; k++) {
        uint32_t number = numbers.ids[k];
        if (!fit->count_or_id[number]) TRY(array_append(&fit->seen, &number, sizeof number, err));
        fit->count_or_id[number]++;
    }
    return 0;
}

static int count_values(struct fitting *fitting, uint32_t *drafts, size_t count,
                        struct error *err) {
    size_t stride = fitting->format->draft_words;
    for (size_t d = 0; d < fitting->dictionary_count; d++) {
        struct dictionary_fit *fit = &fitting->dictionaries[d];
        for (size_t i = 0; i < count; i++) {
            uint32_t *draft = drafts + i * stride;
            for (size_t u = 0; u < user_count(fit); u++)
                TRY(count_numbers(fit, ids_in_draft(fitting, draft, user_at(fit, u)), err));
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
            double value =
                draft_bucketized_value(format, draft, b) + 0; /* the sum turns -0 into 0 */
            field->low = fmin(field->low, value);
            field->high = fmax(field->high, value);
        }
    }
}

/* A pass over the drafts, which chooses those to fit on. */
struct scan {
    uint64_t in_range;   /* the candidates that may be chosen */
    uint64_t wanted;     /* of those */
    uint64_t chosen;     /* so far */
    uint64_t candidates; /* passed so far */
    uint64_t next;       /* the number of the next candidate to choose */
};

/* The number of the next candidate to choose. A sample cuts the range into equal runs, and takes
 * one row of each. A hash says which, since a fixed step could fall in with a pattern in the rows.
 */
static uint64_t next_choice(const struct fitting *fitting, const struct scan *scan) {
    uint64_t run = scan->chosen;
    if (!fitting->samples || run == scan->wanted) return fitting->range.skip_first + run;
    uint64_t start = (uint64_t)((__uint128_t)run * scan->in_range / scan->wanted);
    uint64_t end = (uint64_t)((__uint128_t)(run + 1) * scan->in_range / scan->wanted);
    assert(start < end);
    return fitting->range.skip_first + start + hash64(&run, sizeof run) % (end - start);
}

/* Moves the chosen ones among some drafts to the front, and returns their number. */
static size_t choose_drafts(const struct fitting *fitting, struct scan *scan, uint32_t *drafts,
                            size_t count) {
    size_t stride = fitting->format->draft_words;
    size_t kept = 0;
    for (size_t i = 0; i < count && scan->chosen < scan->wanted; i++) {
        const uint32_t *draft = drafts + i * stride;
        if (!is_candidate(fitting, draft)) continue;
        scan->candidates++;
        if (scan->candidates <= scan->next) continue;
        memmove(drafts + kept * stride, draft, draft_bytes(fitting));
        kept++;
        scan->chosen++;
        scan->next = next_choice(fitting, scan);
    }
    return kept;
}

static int scan_range(struct fitting *fitting, struct error *err) {
    const struct fit_range *range = &fitting->range;
    uint64_t skipped = range->skip_first + range->skip_last;
    assert(fitting->candidates >= skipped);
    struct scan scan = {.in_range = MIN(fitting->candidates - skipped, range->max_rows)};
    scan.wanted = MIN(scan.in_range, fitting->fit_rows);
    scan.next = next_choice(fitting, &scan);

    size_t row_bytes = draft_bytes(fitting);
    uint64_t drafts = spool_size(&fitting->drafts) / row_bytes;
    for (uint64_t row = 0; scan.chosen < scan.wanted;) {
        size_t count = MIN(drafts - row, READ_BYTES / row_bytes);
        assert(count > 0);
        TRY(spool_peek(&fitting->drafts, row * row_bytes, count * row_bytes, &fitting->buffer,
                       err));
        size_t chosen = choose_drafts(fitting, &scan, fitting->buffer.data, count);
        TRY(count_values(fitting, fitting->buffer.data, chosen, err));
        if (!fitting->grows) widen_bounds(fitting, fitting->buffer.data, chosen);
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

/* The most values that a field's dictionary may have after the fit. */
static size_t room_of(const struct fitting *fitting, const struct field *field) {
    if (field->capacity) return field->capacity - 1;
    return fitting->grows ? field->dictionary.count : SIZE_MAX;
}

/* Adds the values that were counted often enough to the dictionary, and replaces the counts by ids.
 * A value that was not counted keeps its 0, which is the unknown id. */
static int add_values(const struct fitting *fitting, struct dictionary_fit *fit,
                      struct error *err) {
    struct field *field = fit->owner;
    size_t room = room_of(fitting, field);
    size_t left_out = 0;
    const uint32_t *seen = fit->seen.data;
    for (size_t i = 0; i < fit->seen.size / sizeof *seen; i++) {
        uint32_t number = seen[i];
        uint64_t count = fit->count_or_id[number];
        fit->count_or_id[number] = FIELD_UNKNOWN_ID;
        if (count < fitting->min_count) continue;
        struct span value = strtab_get(&fit->numbering.ids, number);
        if (field->dictionary.count == room) {
            left_out += strtab_find_one(&field->dictionary, value) == STRTAB_ABSENT;
            continue;
        }
        uint32_t entry;
        TRY(strtab_intern_one(&field->dictionary, value, &entry, err));
        fit->count_or_id[number] = entry + 1;
    }
    if (left_out && field->capacity)
        report_note(fitting->report, LOG_WARNING,
                    "'%s' has used its capacity of %u ids, so %zu more values are unknown; raise "
                    "capacity or min_count",
                    field_name(field), field->capacity, left_out);
    return 0;
}

/* A value from the encoder's file has its id however seldom it was counted. */
static void find_saved_values(struct dictionary_fit *fit) {
    for (size_t number = 0; number < fit->numbering.ids.count; number++) {
        if (fit->count_or_id[number] != FIELD_UNKNOWN_ID) continue;
        struct span value = strtab_get(&fit->numbering.ids, number);
        uint32_t entry = strtab_find_one(&fit->owner->dictionary, value);
        if (entry != STRTAB_ABSENT) fit->count_or_id[number] = entry + 1;
    }
}

static int make_dictionary(struct fitting *fitting, struct dictionary_fit *fit, struct error *err) {
    const struct field *field = fit->owner;
    TRY(add_values(fitting, fit, err));
    if (fitting->grows) find_saved_values(fit);
    if (!field->capacity)
        encoder_resize(fitting->encoder, field, (uint32_t)field->dictionary.count + 1);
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
    for (size_t b = 0; !fitting->grows && b < fitting->bucketized_count; b++) {
        bucketized_field(fitting, b)->low = NAN;
        bucketized_field(fitting, b)->high = NAN;
    }

    TRY(scan_range(fitting, err));

    for (size_t b = 0; b < fitting->bucketized_count; b++)
        settle_empty_bounds(fitting, bucketized_field(fitting, b));
    for (size_t d = 0; d < fitting->dictionary_count; d++)
        TRY(make_dictionary(fitting, &fitting->dictionaries[d], err));
    return encoder_check_sizes(fitting->encoder, err);
}

static void numbers_to_ids(const struct fitting *fitting, const struct dictionary_fit *fit,
                           uint32_t *draft) {
    for (size_t u = 0; u < user_count(fit); u++) {
        struct draft_ids field = ids_in_draft(fitting, draft, user_at(fit, u));
        for (size_t k = 0; k < field.count; k++)
            field.ids[k] = (uint32_t)fit->count_or_id[field.ids[k]];
    }
}

int fitting_pop_rows(struct fitting *fitting, const uint32_t **rows, size_t *count,
                     struct error *err) {
    *rows = NULL;
    *count = MIN(spool_size(&fitting->drafts), READ_BYTES) / draft_bytes(fitting);
    if (!*count) return 0;
    TRY(spool_pop(&fitting->drafts, *count * draft_bytes(fitting), &fitting->buffer, err));
    uint32_t *words = fitting->buffer.data;
    for (size_t i = 0; i < *count; i++)
        for (size_t d = 0; d < fitting->dictionary_count; d++)
            numbers_to_ids(fitting, &fitting->dictionaries[d],
                           words + i * fitting->format->draft_words);
    drafts_put_buckets(fitting->format, words, *count);
    *rows = words;
    return 0;
}
