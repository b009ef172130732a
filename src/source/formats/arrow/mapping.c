#include "source/formats/arrow/mapping.h"

#include <sys/mman.h>

#include "base/temporary.h"

static int map_file(struct mapping *mapping, FILE *file, struct error *err) {
    struct stat status;
    if (fstat(fileno(file), &status) < 0) return error_system(err, "cannot read its size");
    size_t size = (size_t)status.st_size;
    if (!size) return 0;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    if (data == MAP_FAILED) return error_system(err, "cannot map it");
    *mapping = (struct mapping){.data = data, .size = size};
    return 0;
}

static int map_original(struct mapping *mapping, const char *path, struct error *err) {
    FILE *file = fopen(path, "re");
    if (!file) return error_system(err, "cannot open it");
    int rc = map_file(mapping, file, err);
    fclose(file);
    return rc;
}

static int copy_input(struct reader *reader, FILE *copy, struct error *err) {
    for (;;) {
        if (!reader->pending.size && !reader->ended) TRY(reader_read_more(reader, NULL, err));
        size_t size = reader->pending.size;
        if (!size) break;
        if (fwrite(reader->pending.data, 1, size, copy) != size)
            return temporary_scratch_failed(err);
        reader_drop(reader, size);
    }
    return fflush(copy) == 0 ? 0 : temporary_scratch_failed(err);
}

static int map_copy(struct mapping *mapping, struct reader *reader, struct error *err) {
    FILE *copy = temporary_scratch(reader->request->scratch_folder);
    if (!copy) return temporary_scratch_failed(err);
    int rc = copy_input(reader, copy, err);
    if (rc == 0) rc = map_file(mapping, copy, err);
    fclose(copy);
    return rc;
}

int mapping_open(struct mapping *mapping, struct reader *reader, struct error *err) {
    *mapping = (struct mapping){0};
    const struct source_file *file = reader->file;
    if (S_ISREG(file->status.st_mode) && !source_file_is_object(file) &&
        input_is_verbatim(reader->input))
        return map_original(mapping, file->path, err);
    return map_copy(mapping, reader, err);
}

void mapping_drop_pages(const struct mapping *mapping) {
    if (mapping->data) madvise(mapping->data, mapping->size, MADV_DONTNEED);
}

void mapping_close(struct mapping *mapping) {
    if (mapping->data) munmap(mapping->data, mapping->size);
    *mapping = (struct mapping){0};
}
