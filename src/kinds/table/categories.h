/* categories: turns the categorical columns of a table into features.
 *
 * Each column is a field of an encoder, whose dictionary has the values of all training rows in
 * order of first appearance. A feature is its value's place in the dictionary, or NaN if the value
 * is empty or not there. A row's features are known as soon as it is committed, so rows need not
 * wait on disk as they do in encoder/fitting.h.
 *
 * For each block, call categories_prepare and then categories_commit. Between the training rows and
 * those of other splits, call categories_finish_fit. */
#pragma once
#include "kinds/common/numbering.h"
#include "kinds/encoder/rows.h"
#include "kinds/kind.h"

struct categories {
    struct encoder encoder;
    struct row_format format; /* its columns must be the first of the request */

    /* The rest is private. These two have an entry for each field. */
    struct numbering *numberings; /* NULL once the dictionaries are fitted */
    uint32_t *feature_indices;    /* its place in a row of features */

    struct row_buffer ids[THREAD_LIMIT]; /* each worker's block, as the encoder's rows */
    struct array numbers;                /* uint32_t: one column of the block being committed */
    struct array values;                 /* float: the features of that block */
};

/* names is the config key 'categorical', which may be NULL. The struct must not move afterwards.
 * Call categories_free after success or failure. */
int categories_init(struct categories *categories, const json_t *names, struct error *err);
void categories_free(struct categories *categories);

/* Any thread may call this, with its own worker. */
int categories_prepare(struct categories *categories, size_t worker,
                       const struct source_block *block, struct error *err);

/* For a block from a part: fails with -EBADMSG unless its rows have a place for each category. */
int categories_check_block(const struct categories *categories, const struct source_block *block,
                           struct error *err);

/* Sets *features to those of the block, with the categories filled in. They last until the next
 * call, and sparse rows may now have NaN in them. Blocks must come one at a time, in file order. */
int categories_commit(struct categories *categories, size_t worker,
                      const struct source_block *block, struct block_features *features,
                      struct error *err);

int categories_finish_fit(struct categories *categories, struct error *err);

/* Writes the lookups and the places of the features, and adds both to the info. */
int categories_write(const struct categories *categories, const struct index_job *job,
                     struct error *err);
