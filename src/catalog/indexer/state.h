/* state: what the files of this folder share about the one task of an indexer process. */
#pragma once
#include "catalog/cache.h"

enum { INDEXER_POLL_MS = 10 };

struct indexer {
    const json_t *task;
    const char *cache_dir, *name;
    const char *wanted_fingerprint; /* empty, unless the task is to verify a kept version */
    size_t threads;
    struct dataset_config dataset_config;
    struct report report;  /* about the data, and so kept in the index */
    struct report remarks; /* about this run, and so only logged */
    json_t *parts_used;    /* an array of the names of its parts in the cache */
    struct source_files files[FILE_LISTS];
    subwords_t *subwords;     /* NULL if the dataset has no pretrained tokenizer */
    struct digest_text stamp; /* changes when a source file does */
    char folder[PATH_MAX];    /* of the config */
    struct cache_name index_name;
    char path[PATH_MAX]; /* of the index */
    store_writer_t *writer;
    store_t *store; /* the index once it is fit to be served, with a lease that keeps it so */

    /* For the last message. */
    bool cached;
    bool kept;
    bool unverified;
    bool postponed;
    bool built_shard;
    struct error stale; /* why the sources could not be compared with the index, if so */
};
