/* daemon_pid: finds the process that serves an ipc endpoint, from the kernel's own account. The pid
 * that a daemon reports may be another process's here, if the daemon is in a container. */
#pragma once
#include <sys/types.h>

#include "base/error.h"

/* timeout_seconds may be infinite. */
int daemon_pid_find(const char *endpoint, double timeout_seconds, pid_t *pid, struct error *err);
