#include "kinds/clicks/describe.h"

#include "kinds/common/indexing.h"
#include "kinds/common/lookup.h"

static bool has_split(const struct splits *splits, enum split split) {
    return splits->cuts[split] || splits->job->files[split].count;
}

static int write_shape(const struct encoder *encoder, store_writer_t *writer, struct error *err) {
    struct clicks_shape shape = {0};
    const struct field *end = encoder->fields + encoder->count;
    for (const struct field *field = encoder->fields; field < end; field++) {
        shape.fields[field_group(field)]++;
        if (field->size) TRY(store_writer_append(writer, &field->size, sizeof field->size, err));
    }
    TRY(store_writer_end(writer, "clicks", "sizes", STORE_CANONICAL, err));
    for (const struct field *field = encoder->fields; field < end; field++)
        if (field->type == FIELD_BUCKETIZED)
            TRY(store_writer_append(writer, field->bounds, sizeof field->bounds, err));
    TRY(store_writer_end(writer, "clicks", "bounds", STORE_CANONICAL, err));
    return store_writer_add(writer, "clicks", "shape", STORE_CANONICAL, &shape, sizeof shape, err);
}

/* The share of each split's rows whose value a field does not know. NULL if out of memory. */
static json_t *unknown_shares(const struct splits *splits, size_t f) {
    json_t *shares = json_object();
    int rc = 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        uint64_t unknown =
            f < splits->dictionaries ? splits->unknown[split * splits->dictionaries + f] : 0;
        if (has_split(splits, split))
            rc |= json_object_set_new(
                shares, split_names[split],
                json_real((double)unknown / (double)MAX(splits->rows[split], 1)));
    }
    if (rc) json_decref(shares);
    return rc ? NULL : shares;
}

static json_t *describe_field(const struct splits *splits, size_t f, uint64_t offset) {
    const struct field *field = &splits->format->encoder->fields[f];
    json_t *bounds = field->type == FIELD_BUCKETIZED
                         ? json_pack("[ff]", field->bounds[0], field->bounds[1])
                         : NULL;
    return json_pack("{sOsssssIsIsO*so*so}", "name", field->name, "type",
                     field_type_names[field->type], "group", clicks_group_names[field_group(field)],
                     "offset", (json_int_t)offset, "size", (json_int_t)field->size, "columns",
                     field->type == FIELD_CROSSED ? field->columns : NULL, "bounds", bounds,
                     "unknown", unknown_shares(splits, f));
}

static int describe_fields(const struct splits *splits, struct error *err) {
    const struct encoder *encoder = splits->format->encoder;
    json_t *fields = json_array(), *dense = json_array();
    uint64_t sums[GROUP_COUNT] = {0};
    int rc = 0;
    for (size_t f = 0; f < encoder->count; f++) {
        const struct field *field = &encoder->fields[f];
        uint64_t *sum = &sums[field_group(field)];
        rc |= field->type == FIELD_DENSE
                  ? json_array_append(dense, field->name)
                  : json_array_append_new(fields, describe_field(splits, f, *sum));
        *sum += field->size;
    }
    TRY(kind_add_info(splits->job,
                      json_pack("{sIsIsososs}", "deep_dim", (json_int_t)sums[GROUP_DEEP] + 1,
                                "wide_dim", (json_int_t)sums[GROUP_WIDE] + 1, "fields", fields,
                                "dense", dense, "dense_transform",
                                clicks_transform_names[encoder->transform]),
                      err));
    return rc ? error_memory(err) : 0;
}

/* Such a field tells a model nothing, and its column is likely spelt in another way there. */
static void warn_of_unknown_fields(const struct splits *splits, enum split split) {
    const uint64_t *unknown = splits->unknown + split * splits->dictionaries;
    char names[200] = "";
    for (size_t f = 0; splits->rows[split] && f < splits->dictionaries; f++)
        if (unknown[f] == splits->rows[split])
            text_append(names, sizeof names, "%s%s", *names ? ", " : "",
                        field_name(&splits->format->encoder->fields[f]));
    if (*names)
        report_note(splits->job->report, LOG_WARNING,
                    "in the %s split, no value of these fields is in their dictionaries: %s; check "
                    "min_count, and that the values are spelt as in training (260 is not 260.0)",
                    split_names[split], names);
}

static int count_rows(const struct splits *splits, json_t *clicks, struct error *err) {
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        if (!has_split(splits, split)) continue;
        TRY(kind_add_split(splits->job, split, splits->rows[split], err));
        warn_of_unknown_fields(splits, split);
        if (split != SPLIT_INFER &&
            json_object_set_new(clicks, split_names[split],
                                json_integer((json_int_t)splits->clicks[split])) < 0)
            return error_memory(err);
    }
    return 0;
}

int clicks_describe(struct splits *splits, uint64_t bad_rows, struct error *err) {
    const struct index_job *job = splits->job;
    const struct encoder *encoder = splits->format->encoder;
    TRY(write_shape(encoder, job->writer, err));
    for (size_t f = 0; f < splits->dictionaries; f++)
        TRY(lookup_write(job, field_name(&encoder->fields[f]),
                         (struct lookup_entries){&encoder->fields[f].values,
                                                 encoder->fields[f].values.count,
                                                 .reserved = (const char *const[]){"<unk>", NULL}},
                         err));
    uint64_t overlap;
    TRY(overlap_count(&splits->overlap, &overlap, err));
    overlap_warn(job, overlap);
    TRY(kind_add_info(job,
                      json_pack("{s{}sIsI}", "clicks", "bad_rows", (json_int_t)bad_rows, "overlap",
                                (json_int_t)overlap),
                      err));
    TRY(count_rows(splits, json_object_get(job->info, "clicks"), err));
    return describe_fields(splits, err);
}
