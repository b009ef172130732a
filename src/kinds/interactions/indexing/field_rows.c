#include "kinds/interactions/indexing/field_rows.h"

#include <assert.h>

#include "kinds/common/indexing.h"
#include "kinds/common/lookup.h"
#include "store/layout.h"

/* Dictionaries are fitted on all rows, and keep every value. */
static struct encoder_settings complete_settings(const struct encoder_settings *given) {
    return (struct encoder_settings){
        .categorical = given->categorical,
        .hashed = given->hashed,
        .dense = given->dense,
        .lists = given->lists,
        .dense_transform = TRANSFORM_NONE,
        .min_count = 1,
    };
}

int field_rows_check(const struct encoder_settings *settings, const char **culprit,
                     struct error *err) {
    struct encoder_settings complete = complete_settings(settings);
    struct encoder encoder;
    int rc = encoder_from_settings(&encoder, &complete, culprit, err);
    encoder_free(&encoder);
    return rc;
}

int field_rows_init(struct field_rows *rows, const struct encoder_settings *settings,
                    struct row_extras extras, const struct index_job *job, struct error *err) {
    rows->job = job;
    struct encoder_settings complete = complete_settings(settings);
    const char *culprit;
    TRY(encoder_from_settings(&rows->encoder, &complete, &culprit, err));
    TRY(row_format_init(&rows->format, &rows->encoder, extras, err));
    rows->is_fitted = !encoder_needs_fitting(&rows->encoder);
    struct fit_range all = {.max_rows = UINT64_MAX};
    return fitting_init(&rows->fitting, &rows->encoder, &rows->format, &complete, all, job, err);
}

void field_rows_free(struct field_rows *rows) {
    for (size_t i = 0; i < THREAD_LIMIT; i++) drafts_free(&rows->drafts[i]);
    array_free(&rows->words);
    fitting_free(&rows->fitting);
    row_format_free(&rows->format);
    encoder_free(&rows->encoder);
}

int field_rows_prepare(struct field_rows *rows, size_t worker, const struct source_block *block,
                       struct error *err) {
    if (rows->encoder.count == 0) return 0;
    struct drafts *drafts = &rows->drafts[worker];
    TRY(rows_encode(&rows->format, block, !rows->is_fitted, &drafts->buffer, err));
    if (rows->is_fitted) return 0;
    TRY(drafts_number_values(drafts, &rows->format, block, err));
    return fitting_prepare(&rows->fitting, worker, drafts, err);
}

static int add_rows(struct field_rows *rows, const uint32_t *words, size_t count,
                    struct error *err) {
    return array_append(&rows->words, words, count * rows->format.row_words * sizeof *words, err);
}

int field_rows_commit(struct field_rows *rows, size_t worker, const struct source_block *block,
                      struct error *err) {
    rows->count += block->rows;
    if (rows->encoder.count == 0) return 0;
    struct drafts *drafts = &rows->drafts[worker];
    if (!rows->is_fitted) return fitting_commit(&rows->fitting, worker, drafts, err);
    return add_rows(rows, drafts->buffer.words.data, block->rows, err);
}

int field_rows_fit(struct field_rows *rows, struct error *err) {
    if (rows->is_fitted) return 0;
    rows->is_fitted = true;
    if (rows->count == 0) return 0; /* which the caller refuses */
    TRY(fitting_finish(&rows->fitting, err));
    while (true) {
        const uint32_t *words;
        size_t count;
        TRY(fitting_pop_rows(&rows->fitting, &words, &count, err));
        if (count == 0) return 0;
        TRY(add_rows(rows, words, count, err));
    }
}

static bool is_single_id(const struct field *field) {
    return field->type == FIELD_CATEGORICAL || field->type == FIELD_HASHED;
}

static uint32_t id_count_of(const struct field *field) {
    return field->size + (field->type == FIELD_HASHED);
}

/* The ids that the fields before the one numbered end take in their shared embedding table. */
static uint64_t ids_before(const struct encoder *encoder, size_t end) {
    uint64_t count = 0;
    for (size_t f = 0; f < end; f++)
        if (is_single_id(&encoder->fields[f])) count += id_count_of(&encoder->fields[f]);
    return count;
}

int field_rows_append(struct field_rows *rows, size_t number, struct error *err) {
    assert(rows->is_fitted);
    const struct encoder *encoder = &rows->encoder;
    size_t size = rows->format.row_words * sizeof(uint32_t);
    if (size == 0) return 0;
    struct array *row = &rows->drafts[0].buffer.words;
    row->size = 0;
    TRY(array_resize(row, size, err));
    uint32_t *words = row->data;
    if (number < rows->count) memcpy(words, (const char *)rows->words.data + number * size, size);

    uint32_t offset = 0;
    size_t id_fields = 0;
    for (; id_fields < encoder->count && is_single_id(&encoder->fields[id_fields]); id_fields++) {
        const struct field *field = &encoder->fields[id_fields];
        if (number == FIELD_ROW_UNKNOWN && field->type == FIELD_HASHED)
            words[id_fields] = field->size;
        words[id_fields] += offset;
        offset += id_count_of(field);
    }
    for (size_t f = 0; number == FIELD_ROW_PADDING && f < id_fields; f++) words[f] = offset;
    return store_writer_append(rows->job->writer, words, size, err);
}

static int write_dictionary(const struct field_rows *rows, const char *owner,
                            const struct field *field, struct error *err) {
    static const char *const reserved[] = {"<unk>", NULL};
    struct lookup_entries entries = {
        .strings = &field->dictionary, .count = field->dictionary.count, .reserved = reserved};
    char name[STORE_NAME_LIMIT];
    snprintf(name, sizeof name, "%s.%s", owner, field_name(field));
    return lookup_write(rows->job, name, entries, err);
}

/* An entry of the info's "fields". NULL if out of memory. */
static json_t *describe_field(const struct field *field, uint64_t offset, const char *prefix) {
    const char *name = field_name(field);
    const char *type = field_type_names[field->type];
    json_int_t size = id_count_of(field);
    if (field->type != FIELD_LIST)
        return json_pack("{ss ss sI sI}", "name", name, "type", type, "size", size, "offset",
                         (json_int_t)offset);
    /* clang-format off */
    return json_pack("{ss ss sI sI s[s++ s+++]}",
                     "name", name, "type", type, "size", size,
                     "max_length", (json_int_t)field->max_length,
                     "batch_columns", prefix, "list_", name, prefix, "list_", name, "_length");
    /* clang-format on */
}

static int add_to_info(const struct field_rows *rows, const char *info_name, const char *prefix,
                       struct error *err) {
    const struct encoder *encoder = &rows->encoder;
    uint64_t id_count = ids_before(encoder, encoder->count);
    if (id_count >= INT32_MAX)
        return error_set(err, -E2BIG,
                         "the fields of %s have more ids than fit in int32; lower their sizes",
                         info_name);
    json_t *info =
        json_pack("{sI s[] s[]}", "num_ids", (json_int_t)id_count + 1, "fields", "dense");
    int rc = 0;
    for (size_t f = 0; !rc && f < encoder->count; f++) {
        const struct field *field = &encoder->fields[f];
        if (field->type == FIELD_DENSE)
            rc = json_array_append(json_object_get(info, "dense"), field->name);
        else
            rc = json_array_append_new(json_object_get(info, "fields"),
                                       describe_field(field, ids_before(encoder, f), prefix));
    }
    TRY(kind_add_info(rows->job, json_pack("{so}", info_name, info), err));
    return rc ? error_memory(err) : 0;
}

int field_rows_describe(const struct field_rows *rows, const char *owner, const char *info_name,
                        const char *prefix, struct error *err) {
    const struct encoder *encoder = &rows->encoder;
    store_writer_t *writer = rows->job->writer;
    for (size_t f = 0; f < encoder->count; f++) {
        const struct field *field = &encoder->fields[f];
        const uint32_t shape[] = {field_group(field), field->size, field->max_length};
        TRY(store_writer_append(writer, shape, sizeof shape, err));
    }
    TRY(store_writer_end(writer, info_name, "fields", STORE_CANONICAL, err));
    TRY(encoder_write_list_names(encoder, writer, info_name, err));
    for (size_t f = 0; f < encoder->count; f++)
        if (field_owns_dictionary(&encoder->fields[f]))
            TRY(write_dictionary(rows, owner, &encoder->fields[f], err));
    return add_to_info(rows, info_name, prefix, err);
}
