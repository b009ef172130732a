#include "base/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/temporary.h"

enum { HOLE = 1 << 20 };

int spool_push(struct spool *spool, const void *data, size_t size, struct error *err) {
    if (!spool->file && !(spool->file = temporary_scratch(spool->folder)))
        return temporary_scratch_failed(err);
    if (fwrite(data, 1, size, spool->file) != size || fflush(spool->file) != 0)
        return temporary_scratch_failed(err);
    spool->end += size;
    return 0;
}

int spool_peek(const struct spool *spool, uint64_t offset, size_t size, struct array *out,
               struct error *err) {
    TRY(array_reserve(out, size, err));
    for (out->size = 0; out->size < size;) {
        ssize_t got = pread(fileno(spool->file), (char *)out->data + out->size, size - out->size,
                            (off_t)(spool->start + offset + out->size));
        if (got <= 0) return temporary_scratch_failed(err);
        out->size += (size_t)got;
    }
    return 0;
}

int spool_pop(struct spool *spool, size_t size, struct array *out, struct error *err) {
    TRY(spool_peek(spool, 0, size, out, err));
    uint64_t from = spool->start / HOLE * HOLE, to = (spool->start += size) / HOLE * HOLE;
    if (to > from) /* where holes are not supported, the space comes back at the end */
        fallocate(fileno(spool->file), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)from,
                  (off_t)(to - from));
    return 0;
}

void spool_free(struct spool *spool) {
    if (spool->file) fclose(spool->file);
    *spool = (struct spool){.folder = spool->folder};
}
