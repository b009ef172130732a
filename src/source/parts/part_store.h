/* part_store: where the parts of a dataset are kept, which is the cache, a folder or a URL. A part
 * is called "<its key>.part" there, and appears whole or not at all. Any number of processes may
 * use one place. Except where it says otherwise, a store is for one thread at a time. */
#pragma once
#include <pthread.h>

#include "base/strtab.h"
#include "source/io/source_file.h"
#include "source/parts/part.h"

struct part_store {
    /* Set by the owner. The texts are borrowed. */
    const char *location;
    const char *scratch_folder;
    bool is_cache;
    bool is_read_only; /* files that lack a part get none */
    struct digest key; /* of all that a part depends on, apart from its file */
    /* A part is checked to its end before any of it is used. Otherwise each frame is checked as it
     * is used, which is quicker, but then a damaged one makes the reading fail. */
    bool checks_first;
    /* Only parts are made, and only those of own_files. Nothing is committed. */
    bool is_shard;
    struct array own_files; /* const struct source_file *, in the order of their addresses */

    struct strtab objects; /* at a URL: the names that were there at the start */

    /* What has happened so far. */
    bool has_seen_rows;  /* some file has given a chunk */
    bool has_met_damage; /* the reading failed on a frame */
    json_t *names;       /* an array, of the parts that belong to the dataset */
    size_t files_read;
    size_t files_reused;
    size_t damaged_count;
    struct error damage; /* about the first part that was there and could not be used */

    pthread_mutex_t lock;     /* guards the one below; no other lock is taken while it is held */
    struct error write_fault; /* the first failure to keep a part; its code is 0 if there is none */
};

/* Makes a store that has no location yet. Call part_store_free after success or failure. */
int part_store_init(struct part_store *store, struct error *err);
void part_store_free(struct part_store *store);

/* Call this once the location is set. It creates a folder, or lists the objects at a URL. */
int part_store_prepare(struct part_store *store, struct error *err);

/* Adds to what all parts depend on. store may be NULL. */
void part_store_depend_on(struct part_store *store, const void *data, size_t size);

/* Makes the store that of one shard of the files of some splits. The shards get about equal bytes,
 * and every process that lists the same files divides them alike. */
int part_store_take_shard(struct part_store *store, const struct source_files *splits,
                          size_t split_count, uint32_t shard, uint32_t shards, struct error *err);
bool part_store_owns(const struct part_store *store, const struct source_file *file);

/* Whether there is anything under the name of part->key. It makes no request. */
bool part_store_has(const struct part_store *store, const struct part *part);

/* Opens the part that has part->key, as part_open does. Fails with -ENOENT if there is none. */
int part_store_open(struct part_store *store, struct part *part, json_t **summary,
                    struct error *err);

/* Like part_store_open, but leaves nothing open, and fetches nothing from a URL. */
int part_store_find(struct part_store *store, struct part *part, struct error *err);

/* Enters a part in `names`. */
int part_store_list(struct part_store *store, const struct part *part, struct error *err);

/* Records that the part of a file cannot be used. */
void part_store_note_damage(struct part_store *store, const struct part *part, const char *path,
                            const struct error *cause);

/* The rest may be called on any thread. */

/* Gives a part a new file to be written to. Fails with -EBUSY if another process is writing it. */
int part_store_create(const struct part_store *store, struct part *part, struct error *err);

/* Each of these closes a created part. The first is for one that is finished. */
int part_store_keep(const struct part_store *store, struct part *part, struct error *err);
void part_store_discard(const struct part_store *store, struct part *part);

/* Records that the part of a file could not be written or kept. */
void part_store_note_write_fault(struct part_store *store, const char *path,
                                 const struct error *cause);
