#include "base/spool.h"

#include <assert.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/temporary.h"

/* Disk space is given back in aligned pieces of this size. */
enum { HOLE_BYTES = 1 << 20 };

int spool_push(struct spool *spool, const void *data, size_t size, struct error *err) {
    if (!spool->file) spool->file = temporary_scratch(spool->folder);
    if (!spool->file) return temporary_scratch_failed(err);
    /* The flush is for spool_peek, which reads the descriptor and would miss buffered bytes. */
    if (fwrite(data, 1, size, spool->file) != size || fflush(spool->file) != 0)
        return temporary_scratch_failed(err);
    spool->end += size;
    return 0;
}

int spool_peek(const struct spool *spool, uint64_t offset, size_t size, struct array *out,
               struct error *err) {
    assert(offset + size <= spool_size(spool));
    TRY(array_reserve(out, size, err));
    out->size = 0;
    while (out->size < size) {
        off_t file_offset = (off_t)(spool->start + offset + out->size);
        ssize_t got = pread(fileno(spool->file), (char *)out->data + out->size, size - out->size,
                            file_offset);
        if (got <= 0) return temporary_scratch_failed(err);
        out->size += (size_t)got;
    }
    return 0;
}

int spool_pop(struct spool *spool, size_t size, struct array *out, struct error *err) {
    TRY(spool_peek(spool, 0, size, out, err));
    spool_drop(spool, size);
    return 0;
}

void spool_drop(struct spool *spool, uint64_t size) {
    assert(size <= spool_size(spool));
    uint64_t hole_start = spool->start / HOLE_BYTES * HOLE_BYTES;
    spool->start += size;
    uint64_t hole_end = spool->start / HOLE_BYTES * HOLE_BYTES;
    /* If the file system cannot punch holes, the space comes back when the file is closed. */
    if (hole_end > hole_start)
        fallocate(fileno(spool->file), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)hole_start, (off_t)(hole_end - hole_start));
}

void spool_free(struct spool *spool) {
    if (spool->file) fclose(spool->file);
    *spool = (struct spool){.folder = spool->folder};
}
