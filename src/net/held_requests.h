/* held_requests: the requests that wait while their user's name is being looked up, in the order in
 * which they came. Loop thread only. */
#pragma once
#include "base/array.h"
#include "net/address.h"

/* All zeros is empty. */
struct held_requests {
    struct array list;
};

/* Takes a reference to request. Fails with -EAGAIN if too many are waiting already. */
int held_requests_add(struct held_requests *held, const struct address *from, json_t *request,
                      struct error *err);

/* Empties the list, and calls take for each request that it had, unless take is NULL. take may add
 * them again. */
void held_requests_release(struct held_requests *held,
                           void (*take)(void *context, struct address *from, json_t *request),
                           void *context);
