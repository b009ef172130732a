/* pages: advice to the kernel about the pages of an index that is not in memory. It changes how
 * long reads take, and never what they give. Any thread may give it. */
#pragma once
#include "store/store.h"

enum { PAGE_RUN_LIMIT = 8 }; /* more than the arrays that a kind goes through side by side */

/* Neighbouring pages, as offsets in the file. */
struct page_run {
    size_t first, end;
    uint64_t used_at; /* by the count of wants */
};

/* Collects the bytes that are about to be read, so that neighbouring ones come in one request. */
struct pages {
    struct store_file file;
    bool has_long_runs;
    size_t page_size;
    struct page_run runs[PAGE_RUN_LIMIT]; /* that the kernel has yet to be asked for */
    size_t run_count;
    uint64_t wants;
};

/* has_long_runs says that the wanted bytes lie in runs of many megabytes. They then come in whole
 * huge pages, which cost the kernel far less work, and are waited for. */
void pages_begin(struct pages *pages, const store_t *store, bool has_long_runs);

/* Has the kernel start to read these bytes of the index, at the latest in pages_ask. It does not
 * touch them, and ignores any that are outside the file. */
void pages_want(struct pages *pages, const void *data, size_t size);

/* The same for count items of an array, from the index first on. */
#define PAGES_WANT(pages, items, first, count)                                                     \
    pages_want(pages, (items) + (first), (count) * sizeof *(items))

/* Asks for all that is still wanted. It waits for room in the disk's queue.
 */
void pages_ask(struct pages *pages);

/* While this is on, a page that is missing is read alone, without the pages around it. The kernel
 * then also drops the index's pages before those of others that are in use. */
void pages_read_singly(const store_t *store, bool on);
