/* weights: the parts that a client asks to mix, with their weights as exact whole numbers. */
#pragma once
#include <jansson.h>

#include "base/error.h"

/* Whether a request's "dataset" could be a mixture: a map, or text such as "web=0.7,code=0.3". */
bool weights_may_be_in(const json_t *dataset);

/* Reads either form. *weights is an object that the caller releases, or NULL after a failure. Its
 * numbers are in the ratios of the decimals that the user wrote, to 16 digits of the largest. They
 * have no common factor, and add up to between 1 and 2^62. */
int weights_read(const json_t *given, json_t **weights, struct error *err);
