/* saved_numbering: reads a numbering that a user has kept: the JSON list of names that
 * `feederctl --json lookup` prints, or a JSON map from name to id. */
#pragma once
#include "base/strtab.h"
#include "kinds/kind.h"

/* paths is the value of the key that names the file. Its first names must be the reserved ones
 * (NULL-terminated, or NULL for none); the rest fill an empty table, in order. */
int saved_numbering_read(struct strtab *names, const struct index_job *job, const json_t *paths,
                         const char *const *reserved, struct error *err);
