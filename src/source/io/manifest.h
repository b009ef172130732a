/* manifest: some folders keep a record of which of their files hold the data, and have other files
 * that must not be read. Delta tables and the folders of datasets.save_to_disk are read by that
 * record. Folders whose record feederd cannot read are refused. */
#pragma once
#include <jansson.h>
#include <limits.h>

#include "base/error.h"
#include "source/io/folders.h"

/* The record for the files that were asked about last. A new one has only folders set. */
struct manifest {
    struct folders *folders; /* borrowed */
    const char *last_path;   /* borrowed */
    char folder[PATH_MAX];   /* that has the record */
    size_t folder_bytes;     /* of last_path, which lead to that folder */
    json_t *data_files; /* an object whose keys are paths below folder; NULL without a record */
    bool has_split;     /* an earlier folder was one split of a saved DatasetDict */
};

/* Sets *is_data, which is true unless a record in a folder of the path leaves the file out. The
 * files of one path in the config should come in order, as only the latest record is kept. */
int manifest_check(struct manifest *manifest, const char *path, bool *is_data, struct error *err);

void manifest_free(struct manifest *manifest);
