/* libfeeder: the C client of feederd. See docs/c.md.
 *
 * A call that can fail returns 0 or a negative errno, and fills the error if that is not NULL:
 *
 *   -ETIMEDOUT  no daemon answered in time      -ENOENT  unknown dataset, split or lookup
 *   -ESTALE     a state or fingerprint of other data
 *   -EINVAL     a wrong option or state         -E2BIG   past a size limit
 *   -EBUSY      past max_streams or ring_memory -EIO     the dataset failed to load
 *   -EPROTO     the two ends disagree           -ENOMEM  out of memory
 *   -EACCES     a wrong, missing or revoked key -EEXIST  at odds with another rank of the job
 *   -EINTR      a signal handler ran during a wait; nothing is lost, and the call can be repeated
 *
 * Options are a NULL-terminated list of "name=value" strings, or NULL. Every call that takes them
 * knows endpoint (or several replicas, with commas between them), timeout (seconds of silence),
 * fingerprint, server_key and secret_key_file.
 *
 * The library never prints or exits. One thread at a time may use a stream; batches are independent
 * of it and of each other. */
#ifndef FEEDER_H
#define FEEDER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FEEDER_API __attribute__((visibility("default")))

struct feeder_error {
    int code;
    char message[1024]; /* one line of UTF-8 */
};

typedef struct feeder_stream feeder_stream_t;
typedef struct feeder_batch feeder_batch_t;

enum feeder_dtype { FEEDER_BOOL, FEEDER_INT32, FEEDER_INT64, FEEDER_FLOAT32 };

struct feeder_column {
    const char *name;
    enum feeder_dtype dtype; /* FEEDER_BOOL is one byte, 0 or 1 */
    size_t dimensions;       /* 1 or 2 */
    size_t shape[2];         /* shape[1] is 1 with one dimension */
    void *data;              /* row-major, 64-byte aligned, writable */
    size_t size;             /* of data, in bytes */
};

struct feeder_attribute {
    int64_t number;
    const char *text; /* NULL for a number */
};

FEEDER_API const char *feeder_version(void);

/* Opens a stream, waiting for a dataset that is still loading. It needs batch_size, and takes
 * split, seed, eval_seed, shuffle, shard, rank, world_size, drop_last, job and the kind's options.
 */
FEEDER_API int feeder_open(feeder_stream_t **stream, const char *dataset,
                           const char *const *options, struct feeder_error *error);

/* Closes the stream, if there is one, and clears *stream. Its batches stay valid. */
FEEDER_API void feeder_close(feeder_stream_t **stream);

/* The next batch. After an epoch's last comes the first of the next. If the daemon has restarted,
 * the stream reopens where it was. */
FEEDER_API int feeder_next(feeder_stream_t *stream, feeder_batch_t **batch,
                           struct feeder_error *error);

FEEDER_API uint64_t feeder_steps(const feeder_stream_t *stream); /* in a whole epoch */
FEEDER_API uint64_t
feeder_num_samples(const feeder_stream_t *stream);               /* in an epoch, over all ranks */
FEEDER_API uint64_t feeder_epoch(const feeder_stream_t *stream); /* that the next batch is in */

/* A whole number in the dataset's info, such as "num_items"; -1 if there is no such field. */
FEEDER_API int64_t feeder_info_number(const feeder_stream_t *stream, const char *name);

/* Goes to the start of an epoch, unless the stream is in that epoch. */
FEEDER_API int feeder_set_epoch(feeder_stream_t *stream, uint64_t epoch,
                                struct feeder_error *error);

/* The place after the last batch handed out, as JSON; release it with free. It is the same on every
 * rank, and the same as the Python client's. */
FEEDER_API int feeder_state(const feeder_stream_t *stream, char **json, struct feeder_error *error);

/* Goes to a saved place. After a failure the stream is where it was. */
FEEDER_API int feeder_load_state(feeder_stream_t *stream, const char *json,
                                 struct feeder_error *error);

/* NULL if there is no such column. Columns live until the batch is released. */
FEEDER_API const struct feeder_column *feeder_batch_column(const feeder_batch_t *batch,
                                                           const char *name);
FEEDER_API const struct feeder_column *feeder_batch_column_at(const feeder_batch_t *batch,
                                                              size_t index);

/* Every batch has "epoch", "step" and "global_valid", and a kind may add its own, such as "side".
 * Returns 0, or -ENOENT. A text lives until the batch is released. */
FEEDER_API int feeder_batch_attribute(const feeder_batch_t *batch, const char *name,
                                      struct feeder_attribute *attribute);

/* The name of each attribute in turn, from index 0; NULL past the last. */
FEEDER_API const char *feeder_batch_attribute_name(const feeder_batch_t *batch, size_t index);

/* Releases the batch, if there is one, and clears *batch. Any thread may do so. */
FEEDER_API void feeder_batch_release(feeder_batch_t **batch);

/* These give JSON; release it with free. A lookup is a list of names, indexed by id. */
FEEDER_API int feeder_info(const char *dataset, const char *const *options, char **json,
                           struct feeder_error *error);
FEEDER_API int feeder_lookup(const char *dataset, const char *name, const char *const *options,
                             char **json, struct feeder_error *error);
FEEDER_API int feeder_status(const char *const *options, char **json, struct feeder_error *error);

#ifdef __cplusplus
}
#endif
#endif
