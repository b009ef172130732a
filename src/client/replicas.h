/* replicas: the endpoints of a client, and which one to try next when a daemon is silent or refuses
 * a request. A single daemon is a list of one. A link owns its replicas, and only the link's thread
 * uses them. */
#pragma once
#include <jansson.h>

#include "base/error.h"

struct replicas {
    json_t *given; /* an array of at least one string */
    json_t
        *endpoints; /* the same in the order of trying, with those last that were lately silent */
    size_t current; /* the index of the endpoint in use */
    /* The endpoints sorted, with ", " between them. It is the same for any order of one list. */
    char *name;
    size_t refusals; /* how many replicas in a row have refused */
    /* The refusal to report if no replica answers; its code is 0 if there has been none since the
     * last answer. A temporary refusal is kept over others, because waiting may then help. */
    struct error refusal;
};

/* list has endpoints with commas between them. If it is NULL, this takes FEEDERD_ENDPOINT, or else
 * waits up to timeout_seconds for the user's or the system's socket to exist.
 * Call replicas_free after success or failure. */
int replicas_init(struct replicas *replicas, const char *list, double timeout_seconds,
                  struct error *err);
void replicas_free(struct replicas *replicas);

size_t replicas_count(const struct replicas *replicas);

/* The endpoint that comes this many places after the one in use, going round the list. */
const char *replicas_after_current(const struct replicas *replicas, size_t places);
const char *replicas_current(const struct replicas *replicas);

/* Reorders the endpoints so that the ranks of a job spread evenly over them, and so do the ranks of
 * a replica that is lost. */
int replicas_spread(struct replicas *replicas, size_t rank, struct error *err);

/* Forgets the refusals so far. */
void replicas_reset_refusals(struct replicas *replicas);

/* Leaves a silent replica for the next. Returns -ECONNRESET, which asks for a new connection. */
int replicas_on_silence(struct replicas *replicas, struct error *err);

/* Takes the current replica's refusal in err. If another replica might accept the request, moves on
 * and returns -ECONNRESET. Otherwise leaves the refusal to report in err, and returns its code. */
int replicas_on_refusal(struct replicas *replicas, struct error *err);
