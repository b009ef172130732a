/* server: starts the parts of the daemon on one libuv loop, runs it, and stops them in order. */
#pragma once
#include "config/config.h"

/* Serves until SIGTERM or SIGINT or, if parent is not 0, until that process has ended. SIGHUP
 * reloads. */
int server_run(const struct config *config, pid_t parent, struct error *err);

/* Loads the datasets and prints what was read, without serving. Fails if any of them fails. flags
 * is the arguments' index_flags. */
int server_index(const struct config *config, const json_t *flags, pid_t parent, struct error *err);
