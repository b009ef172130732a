/* folders: tells which names exist, on this machine or in an object store, while a dataset's files
 * are being found. A store has no folders, so each slash in a key counts as one here. Its answers
 * are remembered, since the same questions come up for each of thousands of objects.
 * URLs have no slash at their end. One thread at a time may use a struct folders. */
#pragma once
#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

/* All zeros knows nothing yet. */
struct folders {
    json_t *listed; /* for the URL of each folder whose content is known: its entries */
    /* For the URL of each object that was asked for by name: its size, or null. It also has the
     * folders that we may not list, with a slash at their end. */
    json_t *asked;
};

/* The entries of a folder are an object that has each name with its size in bytes. The name of a
 * subfolder ends in a slash. They last until folders_free, and a folder that does not exist has
 * none. With is_recursive, the same requests also make all the folders below it known. */
int folders_list(struct folders *folders, const char *url, bool is_recursive, json_t **entries,
                 struct error *err);

/* Makes the folders in an array of URLs known as folders_list does, several at a time. */
int folders_list_all(struct folders *folders, const json_t *urls, bool is_recursive,
                     struct error *err);

/* These return 1 if there is such a file or folder, and 0 if not. What we may not look at counts as
 * absent, since a store's policy often allows only one prefix. */
int folders_has_file(struct folders *folders, const char *location, struct error *err);
int folders_has_folder(struct folders *folders, const char *location, struct error *err);

/* The size of an object for which folders_has_file has returned 1. */
uint64_t folders_object_bytes(const struct folders *folders, const char *url);

/* Sets *entries to a new reference to those of any folder, also a local one, whose sizes are 0 and
 * whose subfolders have no slash. It may be NULL if there are none, or we may not look at them.
 * The caller releases it even after a failure. */
int folders_read(struct folders *folders, const char *location, json_t **entries,
                 struct error *err);

void folders_free(struct folders *folders);
