/* indexer: the child process that makes sure that one dataset has a sound, current index file.
 *
 * It runs as "feederd --indexer CACHE_DIR" in the config's folder, with a JSON task on standard
 * input: the dataset's "name", the "threads" to use, the process id of the "daemon" if there is
 * one, and either its "keys" and whether to read "pipes", or the "fingerprint" of an older version
 * that is only to be verified. It writes one JSON object to a line on standard output: any number
 * of {"progress": text} and {"warning": text}, then {"error": text} or {"index": file name,
 * "cached": bool}. The name is empty if there were pipes that it was not to read. */
#pragma once

#define INDEXER_FLAG "--indexer"

/* Returns the exit status. */
int indexer_main(const char *cache_dir);
