/* verifying: the steps that every kind's `verify` takes on the arrays of an index from outside.
 * Each fails with -EBADMSG, and a message that names the array, the item and what is wrong. */
#pragma once
#include <inttypes.h>

#include "kinds/common/verify_info.h"

struct verify_job {
    const store_t *store;
    struct info_value info; /* whose kind, rows and lookups have been checked */
    size_t threads;
};

static inline struct verify_job verify_job_of(const store_t *store, const json_t *info,
                                              size_t threads) {
    return (struct verify_job){.store = store, .info = info_root(info, "info"), .threads = threads};
}

/* An array whose size has been checked, but not its content. */
struct index_array {
    const char *group, *part;
    const void *items;
    uint64_t count;
    size_t item_size; /* in bytes */
};

/* Finds an array of exactly count items. count may be ANY_COUNT, unless item_size is 0. */
int verify_array(const struct verify_job *job, const char *group, const char *part,
                 size_t item_size, uint64_t count, struct index_array *array, struct error *err);

/* Copies an array that is one struct. */
int verify_struct(const struct verify_job *job, const char *group, const char *part, void *out,
                  size_t size, struct error *err);

/* For an array whose mere presence would change how the index is served. */
int verify_no_array(const struct verify_job *job, const char *group, const char *part,
                    struct error *err);

/* Checks that no split that has this array, with anything in it, is left out of the info. */
int verify_splits_listed(const struct verify_job *job, const char *part, struct error *err);

/* Fills err, and evaluates to -EBADMSG. The format says what is wrong with the item. */
#define array_fault(array, item, err, ...)                                                         \
    (array_format_fault(array, item, err, __VA_ARGS__), error_code(-EBADMSG))
PRINTF(4, 5)
void array_format_fault(const struct index_array *array, uint64_t item, struct error *err,
                        const char *format, ...);

/* For an array of one struct, whose member called name must be from least to most. */
int verify_member(const char *group, const char *part, const char *name, int64_t value,
                  int64_t least, int64_t most, struct error *err);

/* Checks the items [first, end) of something. */
typedef int verify_piece_fn(void *context, uint64_t first, uint64_t end, struct error *err);

/* Calls check for count items, in pieces and on the job's threads. The items take about this many
 * bytes of the file together. */
int verify_in_pieces(const struct verify_job *job, uint64_t count, uint64_t bytes,
                     verify_piece_fn *check, void *context, struct error *err);

/* Checks that each item, a uint16_t or a uint32_t, is below bound. */
int verify_ids(const struct verify_job *job, const struct index_array *array, uint64_t bound,
               struct error *err);

/* An array of uint64_t that says where each of some runs starts, with one more entry for the end.
 */
struct index_starts {
    struct index_array array;
    const uint64_t *at; /* [runs + 1] */
    uint64_t runs;
    uint64_t total, longest; /* of the runs' lengths */
};

/* Checks that the first run starts at 0, and that none is shorter than shortest. runs may be
 * ANY_COUNT. */
int verify_starts(const struct verify_job *job, const char *group, const char *part, uint64_t runs,
                  uint64_t shortest, struct index_starts *starts, struct error *err);

/* Checks that the last run ends at total. */
int verify_starts_total(const struct index_starts *starts, uint64_t total, struct error *err);

/* The values that one 32-bit word of a row may have. */
struct word_range {
    uint32_t least, most;
};

#define ANY_WORD ((struct word_range){0, UINT32_MAX})

/* Checks the items [first, end) of an array of rows. ranges has an entry for each word of a row. */
int verify_words(const struct index_array *rows, const struct word_range *ranges, uint64_t first,
                 uint64_t end, struct error *err);

/* The same for the first count rows, on the job's threads. */
int verify_rows(const struct verify_job *job, const struct index_array *rows,
                const struct word_range *ranges, uint64_t count, struct error *err);

/* Whether a float is the number of one of count classes or categories. */
static inline bool is_number_below(float value, uint64_t count) {
    return value >= 0 && (double)value < (double)count && value == (float)(uint64_t)value;
}
