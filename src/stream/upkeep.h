/* upkeep: ends the streams that may not go on, or that nobody reads any more. Loop thread only. */
#pragma once
#include "stream/stream.h"

/* Call a few times a second. It closes the streams that are idle or whose peer is gone, and has
 * those reopened whose index is damaged or replaced. */
void upkeep_tick(struct streams *streams);

/* Call when the settings, the keys or a user's groups have changed. It ends the streams of clients
 * that may no longer read them, and the newest of those that are above their limits. It also fits
 * the rings to the memory that they may have. */
void upkeep_review(struct streams *streams);
