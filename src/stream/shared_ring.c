#include "stream/shared_ring.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "wire/shared_memory.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* since Linux 5.14, but the C library may not know it yet */
#endif

/* Pages are given and freed in steps that take about a millisecond. */
enum { STEP_BYTES = 2 << 20 };

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static struct shared_header *header_of(const struct shared_ring *ring) {
    return (struct shared_header *)ring->base;
}

void shared_ring_set_generation(struct shared_ring *ring, uint64_t generation) {
    ring->generation = generation;
    atomic_store(&header_of(ring)->generation, generation);
}

/* The seals keep a trainer from cutting the file short, which would crash the daemon, and from
 * adding seals of its own. Returns MAP_FAILED, with errno set, on failure. */
static void *size_and_map(int fd, size_t size) {
    if (ftruncate(fd, (off_t)size) < 0) return MAP_FAILED;
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0) return MAP_FAILED;
    /* The header's page is allocated now, while a lack of memory can still be reported. */
    if (fallocate(fd, 0, 0, (off_t)page_size()) < 0) return MAP_FAILED;
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

int shared_ring_open(struct shared_ring *ring, size_t slot_size, size_t place_count,
                     struct error *err) {
    assert(place_count <= 8 * sizeof ring->taken);
    size_t place_size = align_up(slot_size, page_size());
    size_t size = page_size() + place_count * place_size;
    int fd = memfd_create("feederd-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *base = fd < 0 ? MAP_FAILED : size_and_map(fd, size);
    if (base == MAP_FAILED) {
        int rc = error_system(err, "the daemon cannot make %zu bytes of it", size);
        if (fd >= 0) close(fd);
        return rc;
    }
    madvise(base, size, MADV_DONTFORK); /* the indexer has no use for it */
    *ring = (struct shared_ring){
        .base = base, .size = size, .place_size = place_size, .place_count = place_count};
    shared_ring_set_generation(ring, 1);
    return fd;
}

char *shared_ring_take(struct shared_ring *ring) {
    size_t place = 0;
    while (ring->taken & (UINT32_C(1) << place)) place++;
    assert(place < ring->place_count);
    ring->taken |= UINT32_C(1) << place;
    return ring->base + page_size() + place * ring->place_size;
}

/* An older kernel says EINVAL, and then finds the pages as they are written. */
bool shared_ring_populate(const struct shared_ring *ring, char *place, size_t *populated) {
    char *start = place + *populated;
    size_t size = MIN(ring->place_size - *populated, STEP_BYTES);
    *populated += size;
    if (madvise(start, size, MADV_POPULATE_WRITE) == 0) return true;
    return errno != ENOMEM && errno != EFAULT;
}

void shared_ring_give_back(struct shared_ring *ring, char *place) {
    size_t index = ((size_t)(place - ring->base) - page_size()) / ring->place_size;
    assert(ring->taken & (UINT32_C(1) << index));
    ring->taken &= ~(UINT32_C(1) << index);
    madvise(place, ring->place_size, MADV_REMOVE);
    ring->page_version++;
    atomic_store(&header_of(ring)->page_version, ring->page_version);
}

/* The header's page stays, so that the trainer can read there that its stream is closed. */
bool shared_ring_close_some(struct shared_ring *ring) {
    if (!ring->base) return false;
    size_t left = ring->size - page_size() - ring->emptied;
    if (left == 0) {
        munmap(ring->base, ring->size);
        *ring = (struct shared_ring){0};
        return false;
    }
    size_t size = MIN(left, STEP_BYTES);
    madvise(ring->base + page_size() + ring->emptied, size, MADV_REMOVE);
    ring->emptied += size;
    return true;
}
