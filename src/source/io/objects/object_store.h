/* object_store: single requests to an object store, with errors that say what to do.
 * The first call loads the module that holds Arrow, so a serving daemon must make none. Any thread
 * may call these functions, which block. Their errors do not name the URL, and have these codes:
 *
 *   -ENOENT        There is no such object or prefix.
 *   -EHOSTUNREACH  The store gave no answer, or said that it is too busy, even after retries.
 *   -EACCES        The store refused the credentials or the request.
 *   -EREMOTEIO     The store failed in any other way.
 *
 * A URL that url_check_root refuses, and a missing module, have other codes. */
#pragma once
#include "base/error.h"
#include "base/hash.h"
#include "source/io/objects/object_module.h"

/* The error for a file or an object that is no longer as it was listed. */
#define CHANGED_WHILE_READ "it changed while it was being read; start again once it is complete"

/* One version of an object. */
struct object_version {
    uint64_t size_bytes;
    struct digest content; /* of the size and the ETag, so the same after an identical upload */
    struct digest upload;  /* of those and the time of writing, so it changes with each upload */
};

int object_store_describe(const char *url, struct object_version *version, struct error *err);

/* Fails with -ESTALE if the object is gone, or is no longer this version. Arrow cannot tie a fetch
 * to a version, so no fetched bytes may be trusted until this has passed after the last fetch. */
int object_store_check_version(const char *url, const struct object_version *version,
                               struct error *err);

/* Receives a name below the listed prefix. That of a folder ends in a slash. */
typedef int object_name_fn(void *context, const char *name, uint64_t size_bytes, struct error *err);

/* Lists the objects and folders right below a prefix, or all the objects at any depth. */
int object_store_list(const char *url, bool is_recursive, object_name_fn *take, void *context,
                      struct error *err);

/* A range of an object that is being fetched in the background. */
struct object_range {
    uint64_t offset;
    size_t size;
    void *fetch; /* the module's handle; NULL unless it has been started and not ended */
};

int object_store_start(struct object_range *range, const char *url, uint64_t object_bytes,
                       struct error *err);

/* Waits for the range. *bytes lasts until object_store_end. */
int object_store_await(const struct object_range *range, const char **bytes, struct error *err);

/* Frees the range's bytes, or gives up fetching them. */
void object_store_end(struct object_range *range);

/* Uploads the first size bytes of an open file. The object appears whole or not at all. */
int object_store_put(const char *url, int fd, uint64_t size, struct error *err);

/* Fails with the error that Arrow's words for a failed request stand for. */
int object_store_explain(const char *words, struct error *err);
