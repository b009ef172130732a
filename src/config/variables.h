/* variables: expands ${NAME} and ${NAME:-DEFAULT} from the environment, in the config's paths and
 * endpoints. Any other "$" is an ordinary character. */
#pragma once
#include "base/options.h"

/* Expands, in place, those members of the object given that the table marks as paths. Relative
 * paths start at folder. On failure *culprit is the key at fault. */
int variables_expand(json_t *given, const struct option_spec *table, const char *folder,
                     const char **culprit, struct error *err);
