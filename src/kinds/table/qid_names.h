/* qid_names: numbers the qids of a table that has them as text, by first appearance in any split.
 * For each block, call qid_names_prepare and then qid_names_commit. */
#pragma once
#include "kinds/common/numbering.h"
#include "kinds/kind.h"

/* All zeros is empty. */
struct qid_names {
    struct numbering numbering;
    struct array numbers; /* uint32_t: of the block being committed */
    struct array qids;    /* int64_t: the same */
};

/* Any thread may call this, with its own worker. The block may lack the column. */
int qid_names_prepare(struct qid_names *names, size_t worker, const struct source_block *block,
                      size_t column, struct error *err);

/* Sets *qids to the numbers of the worker's block, which last until the next call, or to NULL if it
 * lacks the column. Blocks must come one at a time, in file order. */
int qid_names_commit(struct qid_names *names, size_t worker, const int64_t **qids,
                     struct error *err);

int qid_names_write(const struct qid_names *names, const struct index_job *job, struct error *err);
void qid_names_free(struct qid_names *names);
