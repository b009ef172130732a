/* cpus: how many CPUs this process can keep busy, and how much memory it can fill. */
#pragma once
#include <stdint.h>

/* The CPUs that it may run on, or fewer if a cgroup has a quota of CPU time, as in a container. A
 * quota is rounded up to whole CPUs. The result is at least 1. */
int64_t cpus_available(void);

/* The bytes of the machine's memory, or fewer if a cgroup has a limit. */
int64_t memory_available(void);
