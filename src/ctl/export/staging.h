/* staging: writes files in a hidden folder, and moves them to the output folder only once all are
 * complete. So an export that fails or is interrupted while writing leaves no files behind. */
#pragma once
#include <limits.h>

#include "base/error.h"

enum { STAGING_FILE_LIMIT = 8 };

struct staging {
    char folder[PATH_MAX];         /* where the files are to end up */
    char hidden[PATH_MAX + 32];    /* where they are written; "" until that folder exists */
    char nearest_folder[PATH_MAX]; /* that existed, of folder and its parents; hidden is in it */
    bool folder_existed;
    bool may_replace;                   /* folder holds an earlier export */
    char names[STAGING_FILE_LIMIT][32]; /* of the files added so far */
    size_t count;
    FILE *file; /* the file last added, while it is open for writing; otherwise NULL */
};

/* A folder holds an earlier export if it has this file, with this text near its start. */
struct staging_mark {
    const char *file_name, *text;
};

/* Creates the hidden folder. Existing files are replaced only if folder has the mark, since in any
 * other folder they may be the user's. Call staging_free after success or failure. */
int staging_init(struct staging *staging, const char *folder, struct staging_mark mark,
                 struct error *err);

/* Syncs and closes the previous file, and opens a new one as staging->file. */
int staging_add(struct staging *staging, const char *name, struct error *err);

/* For a file that the format can have but this export does not. Fails if the output folder has such
 * a file, because it would be mistaken for a part of this export. */
int staging_check_absent(const struct staging *staging, const char *name, struct error *err);

/* Fails if any write to staging->file has failed. */
int staging_check(const struct staging *staging, struct error *err);

/* Moves the files into place. A new output folder appears in one step. In a folder that existed,
 * the files are replaced one by one. */
int staging_commit(struct staging *staging, struct error *err);

/* Removes whatever was not committed. A zeroed struct is fine too. */
void staging_free(struct staging *staging);
