/* fingerprints: a mixture's fingerprint, which is "NAME=FINGERPRINT" for each part, with commas
 * between them. */
#pragma once
#include "batch/version.h"

/* NULL if out of memory. */
json_t *fingerprints_join(struct version *const *versions, size_t count);

/* A new object from each name to its fingerprint. Text in another form gives no names, or only the
 * first few. NULL if out of memory. */
json_t *fingerprints_split(const char *text);
