/* check: what "feederd --check" does. It tests what a config refers to, without reading any data.
 */
#pragma once
#include "config/config.h"

/* Checks the cache folder, the socket paths, the authorized keys and each dataset's files, and
 * prints or logs a line for each dataset. It changes the current folder to the config's. */
int check_config(const struct config *config, struct error *err);
