/* settings_check: the checks of a dataset's source settings that their table cannot express. */
#pragma once
#include "source/settings.h"

/* On failure, *culprit is the config key at fault. */
int source_settings_check(const struct source_settings *settings, const char **culprit,
                          struct error *err);
