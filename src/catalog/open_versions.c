#include "catalog/open_versions.h"

#include <stdlib.h>

struct closing {
    struct pool_job job;
    store_t *store;
};

void open_versions_add(struct open_versions *versions, struct version *version) {
    store_check_lease(version->store); /* its signal may have come before now */
    version->next_open = versions->first;
    versions->first = version_hold(version);
    versions->count++;
}

bool open_versions_is_unshared(const struct version *version) {
    return version->holders == 2;
}

void open_versions_mark_damaged(const struct open_versions *versions, struct file_id file) {
    for (struct version *version = versions->first; version; version = version->next_open)
        if (file_id_equal(store_file_id(version->store), file)) store_mark_damaged(version->store);
}

void open_versions_check_leases(const struct open_versions *versions) {
    for (struct version *version = versions->first; version; version = version->next_open)
        store_check_lease(version->store);
}

static enum pool_progress close_store(struct pool_job *job) {
    store_close(&CONTAINER_OF(job, struct closing, job)->store);
    return POOL_FINISHED;
}

static void free_closing(struct pool_job *job) {
    free(CONTAINER_OF(job, struct closing, job));
}

/* Without memory for a job, the version keeps its store, and closes it on the loop. */
static void hand_store_to_worker(struct open_versions *versions, struct version *version,
                                 pool_t *pool) {
    struct closing *closing = malloc(sizeof *closing);
    if (!closing) return;
    *closing = (struct closing){.job = {.run_slice = close_store, .done = free_closing},
                                .store = version->store};
    version->store = NULL;
    pool_submit(pool, &versions->account, &closing->job);
}

void open_versions_close_unused(struct open_versions *versions, pool_t *pool) {
    for (struct version **link = &versions->first; *link;) {
        struct version *version = *link;
        if (version->holders > 1) {
            link = &version->next_open;
            continue;
        }
        *link = version->next_open;
        versions->count--;
        hand_store_to_worker(versions, version, pool);
        version_release(&version);
    }
}
