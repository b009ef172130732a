/* dataset: one name that clients can ask for. It has the version that it serves now, the older ones
 * that streams may still ask for by fingerprint, and the indexer processes that load them. Loop
 * thread only. */
#pragma once
#include "batch/version.h"
#include "catalog/indexer_process.h"
#include "config/config.h"

/* What all datasets share. */
struct dataset_context {
    uv_loop_t *loop;
    const struct config *config;            /* as at startup, for cache_dir and threads */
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
    json_t *settings;        /* NULL once it has left the config */
    struct version *current; /* NULL until a load has succeeded */
    struct version *older;   /* a list, the latest first */

    indexer_process_t *indexer; /* NULL unless it is loading */
    char progress[128];
    struct error error; /* of the last load; its code is 0 after success */
    bool cached;        /* the last load found a current index in the cache */
    double started_at, load_seconds;
    bool load_again;   /* another load is to start when the running one ends */
    bool new_settings; /* the settings have changed since the last load started */

    /* An older version that is only in the cache must be verified before it is served. */
    indexer_process_t *verifier;       /* NULL unless that is going on */
    struct digest_text being_verified; /* its fingerprint */
    struct digest_text unservable;     /* the last fingerprint that failed */

    uint64_t loads, failed_loads;
    struct stream_totals totals[SPLIT_COUNT];
    struct stream_counts counts[SPLIT_COUNT]; /* brought up to date when metrics are written */
    struct dataset *next;                     /* in the catalog */
};

/* Reads the dataset's files again. Its current version is served until that succeeds. */
void dataset_load(struct dataset *dataset, const struct dataset_config *dataset_config);

/* Gives up its versions, though open streams keep theirs. */
void dataset_retire(struct dataset *dataset);

/* The version with that fingerprint, or the current one for "". -EAGAIN while it is loading. */
int dataset_find(struct dataset *dataset, const char *fingerprint, struct version **version,
                 struct error *err);

/* Keeps a version from expiring. Each open stream calls this several times a second. It goes by the
 * fingerprint, since a reload that changes nothing makes a new struct for the same version. */
void dataset_note_use(const struct version *version);

/* Call now and then: closes the older versions that have gone unused for keep_versions. */
void dataset_tick(struct dataset *dataset);

/* "ready", "loading" or "failed". */
const char *dataset_state(const struct dataset *dataset);
