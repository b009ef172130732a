/* variables: expands ${NAME} and ${NAME:-DEFAULT} from the environment, in the config's paths and
 * endpoints. Any other "$" is an ordinary character. */
#pragma once
#include "base/options.h"

struct variable_rules {
    const char *folder; /* where relative paths start */
    /* An unset variable stays as it is written, with a warning. Otherwise it is an error. */
    bool may_be_unset;
};

/* Expands, in place, those members of the object given that the table marks as paths. On failure
 * *culprit is the key at fault. */
int variables_expand(json_t *given, const struct option_spec *table, struct variable_rules rules,
                     const char **culprit, struct error *err);
