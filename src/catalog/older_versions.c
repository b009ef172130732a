#include "catalog/older_versions.h"

#include "base/clock.h"

/* The pointer in the list that leads to this version, or the NULL at its end. */
static struct version **link_to(struct version **list, const char *fingerprint) {
    while (*list && strcmp((*list)->fingerprint, fingerprint) != 0) list = &(*list)->older;
    return list;
}

static void remove_at(struct version **link) {
    struct version *version = *link;
    if (version) *link = version->older;
    version_release(&version);
}

struct version *older_versions_find(struct version *list, const char *fingerprint) {
    return *link_to(&list, fingerprint);
}

void older_versions_add(struct version **list, struct version *version) {
    older_versions_remove(list, version->fingerprint);
    version->used_at = clock_seconds();
    version->older = *list;
    *list = version;
}

void older_versions_remove(struct version **list, const char *fingerprint) {
    remove_at(link_to(list, fingerprint));
}

void older_versions_expire(struct version **list, double seconds) {
    double now = clock_seconds();
    while (*list) {
        double unused_seconds = now - (*list)->used_at;
        if (unused_seconds <= seconds) {
            list = &(*list)->older;
            continue;
        }
        /* The file keeps the time of its last use, for the sweep and for the next daemon. */
        store_mark_used((*list)->store, unused_seconds);
        remove_at(list);
    }
}

void older_versions_forget_deleted(struct version **list) {
    while (*list) {
        const struct version *version = *list;
        if (version->is_kept && open_versions_is_unshared(version) &&
            store_is_deleted(version->store))
            remove_at(list);
        else
            list = &(*list)->older;
    }
}

const struct version *older_versions_find_damaged(const struct version *list) {
    while (list && !store_is_damaged(list->store)) list = list->older;
    return list;
}
