/* resolver: turns the host name of a TCP endpoint into addresses.
 *
 * ZeroMQ would do so on the thread that carries a link's connections, so a slow name server would
 * hold up the other replicas too. Here each lookup runs on a thread of its own. Its result is kept
 * for the whole process, so it is of use even if the link that asked has moved on. */
#pragma once
#include <jansson.h>

#include "wire/endpoint.h"

/* How long to try an address that accepts no connection: at first, and once all have been tried. */
enum { RESOLVER_TRY_SECONDS = 1, RESOLVER_RETRY_SECONDS = 4 };

/* A link's choice among the addresses of a name. Starts as all zeros. */
struct resolver {
    json_t *failed_addresses; /* by endpoint, how often an address has been given up */
    double patience_seconds;  /* for the address that was chosen last */
    char failure[400];        /* why the last name had no address, for a message; or "" */
};

/* False for an ipc endpoint, and for a TCP one that has a numeric address. */
bool resolver_has_name(const char *endpoint);

/* Looks the name up, and waits for up to so many seconds. Returns 1 after setting *numeric to the
 * endpoint with an address for its name. If there is none, it waits for all that time and returns
 * 0.
 */
int resolver_resolve(struct resolver *resolver, const char *endpoint, double seconds,
                     struct endpoint *numeric, struct error *err);

/* Makes the next call for that endpoint choose its next address. */
void resolver_give_up_address(struct resolver *resolver, const char *endpoint);

void resolver_free(struct resolver *resolver);
