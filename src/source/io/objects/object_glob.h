/* object_glob: finds the objects and folders that a URL stands for, be it a name or a glob.
 * A glob is followed name by name from its last fixed folder, and only folders that match are
 * listed. It blocks on the store. */
#pragma once
#include "source/io/folders.h"

#define WILDCARDS "*?["

/* Both are arrays of URLs. */
struct object_matches {
    json_t *objects;
    json_t *folders; /* each has been listed, with all below it */
};

/* The URL must have passed url_check_root. Finding nothing is no failure. Call object_matches_free
 * even after one. */
int object_glob(struct object_matches *matches, struct folders *folders, const char *url,
                struct error *err);
void object_matches_free(struct object_matches *matches);

/* Whether an entry of a folder is an empty object that only marks another as a folder, as Hadoop
 * and some consoles write them. */
bool object_marks_folder(const json_t *entries, const char *name);
