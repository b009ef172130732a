/* admission: whether there is room for a further stream. Loop thread only. */
#pragma once
#include "stream/stream.h"

/* Fails with -EBUSY if the client, or the daemon, has all the streams that it may. Like the next
 * function, it may close the streams of trainers that have died. */
int admission_check(struct streams *streams, const struct client_name *client, struct error *err);

/* Closes the streams of trainers that have died, to make room. */
void admission_find_dead_streams(struct streams *streams);
