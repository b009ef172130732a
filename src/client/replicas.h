/* replicas: a client's endpoints, and which to try next when one is silent or refuses. */
#pragma once
#include <jansson.h>

#include "base/error.h"

struct replicas {
    json_t *endpoints; /* in the order of trying */
    size_t at;
    size_t refusals;      /* in a row */
    struct error refusal; /* the most hopeful since the last answer; its code is 0 for none */
};

/* From endpoints with commas between them. Call replicas_free after success or failure. */
int replicas_init(struct replicas *replicas, const char *list, struct error *err);
void replicas_free(struct replicas *replicas);

static inline size_t replicas_count(const struct replicas *replicas) {
    return json_array_size(replicas->endpoints);
}

static inline const char *replicas_current(const struct replicas *replicas) {
    return json_string_value(json_array_get(replicas->endpoints, replicas->at));
}

/* Orders them so that ranks are spread evenly, and so are those of a replica that is lost. */
int replicas_spread(struct replicas *replicas, size_t rank, struct error *err);

void replicas_answered(struct replicas *replicas);

/* These move on to the next replica and return -ECONNRESET. The second instead returns the error,
 * when another replica could not do better, or when all have refused. */
int replicas_silent(struct replicas *replicas, struct error *err);
int replicas_refused(struct replicas *replicas, struct error *err);
