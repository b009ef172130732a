/* indexer: the child process that makes sure that one dataset has a sound, current index file.
 *
 * It runs as "feederd --indexer CACHE_DIR FOLDER", where relative paths start at FOLDER. It reads a
 * task, which is a JSON object, from standard input:
 *
 * - "name": of the dataset.
 * - "threads": how many to use.
 * - "daemon": the process id of the daemon, if there is one.
 * - "python": the interpreter for a pretrained tokenizer.
 * - "keys": the dataset's config keys.
 * - "pipes": whether sources that are pipes may be read.
 * - "may_build": if false, it only looks for a current index in the cache.
 *
 * To only verify a version, "fingerprint" and "file" take the place of the last three.
 *
 * It writes one JSON object to a line on standard output. Any number of these come first:
 *
 * - {"progress": text} and {"warning": text}.
 * - {"waits": true}: from now on it may wait for another process, for any length of time.
 * - {"damaged": [device, inode]}: that file has failed a check.
 *
 * The last is {"error": text}, or {"postponed": true} if it would have to build and may not, or
 * {"index": file name, "cached": bool, "kept": bool}. The file name is empty if there were pipes
 * that it was not to read. "kept" says that it has a version's link.
 *
 * It holds a lease on the index from before it verifies that until the daemon has its own, so the
 * file cannot change in between. */
#pragma once

#define INDEXER_FLAG "--indexer"

/* Returns the exit status. */
int indexer_main(const char *cache_dir, const char *folder);
