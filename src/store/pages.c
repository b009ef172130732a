#include "store/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"

/* The kernel silently cuts a request to the disk's read-ahead size, which is seldom less. */
enum { REQUEST_BYTES = 128 << 10 };

void pages_begin(struct pages *pages, const store_t *store, bool has_long_runs) {
    pages->file = store_file(store);
    pages->has_long_runs = has_long_runs;
    pages->page_size = (size_t)getpagesize();
    pages->run_count = 0;
    pages->wants = 0;
}

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22 /* since Linux 5.14, but the C library may not know it yet */
#endif

/* Only a fault in a mapping with this advice brings huge pages, and the store's own must not have
 * it. Where the kernel cannot do this, some or all of the run is still missing afterwards. */
static void read_huge_pages(const struct pages *pages, struct page_run run) {
    size_t first = run.first / HUGE_PAGE * HUGE_PAGE;
    size_t size = MIN(align_up(run.end, HUGE_PAGE), pages->file.size) - first;
    char *view = mmap(NULL, size, PROT_READ, MAP_SHARED, pages->file.fd, (off_t)first);
    if (view == MAP_FAILED) return;
    if (madvise(view, size, MADV_HUGEPAGE) == 0 && madvise(view, size, MADV_RANDOM) == 0)
        for (size_t at = 0; at < size; at += HUGE_PAGE)
            madvise(view + at, pages->page_size, MADV_POPULATE_READ);
    munmap(view, size);
}

static void ask_for(const struct pages *pages, struct page_run run) {
    if (pages->has_long_runs && run.end - run.first >= HUGE_PAGE / 2) read_huge_pages(pages, run);
    for (size_t at = run.first; at < run.end; at += REQUEST_BYTES) {
        size_t size = MIN(run.end - at, REQUEST_BYTES);
        posix_fadvise(pages->file.fd, (off_t)at, (off_t)size, POSIX_FADV_WILLNEED);
    }
}

/* A place for a new run. If none is free, the run that has rested longest is asked for. */
static struct page_run *free_run(struct pages *pages) {
    if (pages->run_count < PAGE_RUN_LIMIT) return &pages->runs[pages->run_count++];
    struct page_run *oldest = &pages->runs[0];
    for (size_t i = 1; i < PAGE_RUN_LIMIT; i++)
        if (pages->runs[i].used_at < oldest->used_at) oldest = &pages->runs[i];
    ask_for(pages, *oldest);
    return oldest;
}

void pages_want(struct pages *pages, const void *data, size_t size) {
    size_t offset = (uintptr_t)data - (uintptr_t)pages->file.base;
    if (size == 0 || offset >= pages->file.size) return;
    size_t in_page = pages->page_size - 1;
    size_t first = offset & ~in_page;
    size_t end = (offset + MIN(size, pages->file.size - offset) + in_page) & ~in_page;
    pages->wants++;
    for (size_t i = pages->run_count; i > 0; i--) {
        struct page_run *run = &pages->runs[i - 1];
        if (first > run->end || end < run->first) continue;
        *run = (struct page_run){MIN(first, run->first), MAX(end, run->end), pages->wants};
        return;
    }
    *free_run(pages) = (struct page_run){first, end, pages->wants};
}

void pages_ask(struct pages *pages) {
    for (size_t i = 0; i < pages->run_count; i++) ask_for(pages, pages->runs[i]);
    pages->run_count = 0;
}

void pages_read_singly(const store_t *store, bool on) {
    struct store_file file = store_file(store);
    madvise(file.base, file.size, on ? MADV_RANDOM : MADV_NORMAL);
}
