/* server: puts the parts of the daemon together on one loop, and takes them apart again. */
#pragma once
#include "config/config.h"

/* Serves until SIGTERM or SIGINT or, if parent is not 0, until that process is gone. SIGHUP
 * reloads. */
int server_run(const struct config *config, pid_t parent, struct error *err);

/* Only loads the datasets, printing what was read. Fails if any of them does. */
int server_index(const struct config *config, struct error *err);
