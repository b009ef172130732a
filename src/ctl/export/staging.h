/* staging: writes files for a folder out of sight, and puts them there only once all are whole. */
#pragma once
#include <limits.h>

#include "base/error.h"

enum { STAGING_FILES = 8 };

struct staging {
    char folder[PATH_MAX], hidden[PATH_MAX + 32];
    bool folder_exists, may_replace;
    char names[STAGING_FILES][32];
    size_t count;
    FILE *open; /* the last of them */
};

/* A file, and some text near its start, by which a folder is known to hold an earlier export. */
struct staging_mark {
    const char *name, *text;
};

/* Files are replaced only in a folder with the mark, since others may be the user's own. Call
 * staging_free after success or failure. */
int staging_init(struct staging *staging, const char *folder, struct staging_mark mark,
                 struct error *err);

/* Completes the file before, and starts staging->open. */
int staging_add(struct staging *staging, const char *name, struct error *err);

/* For a file that the format has at other times: fails if it is there, as it would pass for a part
 * of this export. */
int staging_omit(const struct staging *staging, const char *name, struct error *err);

/* The error, if a write to the open file has failed. */
int staging_check(const struct staging *staging, struct error *err);

/* A new folder appears in one step. In one that exists, each file replaces its namesake. */
int staging_commit(struct staging *staging, struct error *err);

/* Removes whatever was not committed. */
void staging_free(struct staging *staging);
