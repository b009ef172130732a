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

/* Files are replaced only in a folder with one named mark, which shows that they are an earlier
 * export's and not the user's own. Call staging_free after success or failure. */
int staging_init(struct staging *staging, const char *folder, const char *mark, struct error *err);

/* Completes the file before, and starts staging->open. */
int staging_add(struct staging *staging, const char *name, struct error *err);

/* The error, if a write to the open file has failed. */
int staging_check(const struct staging *staging, struct error *err);

/* A new folder appears in one step. In one that exists, each file replaces its namesake. */
int staging_commit(struct staging *staging, struct error *err);

/* Removes whatever was not committed. */
void staging_free(struct staging *staging);
