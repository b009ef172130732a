/* saved_numbering_text: the text form of a saved numbering, which is two delimited columns: a name
 * and an id, in either order. Kinds read it through saved_numbering_read. */
#pragma once
#include "base/strtab.h"
#include "kinds/kind.h"

/* How to read text files whose fields are names, which may hold any character. */
extern const struct text_defaults name_text_defaults;

struct numbering_text {
    const char *key; /* the config key that names the files, for messages */
    const struct source_files *files;
    /* If either column could be the ids, and that makes a difference, the first is taken with a
     * warning. Otherwise such a file is refused. */
    bool may_guess;
    bool names_are_ids; /* the setting 'ids' applies to them, as it does not to words */
};

/* Adds the names to an empty table, in the order of their ids. */
int saved_numbering_read_text(struct strtab *names, const struct index_job *job,
                              const struct numbering_text *text, struct error *err);
