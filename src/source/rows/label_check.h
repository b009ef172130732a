/* label_check: judges by a file's column names whether a label that the config does not name is
 * likely to be the one that is meant. The wrong one would leave the real label among the features.
 */
#pragma once
#include "source/request.h"

/* For a label that is taken from this field by its position. It fails or warns. */
int label_check_position(const struct source_request *request, const char *path,
                         const json_t *names, size_t field, struct error *err);

/* For rows that have no label, and all their fields as features. It warns. names may be NULL. */
int label_check_absent(const struct source_request *request, const char *path, const json_t *names,
                       struct error *err);
