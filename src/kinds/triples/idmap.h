/* idmap: a file of names and their ids, in either order, that fixes a numbering. */
#pragma once
#include "base/strtab.h"
#include "kinds/kind.h"

/* For files whose fields are names, which may hold any character. */
extern const struct text_defaults idmap_name_defaults;

/* Adds the names to an empty table, in the order of their ids. key is for messages. */
int idmap_read(struct strtab *names, const struct index_job *job, const char *key,
               const json_t *paths, struct error *err);
