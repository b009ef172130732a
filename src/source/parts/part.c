#include "source/parts/part.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PART_MAGIC "FEEDPART"

struct trailer {
    struct digest key;
    uint64_t frame_count;
    uint64_t summary_size;
    struct digest checksum; /* of the table, the summary and the fields above */
    char magic[sizeof PART_MAGIC - 1];
};

void part_close(struct part *part) {
    if (part->fd >= 0) close(part->fd);
    part->fd = -1;
    array_free(&part->frames);
}

static int write_at(const struct part *part, uint64_t offset, const struct array *bytes,
                    struct error *err) {
    for (size_t done = 0; done < bytes->size;) {
        ssize_t written = pwrite(part->fd, (const char *)bytes->data + done, bytes->size - done,
                                 (off_t)(offset + done));
        if (written < 0) return error_system(err, "cannot write it");
        done += (size_t)written;
    }
    return 0;
}

int part_write_frame(struct part *part, const struct array *bytes, struct part_frame *frame,
                     struct error *err) {
    *frame = (struct part_frame){.offset = atomic_fetch_add(&part->length, bytes->size),
                                 .size = bytes->size,
                                 .checksum = hash64(bytes->data, bytes->size)};
    return write_at(part, frame->offset, bytes, err);
}

int part_list_frame(struct part *part, struct part_frame frame, struct error *err) {
    return array_append(&part->frames, &frame, sizeof frame, err);
}

/* The checksum of the end of a part, from its table to its last byte. */
static struct digest checksum_of_end(const struct array *end) {
    return digest_of(end->data,
                     end->size - sizeof(struct trailer) + offsetof(struct trailer, checksum));
}

static int make_end(const struct part *part, const char *summary, struct array *end,
                    struct error *err) {
    struct trailer trailer = {
        .key = part->key, .frame_count = part_frame_count(part), .summary_size = strlen(summary)};
    memcpy(trailer.magic, PART_MAGIC, sizeof trailer.magic);
    if (part->frames.size) TRY(array_append(end, part->frames.data, part->frames.size, err));
    TRY(array_append(end, summary, trailer.summary_size, err));
    TRY(array_append(end, &trailer, sizeof trailer, err));
    trailer.checksum = checksum_of_end(end);
    memcpy((char *)end->data + end->size - sizeof trailer, &trailer, sizeof trailer);
    return 0;
}

int part_finish(struct part *part, const json_t *summary, struct error *err) {
    char *text = json_dumps(summary, JSON_COMPACT);
    if (!text) return error_set(err, -EILSEQ, "the name of a column is not valid UTF-8");
    struct array end = {0};
    int rc = make_end(part, text, &end, err);
    if (!rc) rc = write_at(part, atomic_load(&part->length), &end, err);
    array_free(&end);
    free(text);
    return rc;
}

static int explain_cut(struct error *err) {
    return error_set(err, -EBADMSG, "it is cut short, or no part");
}

static int explain_altered(struct error *err) {
    return error_set(err, -EBADMSG, "it fails its checksum");
}

static int read_at(const struct part *part, uint64_t offset, void *out, size_t size,
                   struct error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(part->fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (got < 0) return error_set(err, -EBADMSG, "cannot read it: %s", strerror(errno));
        if (got == 0) return explain_cut(err);
        done += (size_t)got;
    }
    return 0;
}

static int read_array(const struct part *part, uint64_t offset, size_t size, struct array *out,
                      struct error *err) {
    TRY(array_reserve(out, size, err));
    out->size = size;
    return read_at(part, offset, out->data, size, err);
}

/* Sets *table_offset too, which is where the frames end. */
static int read_trailer(const struct part *part, struct trailer *trailer, uint64_t *table_offset,
                        struct error *err) {
    struct stat status;
    if (fstat(part->fd, &status) < 0 || (uint64_t)status.st_size < sizeof *trailer)
        return explain_cut(err);
    uint64_t left = (uint64_t)status.st_size - sizeof *trailer;
    TRY(read_at(part, left, trailer, sizeof *trailer, err));
    if (memcmp(trailer->magic, PART_MAGIC, sizeof trailer->magic) != 0) return explain_cut(err);
    if (memcmp(&trailer->key, &part->key, sizeof part->key) != 0)
        return error_set(err, -EBADMSG, "it is the part of another file or dataset");
    if (trailer->summary_size > left) return explain_cut(err);
    left -= trailer->summary_size;
    if (trailer->frame_count > left / sizeof(struct part_frame)) return explain_cut(err);
    *table_offset = left - trailer->frame_count * sizeof(struct part_frame);
    return 0;
}

/* The frames must lie before the table, and together be as long as that space. */
static int check_frames(const struct part *part, uint64_t table_offset, struct error *err) {
    const struct part_frame *frames = part->frames.data;
    uint64_t left = table_offset;
    for (size_t i = 0; i < part_frame_count(part); i++) {
        if (frames[i].size > left || frames[i].offset > table_offset - frames[i].size)
            return explain_cut(err);
        left -= frames[i].size;
    }
    return left ? explain_altered(err) : 0;
}

int part_open(struct part *part, json_t **summary, struct error *err) {
    *summary = NULL;
    struct trailer trailer;
    uint64_t table_offset;
    TRY(read_trailer(part, &trailer, &table_offset, err));
    size_t table_size = trailer.frame_count * sizeof(struct part_frame);
    /* The table is at the start of what is read, and the rest is then dropped. */
    struct array *end = &part->frames;
    TRY(read_array(part, table_offset, table_size + trailer.summary_size + sizeof trailer, end,
                   err));
    struct digest checksum = checksum_of_end(end);
    if (memcmp(&checksum, &trailer.checksum, sizeof checksum) != 0) return explain_altered(err);
    end->size = table_size;
    TRY(check_frames(part, table_offset, err));
    *summary = json_loadb((const char *)end->data + table_size, trailer.summary_size,
                          JSON_ALLOW_NUL, NULL);
    return *summary ? 0 : error_set(err, -EBADMSG, "its summary is not JSON");
}

int part_read_frame(const struct part *part, size_t number, struct array *bytes,
                    struct error *err) {
    assert(number < part_frame_count(part));
    const struct part_frame *frame = (const struct part_frame *)part->frames.data + number;
    TRY(read_array(part, frame->offset, frame->size, bytes, err));
    return hash64(bytes->data, bytes->size) == frame->checksum ? 0 : explain_altered(err);
}
