#include "kinds/clicks/describe.h"

#include "kinds/clicks/clicks.h"
#include "kinds/common/indexing.h"
#include "kinds/common/lookup.h"

static bool has_split(const struct splits *splits, enum split split) {
    return splits->quotas[split] || splits->job->files[split].count;
}

static const struct encoder *encoder_of(const struct splits *splits) {
    return splits->format->row.encoder;
}

static int write_sizes(const struct encoder *encoder, store_writer_t *writer, struct error *err) {
    for (size_t f = 0; f < encoder->count; f++) {
        const struct field *field = &encoder->fields[f];
        if (field_group(field) > GROUP_WIDE) continue;
        TRY(store_writer_append(writer, &field->size, sizeof field->size, err));
    }
    return store_writer_end(writer, "clicks", "sizes", STORE_CANONICAL, err);
}

static int write_bounds(const struct encoder *encoder, store_writer_t *writer, struct error *err) {
    for (size_t f = 0; f < encoder->count; f++) {
        const struct field *field = &encoder->fields[f];
        if (field->type != FIELD_BUCKETIZED) continue;
        const double bounds[] = {field->low, field->high};
        TRY(store_writer_append(writer, bounds, sizeof bounds, err));
    }
    return store_writer_end(writer, "clicks", "bounds", STORE_CANONICAL, err);
}

static int write_shape(const struct encoder *encoder, store_writer_t *writer, struct error *err) {
    struct clicks_shape shape = {0};
    for (size_t f = 0; f < encoder->count; f++) {
        enum field_group group = field_group(&encoder->fields[f]);
        if (group != GROUP_LIST) shape.fields[group]++;
    }
    return store_writer_add(writer, "clicks", "shape", STORE_CANONICAL, &shape, sizeof shape, err);
}

static int write_lists(const struct encoder *encoder, store_writer_t *writer, struct error *err) {
    if (!encoder_count(encoder, FIELD_LIST)) return 0;
    for (size_t f = 0; f < encoder->count; f++) {
        const struct field *field = &encoder->fields[f];
        if (field->type != FIELD_LIST) continue;
        struct clicks_list list = {.size = field->size, .max_length = field->max_length};
        TRY(store_writer_append(writer, &list, sizeof list, err));
    }
    TRY(store_writer_end(writer, "clicks", "lists", STORE_CANONICAL, err));
    return encoder_write_list_names(encoder, writer, "clicks", err);
}

static int describe_outcome(const struct log_format *format, const struct index_job *job,
                            struct error *err) {
    const struct clicks_settings *settings = job->settings;
    const struct clicks_outcome *outcome = &format->outcome;
    TRY(kind_add_info(job, json_pack("{s:O*}", "labels", settings->labels), err));
    if (!outcome->targets && !outcome->has_weight) return 0;
    TRY(store_writer_add(job->writer, "clicks", "outcome", STORE_CANONICAL, outcome,
                         sizeof *outcome, err));
    return kind_add_info(
        job, json_pack("{s:O*, s:s*}", "targets", format->target_names, "weight", settings->weight),
        err);
}

static int write_dictionaries(const struct encoder *encoder, const struct index_job *job,
                              struct error *err) {
    static const char *const reserved[] = {"<unk>", NULL};
    for (size_t f = 0; f < encoder->count; f++) {
        const struct field *field = &encoder->fields[f];
        if (!field_owns_dictionary(field)) continue;
        struct lookup_entries entries = {
            .strings = &field->dictionary, .count = field->dictionary.count, .reserved = reserved};
        TRY(lookup_write(job, field_name(field), entries, err));
    }
    return 0;
}

/* The share of field f's values in a split that its dictionary lacks. */
static double unknown_share(const struct splits *splits, enum split split, size_t f) {
    struct id_counts counts = splits->ids[split][f];
    return (double)counts.unknown / (double)MAX(counts.all, 1);
}

/* That share for each split. NULL if out of memory. */
static json_t *unknown_shares(const struct splits *splits, size_t f) {
    json_t *shares = json_object();
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        if (!has_split(splits, split)) continue;
        double share = unknown_share(splits, split, f);
        if (json_object_set_new(shares, split_names[split], json_real(share)) < 0) {
            json_decref(shares);
            return NULL;
        }
    }
    return shares;
}

/* What only a list has in its entry of the info's "fields". NULL if out of memory. */
static json_t *describe_list(const struct field *list) {
    /* clang-format off */
    return json_pack("{s:I, s:O*, s:O*, s:[s+, s++]}",
                     "max_length", (json_int_t)list->max_length,
                     "separator", list->separator,
                     "share", list->shared ? list->shared->name : NULL,
                     "batch_columns", "list_", field_name(list),
                                      "list_", field_name(list), "_length");
    /* clang-format on */
}

/* An entry of the info's "fields". NULL if out of memory. */
static json_t *describe_field(const struct splits *splits, size_t f, uint64_t offset) {
    const struct field *field = &encoder_of(splits)->fields[f];
    json_t *columns = field->type == FIELD_CROSSED ? field->columns : NULL;
    json_t *bounds = NULL;
    if (field->type == FIELD_BUCKETIZED) bounds = json_pack("[f, f]", field->low, field->high);
    /* clang-format off */
    json_t *entry = json_pack("{s:O, s:s, s:s, s:I, s:I, s:O*, s:o*, s:o}",
                              "name", field->name,
                              "type", field_type_names[field->type],
                              "group", field_group_names[field_group(field)],
                              "offset", (json_int_t)offset,
                              "size", (json_int_t)field->size,
                              "columns", columns,
                              "bounds", bounds,
                              "unknown", unknown_shares(splits, f));
    /* clang-format on */
    int rc = 0;
    if (field->type == FIELD_LIST) rc = json_object_update_new(entry, describe_list(field));
    if (!rc && field->capacity)
        rc = json_object_update_new(entry,
                                    json_pack("{s:I, s:I}", "capacity", (json_int_t)field->capacity,
                                              "used", (json_int_t)field->dictionary.count + 1));
    if (!rc) return entry;
    json_decref(entry);
    return NULL;
}

static int describe_fields(const struct splits *splits, struct error *err) {
    const struct encoder *encoder = encoder_of(splits);
    json_t *fields = json_array();
    json_t *dense = json_array();
    uint64_t ids[GROUP_COUNT] = {0}; /* in each group's fields so far */
    int rc = 0;
    for (size_t f = 0; !rc && f < encoder->count; f++) {
        const struct field *field = &encoder->fields[f];
        enum field_group group = field_group(field);
        if (group == GROUP_DENSE)
            rc = json_array_append(dense, field->name);
        else
            rc = json_array_append_new(fields, describe_field(splits, f, ids[group]));
        if (group != GROUP_LIST) ids[group] += field->size;
    }

    /* Each group has one more id, for padding rows. */
    /* clang-format off */
    json_t *info = json_pack("{s:I, s:I, s:o, s:o, s:s}",
                             "deep_dim", (json_int_t)ids[GROUP_DEEP] + 1,
                             "wide_dim", (json_int_t)ids[GROUP_WIDE] + 1,
                             "fields", fields,
                             "dense", dense,
                             "dense_transform", dense_transform_names[encoder->transform]);
    /* clang-format on */
    TRY(kind_add_info(splits->job, info, err));
    return rc ? error_memory(err) : 0;
}

/* Adds a field's key to the list, and to taken, which is an object. A key is the field's name. If
 * an earlier field has that key, the type is appended to tell them apart. */
static int add_key(json_t *keys, json_t *taken, const struct field *field, struct error *err) {
    json_t *key = json_incref(field->name);
    while (key && json_object_get(taken, json_string_value(key))) {
        json_t *longer =
            json_sprintf("%s_%s", json_string_value(key), field_type_names[field->type]);
        json_decref(key);
        key = longer;
    }
    if (json_array_append_new(keys, key) < 0) return error_memory(err);
    return json_object_set(taken, json_string_value(key), key) < 0 ? error_memory(err) : 0;
}

/* The names of the fields of a jagged batch. */
static int describe_keys(const struct encoder *encoder, const struct index_job *job,
                         struct error *err) {
    TRY(kind_add_info(job, json_pack("{s:[]}", "keys"), err));
    json_t *keys = json_object_get(job->info, "keys");
    json_t *taken = json_object();
    int rc = taken ? 0 : error_memory(err);
    for (size_t f = 0; !rc && f < encoder->count; f++)
        if (encoder->fields[f].type != FIELD_DENSE)
            rc = add_key(keys, taken, &encoder->fields[f], err);
    json_decref(taken);
    return rc;
}

/* A field that is unknown in every row of a split tells a model nothing. Its values are probably
 * spelt in another way there. */
static void warn_of_unknown_fields(const struct splits *splits, enum split split) {
    if (!splits->rows[split]) return;
    char names[200] = "";
    for (size_t f = 0; f < encoder_of(splits)->count; f++) {
        if (unknown_share(splits, split, f) < 1) continue;
        const char *name = field_name(&encoder_of(splits)->fields[f]);
        text_append(names, sizeof names, "%s%s", *names ? ", " : "", name);
    }
    if (*names)
        report_note(splits->job->report, LOG_WARNING,
                    "in the %s split, no value of these fields is in their dictionaries: %s; check "
                    "min_count, and that the values are spelt as in training (260 is not 260.0)",
                    split_names[split], names);
}

/* How to make more of the training rows' values known. NULL if all those rows were fitted on, since
 * the unknown values are then the ones that min_count or capacity asked for. */
static const char *remedy_for_unknown(const struct splits *splits) {
    const struct clicks_settings *clicks = splits->job->settings;
    const struct encoder_settings *settings = &clicks->encoder;
    if (settings->encoder_path)
        return "fit a new encoder, or let these grow with encoder_grow, capacity and fit: sample";
    if (!settings->fit_rows || splits->rows[SPLIT_TRAIN] <= (uint64_t)settings->fit_rows)
        return NULL;
    if (settings->fit == FIT_SAMPLE) return "raise fit_rows, or hash them";
    return "only the first fit_rows rows were fitted on, so set fit: sample, or raise fit_rows";
}

static void warn_of_poor_fit(const struct splits *splits) {
    enum { TOLERATED_PERCENT = 20 };
    char names[400] = "";
    for (size_t f = 0; f < encoder_of(splits)->count; f++) {
        struct id_counts counts = splits->ids[SPLIT_TRAIN][f];
        if (counts.unknown * 100 <= counts.all * TOLERATED_PERCENT) continue;
        text_append(names, sizeof names, "%s%s (%.0f%%)", *names ? ", " : "",
                    field_name(&encoder_of(splits)->fields[f]),
                    100 * unknown_share(splits, SPLIT_TRAIN, f));
    }
    const char *remedy = remedy_for_unknown(splits);
    if (*names && remedy)
        report_note(
            splits->job->report, LOG_WARNING,
            "in the train split, over %d%% of the values of these fields are unknown: %s; %s",
            TOLERATED_PERCENT, names, remedy);
}

static int describe_splits(struct splits *splits, uint64_t bad_rows, struct error *err) {
    const struct index_job *job = splits->job;
    uint64_t overlap;
    TRY(overlap_count(&splits->overlap, &overlap, err));
    overlap_warn(job, overlap);
    json_t *info = json_pack("{s:{}, s:I, s:I}", "clicks", "bad_rows", (json_int_t)bad_rows,
                             "overlap", (json_int_t)overlap);
    TRY(kind_add_info(job, info, err));

    json_t *clicks = json_object_get(job->info, "clicks");
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        if (!has_split(splits, split)) continue;
        TRY(kind_add_split(job, split, splits->rows[split], err));
        warn_of_unknown_fields(splits, split);
        if (split == SPLIT_INFER || !splits->format->outcome.has_label) continue;
        json_t *count = json_integer((json_int_t)splits->clicks[split]);
        if (json_object_set_new(clicks, split_names[split], count) < 0) return error_memory(err);
    }
    return 0;
}

int clicks_describe(struct splits *splits, uint64_t bad_rows, struct error *err) {
    const struct index_job *job = splits->job;
    const struct encoder *encoder = encoder_of(splits);
    TRY(write_sizes(encoder, job->writer, err));
    TRY(write_bounds(encoder, job->writer, err));
    TRY(write_shape(encoder, job->writer, err));
    TRY(write_lists(encoder, job->writer, err));
    TRY(describe_outcome(splits->format, job, err));
    TRY(write_dictionaries(encoder, job, err));
    TRY(describe_splits(splits, bad_rows, err));
    warn_of_poor_fit(splits);
    TRY(describe_keys(encoder, job, err));
    return describe_fields(splits, err);
}
