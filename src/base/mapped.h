/* mapped: reads a mapped file without being killed by it. If the file is cut short, or its disk
 * fails, a read raises SIGBUS. Safe on any thread. */
#pragma once
#include "base/text.h"

/* Calls read, and returns true if it ran to its end. If it touches a page of mapping that is gone,
 * it is abandoned on the spot, so it must hold no lock then. What it has allocated is lost. Calls
 * may be nested. */
bool mapped_try(struct span mapping, void (*read)(void *context), void *context);
