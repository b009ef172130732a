/* verify: checks an index of a table that comes from outside. */
#include <stdlib.h>

#include "kinds/common/lookup.h"
#include "kinds/common/verify_lookup.h"
#include "kinds/encoder/encoder.h"
#include "kinds/table/verify_records.h"

static int verify_shape(const struct verify_job *job, struct table_shape *shape,
                        struct error *err) {
    TRY(verify_struct(job, "table", "shape", shape, sizeof *shape, err));
    TRY(verify_member("table", "shape", "features", shape->features, 1, INT32_MAX, err));
    TRY(verify_member("table", "shape", "has_label", shape->has_label, 0, 1, err));
    TRY(verify_member("table", "shape", "has_weight", shape->has_weight, 0, 1, err));
    TRY(verify_member("table", "shape", "has_qid", shape->has_qid, 0, 1, err));
    TRY(verify_equal(info_member(job->info, "num_features"), shape->features, err));
    struct info_value names = info_member(job->info, "feature_names");
    return names.json ? verify_texts(names, ANY_COUNT, err) : 0;
}

static int verify_categorical(const struct verify_job *job, struct info_value field,
                              struct category_limit *limit, struct error *err) {
    uint64_t size;
    TRY(verify_equal(info_member(field, "feature"), limit->feature, err));
    TRY(verify_number(info_member(field, "size"), 0, INT32_MAX, &size, err));
    limit->size = (uint32_t)size;
    struct info_value name = info_member(field, "name");
    TRY(verify_text(name, NULL, err));
    return verify_lookup_size(job, json_string_value(name.json), size, size, err);
}

static int read_categoricals(const struct verify_job *job, struct record_rules *rules,
                             struct error *err) {
    struct info_value fields = info_member(job->info, "categorical");
    if (!store_has(job->store, "table", "categorical")) return verify_absent(fields, err);
    struct index_array features;
    TRY(verify_array(job, "table", "categorical", sizeof(uint32_t), ANY_COUNT, &features, err));
    TRY(verify_member("table", "categorical", "the number of features", (int64_t)features.count, 1,
                      ENCODER_FIELD_LIMIT, err));
    TRY(verify_ids(job, &features, rules->shape.features, err));
    TRY(verify_list(fields, features.count, err));
    rules->limits = array_zeroed(features.count, sizeof *rules->limits);
    if (!rules->limits) return error_memory(err);
    rules->limit_count = features.count;
    for (size_t f = 0; f < features.count; f++) {
        rules->limits[f].feature = ((const uint32_t *)features.items)[f];
        TRY(verify_categorical(job, info_item(fields, f), &rules->limits[f], err));
    }
    qsort(rules->limits, rules->limit_count, sizeof *rules->limits, category_limit_compare);
    return 0;
}

/* Qids that are text have the one lookup that is of no categorical feature. */
static int count_qid_names(const struct verify_job *job, struct record_rules *rules,
                           struct error *err) {
    struct info_value lookups = info_member(job->info, "lookups");
    if (json_array_size(lookups.json) == rules->limit_count) return 0;
    TRY(verify_lookup_size(job, QID_LOOKUP, 1, UINT32_MAX, err));
    struct lookup names;
    TRY(lookup_open(&names, job->store, QID_LOOKUP, err));
    rules->qid_names = names.count;
    return 0;
}

static int verify_table(const struct verify_job *job, struct record_rules *rules,
                        struct error *err) {
    TRY(verify_splits_listed(job, "records", err));
    TRY(verify_shape(job, &rules->shape, err));
    TRY(read_categoricals(job, rules, err));
    TRY(count_qid_names(job, rules, err));
    rules->classes = json_array_size(info_member(job->info, "labels").json);
    uint64_t values = 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (info_rows(job->info, split)) TRY(verify_records(job, rules, split, &values, err));
    return verify_equal(info_member(job->info, "num_values"), values, err);
}

int table_verify(const store_t *store, const json_t *info, size_t threads, struct error *err) {
    struct verify_job job = verify_job_of(store, info, threads);
    struct record_rules rules = {0};
    int rc = verify_table(&job, &rules, err);
    free(rules.limits);
    return rc;
}
