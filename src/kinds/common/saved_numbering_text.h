/* saved_numbering_text: the text form of a saved numbering, which is two delimited columns: a name
 * and an id, in either order. Kinds read it through saved_numbering_read. */
#pragma once
#include "base/strtab.h"
#include "kinds/kind.h"

/* How to read text files whose fields are names, which may hold any character. */
extern const struct text_defaults name_text_defaults;

/* Adds the names to an empty table, in the order of their ids. key is the config key that names the
 * files, for messages. If either column could be the ids, and that makes a difference, the first is
 * taken with a warning if may_guess, and otherwise the file is refused. */
int saved_numbering_read_text(struct strtab *names, const struct index_job *job, const char *key,
                              const struct source_files *files, bool may_guess, struct error *err);
