/* lookup_page: the answer to a lookup request. A lookup is sent in pages, so that a large one does
 * not hold up the loop. Loop thread only. */
#pragma once
#include "batch/version.h"

/* Sets *fields to those of the reply with the names from id start on, or to NULL if out of memory.
 */
int lookup_page(const struct version *version, const char *name, size_t start, json_t **fields,
                struct error *err);
