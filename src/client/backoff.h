/* backoff: the pause between two attempts at something that has to wait, such as opening a dataset
 * that is still loading. It keeps no state, so any thread may call it. */
#pragma once
#include "base/error.h"

/* Sleeps for 5 ms for each attempt that has failed so far, and for at most 100 ms. Returns -EINTR
 * if a signal handler cuts the pause short. */
int backoff_pause(size_t failed_attempts, struct error *err);
