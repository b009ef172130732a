/* indexer: the child process that makes sure that one dataset has a sound, current index file.
 *
 * It runs as "feederd --indexer CACHE_DIR" in the config's folder, and reads a task, which is a
 * JSON object, from standard input:
 *
 * - "name": of the dataset.
 * - "threads": how many to use.
 * - "daemon": the process id of the daemon, if there is one.
 * - "keys": the dataset's config keys.
 * - "pipes": whether sources that are pipes may be read.
 *
 * To only verify a version, "fingerprint" and "file" take the place of the last two. With
 * "await_writers", it first gives a process that is writing that file time to finish.
 *
 * It writes one JSON object to a line on standard output. Any number of these come first:
 *
 * - {"progress": text} and {"warning": text}.
 * - {"waits": true}: from now on it may wait for another process, for any length of time.
 * - {"damaged": [device, inode]}: that file has failed a check.
 *
 * The last is {"error": text}, or {"index": file name, "cached": bool, "kept": bool}. The file name
 * is empty if there were pipes that it was not to read. "kept" says that it has a version's link.
 */
#pragma once

#define INDEXER_FLAG "--indexer"

/* Returns the exit status. */
int indexer_main(const char *cache_dir);
