/* ring_mapping: a client's view of its stream's ring in shared memory. See "Shared memory" in
 * docs/protocol.md. Whoever opened the mapping owns it, and one thread at a time may use it. */
#pragma once
#include <jansson.h>
#include <sys/types.h>

#include "base/error.h"

/* All zeros is no mapping. */
struct ring_mapping {
    char *base;
    size_t size;
    pid_t pid; /* of the process that has it; a forked child does not */
};

/* Fetches the memory that an "opened" reply describes, from the socket beside an ipc endpoint. It
 * waits for at most timeout_seconds. */
int ring_mapping_open(struct ring_mapping *mapping, const char *endpoint, const json_t *opened,
                      double timeout_seconds, struct error *err);

/* Does nothing if there is no mapping. */
void ring_mapping_close(struct ring_mapping *mapping);

/* Finds the bundle that the header of a "data" reply names. */
int ring_mapping_find(const struct ring_mapping *mapping, const json_t *header, struct span *bytes,
                      struct error *err);

/* Whether that bundle has been valid up to now. Ask after copying it. */
bool ring_mapping_still_has(const struct ring_mapping *mapping, const json_t *header);
