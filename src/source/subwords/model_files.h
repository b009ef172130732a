/* model_files: reads those files of a pretrained model that say how its text is encoded. */
#pragma once
#include <jansson.h>

#include "base/array.h"

enum { MODEL_FILES = 5 };

/* All zeros has no files. */
struct model_files {
    size_t count;
    const char *names[MODEL_FILES]; /* as in a model's folder, whatever the files are called */
    struct array contents[MODEL_FILES];
};

/* A new list of the names that a model's folder may have. NULL if out of memory. */
json_t *model_files_list_names(void);

/* tokenizer is a folder or a tokenizer.json, whose neighbours are read too. A file of another name
 * is read alone. chat_template may be NULL. Call model_files_free after success or failure. */
int model_files_read(struct model_files *files, const char *tokenizer, const char *chat_template,
                     struct error *err);
void model_files_free(struct model_files *files);
