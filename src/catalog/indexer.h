/* indexer: the child process that makes sure that one dataset has a sound, current index file.
 *
 * It runs as "feederd --indexer CACHE_DIR" in the config's folder, and reads a task, which is a
 * JSON object, from standard input: name         of the dataset threads      how many to use daemon
 * the process id of the daemon, if there is one keys         the dataset's config keys pipes
 * whether sources that are pipes may be read fingerprint  in place of the last two, to only verify
 * that older version
 *
 * It writes one JSON object to a line on standard output. Any number of {"progress": text} and
 * {"warning": text} are followed by {"error": text} or {"index": file name, "cached": bool}. The
 * file name is empty if there were pipes that it was not to read. */
#pragma once

#define INDEXER_FLAG "--indexer"

/* Returns the exit status. */
int indexer_main(const char *cache_dir);
