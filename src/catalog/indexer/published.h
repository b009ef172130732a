/* published: indexes that are built on one machine and served on others.
 *
 * A published index, NAME.feed, is a copy of an index file (see store/layout.h). Its meta object
 * has the member "feed", which is the version of this format. Every later release must open it. */
#pragma once
#include "catalog/indexer/state.h"

enum { FEED_VERSION = 1 };
#define FEED_SUFFIX ".feed"

/* Finds what would make published_put fail, before hours go into the index. */
int published_check_place(const struct indexer *indexer, const char *folder, struct error *err);

/* Copies the open index into a folder, or to a prefix in an object store. */
int published_put(struct indexer *indexer, const char *folder, struct error *err);

/* Sets indexer->stamp from the published index that the dataset's key `index` names. */
int published_stamp(struct indexer *indexer, struct error *err);

/* Copies that through indexer->writer, checks everything in it, and commits it. */
int published_fetch(struct indexer *indexer, struct error *err);
