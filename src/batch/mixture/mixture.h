/* mixture: which datasets a stream draws from, by what weights, and how far each has come.
 *
 * Rows are numbered across epochs here. A *phase* is the rows from one change of the weights to the
 * next, so the state needs only the current phase and the parts' counts at its start. */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "sample/mixer.h"

struct mixture {
    /* The parts, in the bytewise order of their names. */
    size_t count;
    const char *names[MIXER_PART_LIMIT];
    uint64_t weights[MIXER_PART_LIMIT];
    uint64_t counts[MIXER_PART_LIMIT]; /* the rows that each gave before this phase */

    uint64_t samples; /* in an epoch; 0 until a state or the plan has set it */
    uint64_t phase;   /* the number of changes so far */
    uint64_t start;   /* the first row of this phase */
    /* A hash of all the phases before this one, by which a job's ranks are compared. */
    uint64_t previous;
    struct mixer mixer;

    json_t *next_weights; /* that the client has asked to change to, until that is done; or NULL */
    json_t *held;         /* an object, whose keys the names point to */
};

/* Reads the parts of a request: those of its "state" if it has one, and else those of its
 * "dataset", along with any that its "weights" add. *mixture is NULL after a failure. */
int mixture_read(struct mixture **mixture, const json_t *request, struct error *err);

/* Clears *mixture, which may be NULL already. */
void mixture_free(struct mixture **mixture);

/* Prepares the mixer for the current phase. key must be the same for all of a stream's phases. */
void mixture_prepare(struct mixture *mixture, uint64_t key);

/* Starts a phase with next_weights at a row of the current one. */
void mixture_change(struct mixture *mixture, uint64_t row, uint64_t key);

/* A part's share of the rows, from 0 to 1. */
double mixture_share(const struct mixture *mixture, size_t part);

/* The member "mixture" of a state. NULL if out of memory. */
json_t *mixture_write(const struct mixture *mixture);

/* The start of a text such as "code=0.3,web=0.7", for messages and status. */
struct excerpt mixture_name(const struct mixture *mixture);
