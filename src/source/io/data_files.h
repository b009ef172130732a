/* data_files: decides which of the files in a folder or a glob are data, and in what order
 * they are read. A file that the config names by itself is always read. */
#pragma once
#include "base/report.h"
#include "source/io/folders.h"
#include "source/io/source_file.h"
#include "source/settings.h"

/* Sorts the files of one path of the config, and takes out those that are not data. It frees the
 * paths of those, and lowers files->count. */
int data_files_choose(struct source_files *files, const struct source_settings *settings,
                      struct folders *folders, struct report *report, struct error *err);

/* Takes out of each split the files that another config key has too, such as a test file in the
 * folder of the training files. A split that would have no file left stays as it is. */
int data_files_separate_splits(struct source_files files[FILE_LISTS], struct report *report,
                               struct error *err);
