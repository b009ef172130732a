/* dataset: one name that clients ask for: the version that it serves, those that it served before,
 * and the child processes that load them. Loop thread only. */
#pragma once
#include "batch/version.h"
#include "catalog/indexer_process.h"
#include "config/config.h"

/* What all datasets share. */
struct dataset_context {
    uv_loop_t *loop;
    const struct config *config;            /* of the start, for cache_dir and threads */
    char folder[PATH_MAX];                  /* of the latest config, where relative paths start */
    const struct server_settings *settings; /* as they are now */
    void (*on_change)(const struct dataset *dataset); /* loading has come further, or has ended */
    bool stopping;
};

/* What streams have added up to, since the daemon started. */
struct stream_totals {
    double samples, bytes, trainer_wait_seconds, ring_wait_seconds;
};

/* The streams that are open at one moment, and the slots in their rings. */
struct stream_counts {
    size_t streams;
    size_t slots;
    size_t ready_slots;
};

struct dataset {
    const struct dataset_context *shared;
    char *name;
    const struct kind *kind;
    json_t *settings; /* NULL once it has left the config */
    struct version *current, *older;

    indexer_process_t *indexer;
    char progress[128];
    struct error error; /* of the last load; its code is 0 after success */
    bool cached;
    double started_at, load_seconds;
    bool again;        /* it is to be loaded once more */
    bool new_settings; /* that no load has used yet */

    indexer_process_t *verifier;            /* that verifies an older version */
    struct digest_text being_revived, lost; /* fingerprints; the second failed */

    uint64_t loads, failed_loads;
    struct stream_totals totals[SPLIT_COUNT];
    struct stream_counts counts[SPLIT_COUNT]; /* brought up to date when metrics are written */
    struct dataset *next;                     /* in the catalog */
};

/* Reads its files again. It serves what it had until that is done, and for good if that fails. */
void dataset_load(struct dataset *dataset, const struct dataset_config *dataset_config);

/* Gives up its versions, though open streams keep theirs. */
void dataset_retire(struct dataset *dataset);

/* The version with that fingerprint, or the current one for "". -EAGAIN while it is loading. */
int dataset_find(struct dataset *dataset, const char *fingerprint, struct version **version,
                 struct error *err);

/* For an open stream, several times a second. It goes by the fingerprint, since a reload that
 * changes nothing opens the same version anew. */
void dataset_note_use(const struct version *version);

/* Call now and then: closes the older versions that have gone unused for keep_versions. */
void dataset_tick(struct dataset *dataset);

/* "ready", "loading" or "failed". */
const char *dataset_state(const struct dataset *dataset);
