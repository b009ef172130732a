/* fitting: fits dictionaries and buckets in the one pass that a pipe allows. Until it is sure which
 * rows are the first to train on, rows wait on disk as drafts, their values numbered as they come.
 */
#pragma once
#include "kinds/clicks/splits.h"
#include "kinds/common/numbering.h"

struct fitting {
    struct encoder *encoder;
    struct splits *splits;
    uint64_t most; /* rows to fit on */
    uint64_t rows; /* drafted */
    struct spool drafts;
    struct numbering *numberings; /* for each categorical field */
    uint64_t **ids; /* for each of its numbers: its count among the fitted rows, later its id */
    struct array *orders; /* uint32_t: its numbers, by first appearance among those rows */
    struct array buffer;
};

/* Call fitting_free after success or failure, once no thread is reading. */
int fitting_init(struct fitting *fitting, struct encoder *encoder, struct splits *splits,
                 struct error *err);
void fitting_free(struct fitting *fitting);

/* The two steps of a source's sink. drafts is what rows_encode made of the block. */
int fitting_prepare(struct fitting *fitting, size_t worker, const struct source_block *block,
                    struct error *err);
int fitting_commit(struct fitting *fitting, size_t worker, const struct array *drafts,
                   struct error *err);

/* Whether later rows can make no difference to the fit. */
static inline bool fitting_is_ready(const struct fitting *fitting) {
    return fitting->rows >= fitting->splits->head + fitting->most + fitting->splits->tail;
}

/* Fits the encoder, and passes the drafts on to the splits as finished rows. Some must be training
 * rows. Other threads may still be in fitting_prepare. */
int fitting_finish(struct fitting *fitting, struct error *err);
