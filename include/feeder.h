/* libfeeder: the C client of feederd. It opens streams of training batches, and asks the daemon
 * about its datasets. See docs/c.md.
 *
 * Errors. A call that can fail returns 0 or a negative errno, and fills *error unless error is
 * NULL:
 *
 *   -ETIMEDOUT  no daemon answered in time
 *   -ENOENT     an unknown dataset, split or lookup, or a dataset that is for other readers
 *   -ESTALE     a state or fingerprint of other data
 *   -EINVAL     a wrong option or state
 *   -E2BIG      a request past a size limit
 *   -EBUSY      the daemon has no room for a new stream; an open one waits for room instead
 *   -EIO        the dataset failed to load, or transport=shm cannot be had
 *   -EACCES     a wrong, missing or revoked CURVE key
 *   -EEXIST     the stream disagrees with another rank of its job
 *   -EPROTO     the client and the daemon do not understand each other
 *   -ENOMEM     out of memory
 *   -EINTR      a signal handler ran during a wait; nothing is lost, and the call can be repeated
 *
 * The library never prints or exits.
 *
 * Options are a NULL-terminated list of "name=value" strings, or NULL. Every call that takes
 * options knows these:
 *
 *   endpoint         the daemon's, or those of several replicas with commas between them
 *   timeout          seconds of silence before -ETIMEDOUT; 60 by default, and "none" for no limit
 *   fingerprint      the version of the data to use
 *   server_key       the daemon's public CURVE key or its file, for TCP
 *   secret_key_file  the file of the client's secret CURVE key, for TCP
 *
 * Versions. While a process has a stream open on a dataset, its other streams, infos and lookups of
 * that dataset at the same endpoints use the version of the oldest such stream, unless they give a
 * fingerprint. Otherwise they get the latest version.
 *
 * Threads. One thread at a time may use a stream. Different streams, batches and queries are
 * independent of each other, and a forked child may go on using those that it inherits. */
#ifndef FEEDER_H
#define FEEDER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FEEDER_API __attribute__((visibility("default")))

struct feeder_error {
    int code;           /* the negative errno that the call returned */
    char message[1024]; /* one line of UTF-8 */
};

typedef struct feeder_stream feeder_stream_t;
typedef struct feeder_batch feeder_batch_t;

enum feeder_dtype { FEEDER_BOOL, FEEDER_INT32, FEEDER_INT64, FEEDER_FLOAT32, FEEDER_FLOAT64 };

/* One array of a batch. Its shape may differ from batch to batch. A column of three dimensions,
 * [B, width, depth], appears here as [B, width * depth]. feeder_batch_shape gives all three. */
struct feeder_column {
    const char *name;
    enum feeder_dtype dtype; /* FEEDER_BOOL is one byte, 0 or 1 */
    size_t dimensions;       /* 1 or 2 */
    size_t shape[2];         /* in elements; shape[1] is 1 if there is one dimension */
    void *data;              /* row-major, 64-byte aligned, writable */
    size_t size;             /* of data, in bytes */
};

/* One value that describes a whole batch: a number or a text. */
struct feeder_attribute {
    int64_t number;   /* 0 for a text */
    const char *text; /* NULL for a number */
};

/* The library's release, such as "0.1.0". Do not free it. */
FEEDER_API const char *feeder_version(void);

/* Opens a stream at the start of epoch 0, waiting for a dataset that is still loading. The option
 * batch_size is required. It also takes split, seed, eval_seed, shuffle, shard, rank, world_size,
 * drop_last, job, select, transport, shuffle_block, shuffle_window, and the options of the
 * dataset's kind. After a failure, *stream is NULL.
 *
 * A text such as "web=0.7,code=0.3" in place of the dataset opens a mixture. Its batches also have
 * the column "source", and it takes the option samples. */
FEEDER_API int feeder_open(feeder_stream_t **stream, const char *dataset,
                           const char *const *options, struct feeder_error *error);

/* Closes the stream, if there is one, and clears *stream. Its batches stay valid. */
FEEDER_API void feeder_close(feeder_stream_t **stream);

/* Gets the next batch, which the caller releases with feeder_batch_release. The last batch of an
 * epoch is followed by the first of the next. If the daemon has restarted, the stream reopens where
 * it was. After a failure, *batch is NULL and the same batch is still due. */
FEEDER_API int feeder_next(feeder_stream_t *stream, feeder_batch_t **batch,
                           struct feeder_error *error);

/* The number of batches in a whole epoch, which is the same on every rank. */
FEEDER_API uint64_t feeder_steps(const feeder_stream_t *stream);

/* The number of real rows in an epoch, over all ranks. */
FEEDER_API uint64_t feeder_num_samples(const feeder_stream_t *stream);

/* How the batches come: "shm" for shared memory, or "socket". With transport=auto it may change
 * when the stream reopens. Do not free it. */
FEEDER_API const char *feeder_transport(const feeder_stream_t *stream);

/* The epoch that the next batch is in. */
FEEDER_API uint64_t feeder_epoch(const feeder_stream_t *stream);

/* A whole number in the dataset's info, such as "num_items"; -1 if there is no such field. */
FEEDER_API int64_t feeder_info_number(const feeder_stream_t *stream, const char *name);

/* Sets *json to the whole info, which for a mixture lists its "parts". Release the text with free.
 */
FEEDER_API int feeder_stream_info(const feeder_stream_t *stream, char **json,
                                  struct feeder_error *error);

/* Changes a mixture's weights, such as to "web=0.4,books=0.6", from the next batch on. Call it on
 * every rank, after the same step. A part that is left out gets 0, and a new one is added. After a
 * failure, the stream is as it was. */
FEEDER_API int feeder_set_weights(feeder_stream_t *stream, const char *weights,
                                  struct feeder_error *error);

/* Goes to the start of an epoch, unless the stream is in that epoch already. */
FEEDER_API int feeder_set_epoch(feeder_stream_t *stream, uint64_t epoch,
                                struct feeder_error *error);

/* Sets *json to the stream's state: its place after the last batch handed out. Release the text
 * with free. The state is the same on every rank, and the same as the Python client's. */
FEEDER_API int feeder_state(const feeder_stream_t *stream, char **json, struct feeder_error *error);

/* Goes to the place of a saved state. After a failure, the stream is where it was. */
FEEDER_API int feeder_load_state(feeder_stream_t *stream, const char *json,
                                 struct feeder_error *error);

/* A column by its name, or by its index from 0. NULL if there is no such column. A column lives
 * until its batch is released. */
FEEDER_API const struct feeder_column *feeder_batch_column(const feeder_batch_t *batch,
                                                           const char *name);
FEEDER_API const struct feeder_column *feeder_batch_column_at(const feeder_batch_t *batch,
                                                              size_t index);

/* Returns the number of dimensions that a column really has, which is from 1 to 3, or 0 if there is
 * no such column. It writes their sizes to shape, but no more than capacity of them. */
FEEDER_API size_t feeder_batch_shape(const feeder_batch_t *batch, const char *name, size_t *shape,
                                     size_t capacity);

/* Every batch has the attributes "epoch", "step" and "global_valid", and a kind may add its own,
 * such as "side". Returns 0, or -ENOENT. A text lives until the batch is released. */
FEEDER_API int feeder_batch_attribute(const feeder_batch_t *batch, const char *name,
                                      struct feeder_attribute *attribute);

/* The name of each attribute in turn, from index 0; NULL past the last. */
FEEDER_API const char *feeder_batch_attribute_name(const feeder_batch_t *batch, size_t index);

/* Releases the batch, if there is one, and clears *batch. Any thread may do so. */
FEEDER_API void feeder_batch_release(feeder_batch_t **batch);

/* Sets *json to the dataset's kind, fingerprint and sizes. Release the text with free. */
FEEDER_API int feeder_info(const char *dataset, const char *const *options, char **json,
                           struct feeder_error *error);

/* Sets *json to the list of names behind one sort of id, such as "item", indexed by id. Release the
 * text with free. */
FEEDER_API int feeder_lookup(const char *dataset, const char *name, const char *const *options,
                             char **json, struct feeder_error *error);

/* Sets *json to the daemon's datasets and streams. Release the text with free. */
FEEDER_API int feeder_status(const char *const *options, char **json, struct feeder_error *error);

/* Sets *pid to the id of the process that answers on the endpoint, as this process sees it. That is
 * the daemon, unless a relay is in between, so compare it with the status before you send a signal.
 * It needs one ipc endpoint, and returns -ESRCH if the daemon is outside this process's PID
 * namespace. */
FEEDER_API int feeder_daemon_pid(const char *const *options, int64_t *pid,
                                 struct feeder_error *error);

#ifdef __cplusplus
}
#endif
#endif
