/* dataset: one name that clients can ask for. It has the version that it serves now, the older ones
 * that streams may still ask for by fingerprint, and the indexer processes that load them. Loop
 * thread only. */
#pragma once
#include "catalog/indexer_queue.h"
#include "catalog/open_versions.h"

/* What all datasets share. */
struct dataset_context {
    const struct config *config;            /* as at startup, for cache_dir and threads */
    char folder[PATH_MAX];                  /* of the latest config, where relative paths start */
    const struct server_settings *settings; /* as they are now */
    void (*on_change)(const struct dataset *dataset); /* loading has come further, or has ended */
    /* With --index, an object of what its flags add to each task. NULL in a daemon that serves. */
    const json_t *index_flags;
    struct indexer_queue indexers;
    struct open_versions versions;
    bool cache_changed; /* an indexer has ended since the last sweep of the cache began */
    bool stopping;
};

/* What streams have added up to, since the daemon started. */
struct stream_totals {
    double samples, bytes, trainer_wait_seconds, ring_wait_seconds;
    double disk_bytes, disk_wait_seconds;
};

/* The streams that are open at one moment, and the slots in their rings. */
struct stream_counts {
    size_t streams;
    size_t slots;
    size_t ready_slots;
};

struct dataset {
    struct dataset_context *shared;
    char *name;
    const struct kind *kind; /* NULL for a published index */
    json_t *settings;        /* NULL once it has left the config */
    json_t *readers;         /* NULL if anyone may read it */
    struct version *current; /* NULL until a load has succeeded, and while it is being repaired */
    struct version *older;   /* a list, the latest first */

    /* In the cache. Its index has the first name if all its paths are absolute, else the second. */
    struct cache_name index_names[2];
    struct cache_name version_prefix;

    indexer_task_t *indexer; /* NULL unless its files are being read, or are waiting to be */
    char progress[128];
    struct error error; /* of the last load; its code is 0 after success */
    bool cached;        /* the last load found a current index in the cache */
    bool is_stale;      /* it could not reach the sources, and took the last index instead */
    bool built_shard;   /* it was only to build some parts, and has */
    double started_at, load_seconds;
    bool load_again;   /* another load is to start when the running one ends */
    bool new_settings; /* the settings have changed since the last load started */

    /* A version that is only in the cache must be verified before it is served. */
    indexer_task_t *verifier;          /* NULL unless that is going on */
    struct digest_text being_verified; /* its fingerprint */
    struct kept_version verified_file; /* and its file */
    struct digest_text unservable;     /* the last fingerprint that failed */
    /* The fingerprint of the version that was current when its file was tampered with, until that
     * has been verified. */
    struct digest_text suspect;
    /* Verifies a version that was served unverified. NULL unless that is going on. */
    indexer_task_t *rechecker;
    struct digest_text being_rechecked;

    double deletions_checked_at;
    uint64_t loads, failed_loads;
    struct stream_totals totals[SPLIT_COUNT];
    struct stream_counts counts[SPLIT_COUNT]; /* brought up to date when metrics are written */
    struct dataset *next;                     /* in the catalog */
};

/* Reads the dataset's files again. Its current version is served until that succeeds. */
int dataset_load(struct dataset *dataset, const struct dataset_config *dataset_config,
                 struct error *err);

/* Gives up its versions, though open streams keep theirs. */
void dataset_retire(struct dataset *dataset);

/* The version with that fingerprint, or the current one for "". -EAGAIN while it is loading. */
int dataset_find(struct dataset *dataset, const char *fingerprint, struct version **version,
                 struct error *err);

/* Keeps a version from expiring. Each open stream calls this several times a second. It goes by the
 * fingerprint, since a stream may hold another struct for the same version. */
void dataset_note_use(const struct version *version);

/* Whether the dataset now has this version in another file, though its sources have not changed.
 * That happens when its file was deleted, or when some daemon found it damaged. */
bool dataset_has_replaced(const struct version *version);

/* Call a few times a second. It repairs a damaged index, and gives up the older versions that are
 * damaged, deleted or unused for keep_versions. */
void dataset_tick(struct dataset *dataset);

/* Whether a client that goes by this list of names may know of the dataset. */
bool dataset_admits(const struct dataset *dataset, const json_t *names);

/* Whether it is being indexed or repaired, in which case progress says how far that has come. */
bool dataset_is_loading(const struct dataset *dataset);

/* "ready", "loading" or "failed". */
const char *dataset_state(const struct dataset *dataset);
