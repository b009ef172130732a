#include "kinds/table/verify_records.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/hash.h"

int category_limit_compare(const void *left, const void *right) {
    uint32_t a = ((const struct category_limit *)left)->feature;
    uint32_t b = ((const struct category_limit *)right)->feature;
    return (a > b) - (a < b);
}

struct split_check {
    const struct record_rules *rules;
    struct index_array records, starts, sizes;
    atomic_uint_fast64_t values;

    /* To compare the rows of each query with their qids would take reads all over the records. So
     * each side sums a hash of every row and its qid, in its own order, and the sums must agree. */
    struct index_starts queries;
    struct index_array query_rows; /* zeros if the rows of each query are adjacent */
    atomic_uint_fast64_t sum_by_record, sum_by_query;
};

static uint64_t hash_of(uint64_t row, uint64_t qid) {
    const uint64_t both[] = {row, qid};
    return hash64(both, sizeof both);
}

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static const uint32_t *record_of(const struct split_check *check, uint64_t row) {
    return (const uint32_t *)check->records.items + ((const uint64_t *)check->starts.items)[row];
}

static uint64_t qid_of(const uint32_t *record) {
    uint64_t qid;
    memcpy(&qid, record + RECORD_FIXED_WORDS + (record[0] & RECORD_WEIGHT ? 1 : 0), sizeof qid);
    return qid;
}

static size_t words_before_features(uint32_t head) {
    return RECORD_FIXED_WORDS + (head & RECORD_WEIGHT ? 1 : 0) +
           (head & RECORD_QID ? RECORD_QID_WORDS : 0);
}

static size_t feature_words(uint32_t head) {
    return (size_t)(head & RECORD_LENGTH) * (head & RECORD_SPARSE ? 2 : 1);
}

/* The _fault functions say what is wrong with a record, or return NULL. */

/* No record may be longer than a full run, since `plan` tells from their sum whether all are. */
static const char *head_fault(const struct table_shape *shape, uint32_t head) {
    if (head & RECORD_WEIGHT && !shape->has_weight) return "has a weight, and the table has none";
    if (!(head & RECORD_QID) != !shape->has_qid) return "differs from the table in having a qid";
    return feature_words(head) > shape->features ? "has too many features" : NULL;
}

#define CATEGORY_FAULT "has a category that its feature's lookup lacks"

static const char *sparse_fault(const struct record_rules *rules, const uint32_t *indices,
                                size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (indices[i] >= rules->shape.features) return "has a feature that the table lacks";
        if (i && indices[i] <= indices[i - 1]) return "has features that are out of order";
        if (!rules->limit_count) continue;
        const struct category_limit *limit =
            bsearch(&(struct category_limit){.feature = indices[i]}, rules->limits,
                    rules->limit_count, sizeof *limit, category_limit_compare);
        if (limit && !is_number_below(float_of(indices[count + i]), limit->size))
            return CATEGORY_FAULT;
    }
    return NULL;
}

static const char *run_fault(const struct record_rules *rules, const uint32_t *values,
                             size_t count) {
    if (count && values[count - 1] == FLOAT_MISSING) return "ends in a missing value";
    for (size_t i = 0; i < rules->limit_count && rules->limits[i].feature < count; i++) {
        uint32_t value = values[rules->limits[i].feature];
        if (value != FLOAT_MISSING && !is_number_below(float_of(value), rules->limits[i].size))
            return CATEGORY_FAULT;
    }
    return NULL;
}

static const char *record_fault(const struct record_rules *rules, const uint32_t *record) {
    uint32_t head = record[0];
    const char *fault = head_fault(&rules->shape, head);
    if (fault) return fault;
    if (rules->classes && !is_number_below(float_of(record[1]), rules->classes))
        return "has a label that is none of the info's labels";
    if (rules->qid_names && head & RECORD_QID && qid_of(record) >= rules->qid_names)
        return "has a qid that the lookup lacks";
    const uint32_t *features = record + words_before_features(head);
    if (head & RECORD_SPARSE) return sparse_fault(rules, features, head & RECORD_LENGTH);
    return run_fault(rules, features, head & RECORD_LENGTH);
}

static uint32_t count_present(const uint32_t *record) {
    uint32_t count = record[0] & RECORD_LENGTH;
    if (record[0] & RECORD_SPARSE) return count;
    const uint32_t *values = record + words_before_features(record[0]);
    uint32_t present = 0;
    for (uint32_t i = 0; i < count; i++) present += values[i] != FLOAT_MISSING;
    return present;
}

/* Each record must end where the next starts. */
static int check_extent(const struct split_check *check, uint64_t row, struct error *err) {
    const uint64_t *starts = check->starts.items;
    uint64_t words = check->records.count;
    if (starts[row] >= words || (row == 0 && starts[row] != 0))
        return array_fault(&check->starts, row, err, "is %" PRIu64 ", where no record starts",
                           starts[row]);
    uint32_t head = record_of(check, row)[0];
    uint64_t end = starts[row] + words_before_features(head) + feature_words(head);
    uint64_t next = row + 1 < check->starts.count ? starts[row + 1] : words;
    if (end == next && end <= words) return 0;
    return array_fault(&check->records, starts[row], err,
                       "starts row %" PRIu64 ", which ends at %" PRIu64
                       ", but %s.starts has its end at %" PRIu64 " of %" PRIu64,
                       row, end, check->starts.group, next, words);
}

static int check_records(void *context, uint64_t first, uint64_t end, struct error *err) {
    struct split_check *check = context;
    const uint64_t *starts = check->starts.items;
    const uint32_t *sizes = check->sizes.items;
    uint64_t values = 0;
    uint64_t sum = 0;
    for (uint64_t row = first; row < end; row++) {
        TRY(check_extent(check, row, err));
        const uint32_t *record = record_of(check, row);
        const char *fault = record_fault(check->rules, record);
        if (fault)
            return array_fault(&check->records, starts[row], err,
                               "starts row %" PRIu64 ", which %s", row, fault);
        uint32_t present = count_present(record);
        if (sizes[row] != present)
            return array_fault(&check->sizes, row, err, "is %" PRIu32 ", and should be %" PRIu32,
                               sizes[row], present);
        values += present;
        if (check->rules->shape.has_qid) sum += hash_of(row, qid_of(record));
    }
    atomic_fetch_add(&check->values, values);
    atomic_fetch_add(&check->sum_by_record, sum);
    return 0;
}

static uint64_t row_at(const struct split_check *check, uint64_t position) {
    const uint64_t *rows = check->query_rows.items;
    return rows ? rows[position] : position;
}

/* The queries' first rows ascend, so this too reads the records in order. */
static int check_queries(void *context, uint64_t first, uint64_t end, struct error *err) {
    struct split_check *check = context;
    const uint64_t *starts = check->queries.at;
    uint64_t sum = 0;
    for (uint64_t query = first; query < end; query++) {
        uint64_t qid = 0;
        for (uint64_t position = starts[query]; position < starts[query + 1]; position++) {
            bool is_first = position == starts[query];
            uint64_t row = row_at(check, position);
            uint64_t before = is_first && query ? starts[query - 1] : position - 1;
            if (row >= check->starts.count || (position && row <= row_at(check, before)))
                return array_fault(&check->query_rows, position, err,
                                   "is %" PRIu64 ", which is no row or is out of order", row);
            if (is_first) qid = qid_of(record_of(check, row));
            sum += hash_of(row, qid);
        }
    }
    atomic_fetch_add(&check->sum_by_query, sum);
    return 0;
}

static int verify_queries(const struct verify_job *job, struct split_check *check, enum split split,
                          struct error *err) {
    const char *name = split_names[split];
    uint64_t rows = check->starts.count;
    struct index_starts *queries = &check->queries;
    TRY(verify_starts(job, name, "query_starts", ANY_COUNT, 1, queries, err));
    TRY(verify_starts_total(queries, rows, err));
    TRY(verify_equal(info_of_split(job->info, "queries", split), queries->runs, err));
    TRY(verify_equal(info_of_split(job->info, "longest_query", split), queries->longest, err));
    if (store_has(job->store, name, "query_rows"))
        TRY(verify_array(job, name, "query_rows", sizeof(uint64_t), rows, &check->query_rows, err));
    TRY(verify_in_pieces(job, queries->runs, rows * sizeof(uint64_t), check_queries, check, err));
    if (atomic_load(&check->sum_by_query) == atomic_load(&check->sum_by_record)) return 0;
    return error_set(err, -EBADMSG,
                     "its arrays %s.query_starts and %s.query_rows do not group the rows by their "
                     "qids",
                     name, name);
}

int verify_records(const struct verify_job *job, const struct record_rules *rules, enum split split,
                   uint64_t *values, struct error *err) {
    const char *name = split_names[split];
    uint64_t rows = info_rows(job->info, split);
    struct split_check check = {.rules = rules};
    TRY(verify_array(job, name, "records", sizeof(uint32_t), ANY_COUNT, &check.records, err));
    TRY(verify_array(job, name, "starts", sizeof(uint64_t), rows, &check.starts, err));
    TRY(verify_array(job, name, "sizes", sizeof(uint32_t), rows, &check.sizes, err));
    uint64_t bytes = check.records.count * sizeof(uint32_t);
    TRY(verify_in_pieces(job, rows, bytes, check_records, &check, err));
    *values += atomic_load(&check.values);
    return rules->shape.has_qid ? verify_queries(job, &check, split, err) : 0;
}
