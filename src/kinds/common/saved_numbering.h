/* saved_numbering: reads a file that fixes the id of each name, such as a user_map.
 *
 * The file is either JSON (a list of names, or an object from name to id) or text with a name and
 * an id on each line. Its content tells which. In both, the ids are 0 to n - 1, each used once. */
#pragma once
#include "base/strtab.h"
#include "kinds/kind.h"

struct saved_numbering {
    const char *key;     /* the config key that names the file, for messages */
    const json_t *paths; /* the value of that key */
    /* The names that the first ids must have. NULL-terminated, or NULL for none. */
    const char *const *reserved;
    /* Whether text is the usual form for this key. A FIFO, which can be read only once, is taken to
     * have the usual form. Where that is text, a file in which either column could be the ids loads
     * with a warning, and otherwise it is refused. */
    bool usually_text;
};

/* Adds the names, other than the reserved ones, to an empty table in the order of their ids. The
 * caller frees the table after success or failure. */
int saved_numbering_read(struct strtab *names, const struct index_job *job,
                         const struct saved_numbering *saved, struct error *err);
