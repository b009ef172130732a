/* older_versions: a dataset's list of superseded versions, which streams may still ask for by their
 * fingerprint. A list is a pointer to its latest version, and holds each. Loop thread only. */
#pragma once
#include "catalog/open_versions.h"

/* NULL if the list has no such version. */
struct version *older_versions_find(struct version *list, const char *fingerprint);

/* Takes over the caller's hold on version, which replaces any with the same fingerprint. */
void older_versions_add(struct version **list, struct version *version);

/* Does nothing if the list has no such version. */
void older_versions_remove(struct version **list, const char *fingerprint);

/* Removes the versions that have been unused for more than so many seconds. */
void older_versions_expire(struct version **list, double seconds);

/* Removes the versions whose files have been deleted and that no stream holds. Whoever deleted them
 * wants their space, which is not freed while they are open. */
void older_versions_forget_deleted(struct version **list);

/* NULL if none is damaged. */
const struct version *older_versions_find_damaged(const struct version *list);
