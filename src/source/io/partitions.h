/* partitions: the columns that Hive, Spark and pandas keep in the names of folders, such as
 * dt=2024-01-01. These functions keep no state. */
#pragma once
#include <jansson.h>

#include "base/error.h"

/* Two arrays of strings, of the same size. All zeros has no partitions. */
struct partitions {
    json_t *names;
    json_t *values; /* a null partition has the empty string */
};

/* Finds the partitions among the folders of a file's path, the innermost first. Call
 * partitions_free even after a failure. */
int partitions_of_path(struct partitions *partitions, const char *path, struct error *err);
void partitions_free(struct partitions *partitions);

/* Replaces each %XX by its byte, in place, and returns the new size. */
size_t partitions_unescape(char *text, size_t size);
