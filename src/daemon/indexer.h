/* indexer: the child process that makes sure that one dataset has a sound, current index file.
 *
 * It runs as "feederd --indexer CACHE_DIR THREADS" in the config's folder, with the dataset's keys
 * as JSON on standard input. It writes one JSON object to a line on standard output: any number of
 * {"progress": text} and {"warning": text}, then {"index": file name, "cached": bool} or
 * {"error": text}. */
#pragma once

#define INDEXER_FLAG "--indexer"

/* Returns the exit status. */
int indexer_main(const char *cache_dir, const char *threads);
