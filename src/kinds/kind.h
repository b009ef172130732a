/* kind: the interface between the daemon and one kind of dataset, such as interactions or table.
 *
 * A kind does three things. `index` turns the rows of a dataset's files into the arrays of an index
 * file. `plan` turns a stream's options into its columns and the number of samples in an epoch.
 * `fill` turns sample numbers into the rows of a batch. Shuffling, epochs, ranks, padding and
 * resuming are done for every kind in batch/. The helpers that kinds share are in kinds/common/. */
#pragma once
#include <string.h>

#include "kinds/column.h"
#include "sample/kernels.h"
#include "sample/order.h"
#include "source/source.h"
#include "source/subwords/subwords.h"
#include "store/pages.h"
#include "store/store.h"
#include "store/writer.h"

/* Where the parts of a dataset are kept, and which of them to build. A part is one source file,
 * read and encoded. */
struct part_settings {
    const char *location; /* a folder or a URL; NULL for the cache, which is the scratch folder */
    /* With shards above 0, `index` builds only this shard's share of the parts, and no index. */
    uint32_t shard, shards;
};

/* What a kind's `index` is given. It runs in the indexer process. */
struct index_job {
    const void *settings; /* the kind's own struct, filled from its table of settings */
    const struct source_settings *source;
    const struct source_files *files; /* [FILE_LISTS], starting with those of each split */
    size_t threads;
    struct report *report; /* its notes are kept in the index */
    struct report
        *remarks; /* for what is true only of this run, such as the parts that it reused */
    const char *scratch_folder;
    subwords_t *subwords; /* NULL unless the kind's subwords_keys names a tokenizer */
    store_writer_t *writer;
    const json_t *keys; /* the dataset's config keys, in one spelling and with their defaults */
    struct part_settings parts;
    json_t *parts_used; /* an array, which gets the names of the dataset's parts in the cache */
    json_t *info;       /* what clients see as the dataset's info, which the kind adds to */
};

/* A text attribute of each batch that goes through a list of values, such as the side that a batch
 * of triples corrupts. A step has the value at (epoch + step) % count. */
struct batch_attribute {
    const char *name; /* NULL if the kind's batches have none */
    const char *const *values;
    size_t count;
};

struct row_block;

/* Names, with pages_want, the bytes of the index that filling some rows will read, so that a disk
 * can fetch them together. Of the rows it gets only the draw key and the samples.
 *
 * Some bytes say where others are. So it is called for stage 0, 1 and so on while it returns true,
 * and should read only what an earlier stage has named. Whatever it leaves out is still read, but a
 * page at a time. Like `fill`, it runs on several workers at once, and allocates nothing. */
typedef bool kind_locate_fn(const void *context, const struct row_block *rows, size_t stage,
                            struct pages *pages);

enum { PLAN_SHARED_TABLES = 3 }; /* the most that one plan can have */

/* The kind's part of a stream's plan. Its `plan` runs at each open, on a worker, so it should take
 * no pass over the data. What needs one goes in the index, or in a shared_table. */
struct kind_plan {
    /* Set before the kind is called. */
    const store_t *store;
    const json_t *info;
    enum split split;
    uint64_t batch_size;
    void *context;    /* the kind's own struct: the stream's options, and whatever `fill` needs */
    json_t *resolved; /* all of the stream's options, with their defaults */

    /* Set by the kind. */
    uint64_t samples; /* in an epoch, over all ranks */
    /* Each rank keeps an equal range of the samples and shuffles only that. Otherwise all ranks
     * take their rows from one shuffle. */
    bool partitioned;
    struct batch_attribute attribute;
    /* NULL if neighbouring samples read neighbouring bytes of the index. Otherwise it says why not,
     * as a clause such as "keep_negatives draws rows from all over the data". */
    const char *why_scattered;
    kind_locate_fn *locate; /* NULL if the kind cannot tell */
    uint64_t sample_bytes;  /* with locate: about how many bytes it names for a sample */

    /* Set through the helpers in kinds/common/. */
    struct batch_column *columns;
    size_t column_count;
    bool out_of_memory; /* a column could not be added */
    struct shared_table *shared_tables[PLAN_SHARED_TABLES];
    size_t shared_table_count;
};

/* Up to SAMPLE_BLOCK consecutive rows of a batch, none of them padding. A block may start at any
 * row. The blocks of a batch are filled in any order, on several threads at once. */
struct row_block {
    uint64_t draw_key; /* a random draw depends on this and the sample number, and nothing else */
    size_t attribute;  /* the index of the batch's value in the plan's attribute */
    const uint64_t *samples; /* [count] */
    size_t count;
    uint64_t first; /* the index in the batch of the first of these rows */
    const struct order
        *order; /* gives the batch's other samples; only for a chunked or jagged column */

    /* These two have an entry for each column, in the order added. Only `fill` may use them. */

    /* Where the first of these rows goes, or NULL if the stream has not selected the column.
     * A trainer may change this memory at any moment, so a kind must never read it. It keeps its
     * own copy of any value that it needs again. */
    void *const *columns;
    const uint64_t *widths; /* the values in a row in this batch, unless the column is ragged */

    /* The pointer of a jagged column is to the start of its whole array. The value of the first of
     * these rows is at f * order->rows + first for field f, and at list_starts[n] for list n. */
    const uint64_t *list_starts;
};

/* Writes a column that has one value of value_size bytes for each row, unless it is NULL. */
static inline void row_block_put(const struct row_block *rows, size_t column, const void *values,
                                 size_t value_size) {
    if (rows->columns[column]) memcpy(rows->columns[column], values, rows->count * value_size);
}

/* The float 1, in an index that holds floats among other 32-bit words. */
#define FLOAT_ONE_BITS UINT32_C(0x3F800000)

/* A list of names that ends with NULL. */
#define KIND_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Whether a list that ends in NULL has the name. The list itself may be NULL. */
bool kind_names_include(const char *const *names, const char *name);

/* What it takes for one model to read the batches of two datasets alike. Both must have the same
 * lookups. Any of these may be NULL. */
struct kind_meaning {
    const char *const
        *own_lookups; /* those that only tell a dataset's rows apart, and may differ */
    /* Fields of the info that must be the same, but for the counts "unknown", "missing" and
     * "bad_rows" within them. */
    const char *const *fields;
    /* A lookup that a dataset may lack, provided that its capacity is no greater. */
    const char *optional_lookup;
    const char *capacity; /* a field of the info whose greatest value suits all the datasets */
    /* The field that has each split's size, in a unit that samples are roughly in proportion to.
     * It is "rows" by default. */
    const char *size;
};

struct kind {
    const char *name;

    /* The config keys of the kind's datasets, and the size of the struct that they fill. */
    const struct option_spec *settings;
    size_t settings_size;
    /* Checks what the table of settings cannot. On failure *culprit is the config key at fault. */
    int (*check)(const void *settings, const struct source_settings *source, const char **culprit,
                 struct error *err);

    /* The pretrained tokenizer that the settings name, if any. A kind without one leaves it NULL.
     */
    struct subwords_keys (*subwords_keys)(const void *settings);

    int (*index)(const struct index_job *job, struct error *err);
    bool has_parts; /* `index` heeds the job's part_settings */
    /* Checks an index from outside: every size, offset and id in its arrays and its info, so that
     * no stream can read or write out of bounds, hang, or fail an assert. It fails with -EBADMSG.
     */
    int (*verify)(const store_t *store, const json_t *info, size_t threads, struct error *err);
    /* The lookups NAME whose ids a config key NAME_map can keep stable. NULL-terminated, or NULL.
     */
    const char *const *mapped_lookups;
    /* For a kind whose lookups are the dictionaries of its columns: what keeps their ids stable. */
    const char *dictionary_remedy;
    struct kind_meaning meaning;
    /* The version of the arrays that `index` writes, from 0. Raise it when their names, types or
     * meaning change, so that caches are rebuilt. The sources of an older index may be gone, so
     * `plan` must go on reading every earlier layout. store_layout says which one it was given. */
    uint32_t layout;

    /* The stream options for each split, or NULL for a split that the kind cannot have. They fill
     * the plan's context, which is a zeroed struct of context_size bytes. */
    const struct option_spec *options[SPLIT_COUNT];
    size_t context_size;
    int (*plan)(struct kind_plan *plan, struct error *err);

    /* The last two run on several workers at once. They cannot fail, and allocate nothing. */

    /* Gives the number of values that each row has in the trimmed, ragged or jagged columns that
     * were declared with length_id. A kind without such columns leaves it NULL. */
    void (*row_lengths)(const void *context, const struct row_block *rows, size_t length_id,
                        int64_t *lengths);
    void (*fill)(const void *context, const struct row_block *rows);
};

extern const struct kind *const kind_table[]; /* NULL-terminated */

int kind_find(const char *name, const struct kind **kind, struct error *err);
