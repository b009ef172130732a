#include "kinds/common/verifying.h"

#include <assert.h>
#include <stdarg.h>
#include <stdatomic.h>

#include "base/parallel.h"

enum { PIECE_BYTES = 1 << 20 };

int verify_array(const struct verify_job *job, const char *group, const char *part,
                 size_t item_size, uint64_t count, struct index_array *array, struct error *err) {
    assert(item_size > 0 || count != ANY_COUNT);
    if (!store_has(job->store, group, part))
        return error_set(err, -EBADMSG, "it lacks the array %s.%s", group, part);
    uint64_t bytes = store_count(job->store, group, part, 1);
    if (count == ANY_COUNT) count = bytes / item_size;
    uint64_t expected;
    if (__builtin_mul_overflow(count, item_size, &expected) || bytes != expected)
        return error_set(err, -EBADMSG,
                         "its array %s.%s has %" PRIu64 " bytes, and should have %" PRIu64
                         " items of %zu",
                         group, part, bytes, count, item_size);
    *array =
        (struct index_array){.group = group, .part = part, .count = count, .item_size = item_size};
    return store_get(job->store, group, part, &array->items, 1, bytes, err);
}

int verify_struct(const struct verify_job *job, const char *group, const char *part, void *out,
                  size_t size, struct error *err) {
    struct index_array array;
    TRY(verify_array(job, group, part, size, 1, &array, err));
    memcpy(out, array.items, size);
    return 0;
}

int verify_no_array(const struct verify_job *job, const char *group, const char *part,
                    struct error *err) {
    if (!store_has(job->store, group, part)) return 0;
    return error_set(err, -EBADMSG, "its array %s.%s does not go with the rest of it", group, part);
}

int verify_splits_listed(const struct verify_job *job, const char *part, struct error *err) {
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (!info_rows(job->info, split) && store_count(job->store, split_names[split], part, 1))
            return info_fault(info_of_split(job->info, "rows", split), err,
                              "the number of rows in its array %s.%s", split_names[split], part);
    return 0;
}

void array_format_fault(const struct index_array *array, uint64_t item, struct error *err,
                        const char *format, ...) {
    char fault[256];
    va_list args;
    va_start(args, format);
    vsnprintf(fault, sizeof fault, format, args);
    va_end(args);
    error_format(err, -EBADMSG, "in its array %s.%s, item %" PRIu64 " %s", array->group,
                 array->part, item, fault);
}

int verify_member(const char *group, const char *part, const char *name, int64_t value,
                  int64_t least, int64_t most, struct error *err) {
    if (value >= least && value <= most) return 0;
    return error_set(err, -EBADMSG,
                     "in its array %s.%s, %s is %" PRId64 ", and should be from %" PRId64
                     " to %" PRId64,
                     group, part, name, value, least, most);
}

struct pieces {
    verify_piece_fn *check;
    void *context;
};

static int check_piece(void *context, size_t worker, size_t first, size_t end, struct error *err) {
    (void)worker;
    const struct pieces *pieces = context;
    return pieces->check(pieces->context, first, end, err);
}

int verify_in_pieces(const struct verify_job *job, uint64_t count, uint64_t bytes,
                     verify_piece_fn *check, void *context, struct error *err) {
    uint64_t piece_count = bytes / PIECE_BYTES + 1;
    struct pieces pieces = {.check = check, .context = context};
    return parallel_for(job->threads, count, count / piece_count + 1, check_piece, &pieces, err);
}

struct id_check {
    const struct index_array *array;
    uint64_t bound;
};

/* The loops have no early exit, so that the compiler can vectorise them. */
static uint32_t highest_id(const struct index_array *array, uint64_t first, uint64_t end) {
    if (array->item_size == sizeof(uint16_t)) {
        const uint16_t *ids = array->items;
        uint16_t highest = 0;
        for (uint64_t i = first; i < end; i++) highest = MAX(highest, ids[i]);
        return highest;
    }
    const uint32_t *ids = array->items;
    uint32_t highest = 0;
    for (uint64_t i = first; i < end; i++) highest = MAX(highest, ids[i]);
    return highest;
}

static int check_ids(void *context, uint64_t first, uint64_t end, struct error *err) {
    const struct id_check *check = context;
    if (highest_id(check->array, first, end) < check->bound) return 0;
    uint64_t item = first;
    while (highest_id(check->array, item, item + 1) < check->bound) item++;
    return array_fault(check->array, item, err, "is %" PRIu32 ", and should be below %" PRIu64,
                       highest_id(check->array, item, item + 1), check->bound);
}

int verify_ids(const struct verify_job *job, const struct index_array *array, uint64_t bound,
               struct error *err) {
    assert(array->item_size == sizeof(uint16_t) || array->item_size == sizeof(uint32_t));
    struct id_check check = {.array = array, .bound = bound};
    return verify_in_pieces(job, array->count, array->count * array->item_size, check_ids, &check,
                            err);
}

struct starts_check {
    const struct index_starts *starts;
    uint64_t shortest;
    atomic_uint_fast64_t longest;
};

static int check_starts(void *context, uint64_t first, uint64_t end, struct error *err) {
    struct starts_check *check = context;
    const uint64_t *at = check->starts->at;
    uint64_t longest = 0;
    for (uint64_t run = first; run < end; run++) {
        uint64_t length = at[run + 1] - at[run];
        if (at[run + 1] < at[run] || length < check->shortest)
            return array_fault(&check->starts->array, run + 1, err,
                               "is %" PRIu64 ", and should be at least %" PRIu64
                               " more than the one before, which is %" PRIu64,
                               at[run + 1], check->shortest, at[run]);
        longest = MAX(longest, length);
    }
    uint_fast64_t known = atomic_load(&check->longest);
    while (known < longest && !atomic_compare_exchange_weak(&check->longest, &known, longest))
        continue;
    return 0;
}

int verify_starts(const struct verify_job *job, const char *group, const char *part, uint64_t runs,
                  uint64_t shortest, struct index_starts *starts, struct error *err) {
    if (runs == ANY_COUNT)
        runs = MAX(store_count(job->store, group, part, sizeof *starts->at), 1) - 1;
    *starts = (struct index_starts){.runs = runs};
    TRY(verify_array(job, group, part, sizeof *starts->at, runs + 1, &starts->array, err));
    starts->at = starts->array.items;
    if (starts->at[0] != 0)
        return array_fault(&starts->array, 0, err, "is %" PRIu64 ", and should be 0",
                           starts->at[0]);
    struct starts_check check = {.starts = starts, .shortest = shortest};
    TRY(verify_in_pieces(job, runs, runs * sizeof *starts->at, check_starts, &check, err));
    starts->total = starts->at[runs];
    starts->longest = atomic_load(&check.longest);
    return 0;
}

int verify_starts_total(const struct index_starts *starts, uint64_t total, struct error *err) {
    if (starts->total == total) return 0;
    return array_fault(&starts->array, starts->runs, err, "is %" PRIu64 ", and should be %" PRIu64,
                       starts->total, total);
}

static inline bool is_outside(uint32_t word, struct word_range range) {
    return word - range.least > range.most - range.least;
}

int verify_words(const struct index_array *rows, const struct word_range *ranges, uint64_t first,
                 uint64_t end, struct error *err) {
    assert(end <= rows->count);
    size_t width = rows->item_size / sizeof(uint32_t);
    for (uint64_t row = first; row < end; row++) {
        const uint32_t *words = (const uint32_t *)rows->items + row * width;
        uint32_t faults = 0;
        for (size_t i = 0; i < width; i++) faults += is_outside(words[i], ranges[i]);
        if (!faults) continue;
        size_t i = 0;
        while (!is_outside(words[i], ranges[i])) i++;
        return array_fault(rows, row, err,
                           "has %" PRIu32 " in word %zu, which should be from %" PRIu32
                           " to %" PRIu32,
                           words[i], i, ranges[i].least, ranges[i].most);
    }
    return 0;
}

struct row_check {
    const struct index_array *rows;
    const struct word_range *ranges;
};

static int check_rows(void *context, uint64_t first, uint64_t end, struct error *err) {
    const struct row_check *check = context;
    return verify_words(check->rows, check->ranges, first, end, err);
}

int verify_rows(const struct verify_job *job, const struct index_array *rows,
                const struct word_range *ranges, uint64_t count, struct error *err) {
    struct row_check check = {.rows = rows, .ranges = ranges};
    return verify_in_pieces(job, count, count * rows->item_size, check_rows, &check, err);
}
