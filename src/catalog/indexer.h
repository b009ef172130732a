/* indexer: the child process that makes sure that one dataset has a sound, current index file. The
 * folder indexer/ has its steps.
 *
 * It runs as "feederd --indexer CACHE_DIR FOLDER", where relative paths start at FOLDER. It reads a
 * task, which is a JSON object, from standard input:
 *
 * - "name": of the dataset.
 * - "threads": how many to use.
 * - "daemon": the process id of the daemon, if there is one.
 * - "python": the interpreter for a pretrained tokenizer.
 * - "index_memory": the server key.
 * - "verify_first": the size in bytes above which an index is sealed (see store/seal.h).
 * - "may_skip_verifying": whether such a sealed index may be handed over as it is.
 * - "keys": the dataset's config keys.
 * - "pipes": whether sources that are pipes may be read.
 * - "may_build": if false, it only looks for a current index in the cache.
 * - "may_be_stale": whether the last index will do if an object store cannot be reached, or a
 *   published index cannot be had.
 * - "publish", "parts", "shard" and "shards": from the flags of --index, if they are given.
 *
 * To only verify a version, "fingerprint" and "file" take the place of "keys" and what follows it.
 * With "background", that version is being served already.
 *
 * It writes one JSON object to a line on standard output. Any number of these come first:
 *
 * - {"progress": text} and {"warning": text}.
 * - {"remarks": notes, "dataset": name}: for the log, as base/report.h has them.
 * - {"waits": true}: from now on it may wait for another process, for any length of time.
 * - {"damaged": [device, inode]}: that file has failed a check.
 *
 * The last is {"error": text}, or {"postponed": true} if it would have to build and may not, or
 * {"index": file name, ...} with the other fields of a struct indexer_result. The file name is
 * empty for a shard, and if there were pipes that it was not to read.
 *
 * It holds a lease on the index from before it verifies that until the daemon has its own, so the
 * file cannot change in between. */
#pragma once

#define INDEXER_FLAG "--indexer"

/* Returns the exit status. */
int indexer_main(const char *cache_dir, const char *folder);
