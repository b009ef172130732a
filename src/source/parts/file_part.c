#include "source/parts/file_part.h"

#include <assert.h>
#include <fcntl.h>
#include <unistd.h>

#include "source/rows/packed.h"

static void chain_first_bytes(struct digest *key, const char *path) {
    char bytes[4096];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : pread(fd, bytes, sizeof bytes, 0);
    if (size > 0) digest_chain(key, bytes, (size_t)size);
    if (fd >= 0) close(fd);
}

/* The path is in the key because messages quote it, and because folder names may be columns. */
static void chain_file(struct digest *key, const struct source_file *file, bool is_cache) {
    source_file_add_to_stamp(file, key);
    if (file->path[0] == '/' || source_file_is_object(file)) return;
    /* Another config's folder may have a file of this name and size, written in the same tick of
     * the clock. Neither the folder nor the inode need be the same on two machines. */
    if (is_cache)
        digest_chain(key, &file->status.st_ino, sizeof file->status.st_ino);
    else
        chain_first_bytes(key, file->path);
}

static struct digest key_of(const struct source_request *request,
                            const struct feature_state *features, const struct source_files *files,
                            size_t index) {
    const struct part_store *store = request->parts;
    struct digest key = store->key;
    const uint64_t request_shape[] = {request->column_count, request->unlabelled};
    digest_chain(&key, request_shape, sizeof request_shape);
    digest_chain(&key, &features->digest, sizeof features->digest);
    const struct source_file *file = &files->items[index];
    chain_file(&key, file, store->is_cache);
    if (index + 1 < files->count && file[1].is_index) chain_file(&key, &file[1], store->is_cache);
    return key;
}

bool file_part_is_wanted(const struct source_request *request, const struct source_files *files,
                         size_t index) {
    const struct part_store *store = request->parts;
    if (store->is_shard && !part_store_owns(store, &files->items[index])) return false;
    struct feature_state features = feature_state_of(request->features);
    struct part part = {.fd = -1, .key = key_of(request, &features, files, index)};
    return !part_store_has(store, &part);
}

/* A frame has the number of rows, a byte for each column that says whether it is present, and then
 * whatever the sink saves. */

static int save_block(const struct file_part *file, struct part_worker worker, struct error *err) {
    const struct source_block *block = worker.block;
    worker.bytes->size = 0;
    TRY(packed_put_number(worker.bytes, block->rows, err));
    uint8_t *present;
    TRY(packed_put_room(worker.bytes, block->column_count, (void **)&present, err));
    for (size_t i = 0; i < block->column_count; i++) present[i] = block->columns[i].present;
    return file->sink->part_steps.save(file->sink->context, worker.number, block, worker.bytes,
                                       err);
}

int file_part_load(const struct file_part *file, size_t frame, struct part_worker worker,
                   struct error *err) {
    TRY(part_read_frame(&file->part, frame, worker.bytes, err));
    struct source_block *block = worker.block;
    block_clear(block);
    block->path = file->source->path;
    struct span rest = {worker.bytes->data, worker.bytes->size};
    uint64_t rows;
    TRY(packed_take_number(&rest, &rows, err));
    const void *present;
    size_t column_count;
    TRY(packed_take(&rest, 1, &present, &column_count, err));
    if (!rows || column_count != block->column_count) return packed_nonsense(err);
    block->rows = rows;
    for (size_t i = 0; i < column_count; i++)
        block->columns[i].present = ((const uint8_t *)present)[i] != 0;
    TRY(file->sink->part_steps.load(file->sink->context, worker.number, block, &rest, err));
    return rest.size ? packed_nonsense(err) : 0;
}

/* Fails with -ENOENT or -EBADMSG if the file has to be read. */
static int open_part(struct file_part *file, struct part_worker worker, struct error *err) {
    struct part_store *store = file->request->parts;
    if (store->is_shard) return part_store_find(store, &file->part, err);
    TRY(part_store_open(store, &file->part, &file->summary, err));
    for (size_t i = 0; store->checks_first && i < part_frame_count(&file->part); i++)
        TRY(file_part_load(file, i, worker, err));
    const json_t *changes = json_object_get(file->summary, "features");
    return feature_state_apply(file->request->features, changes, file->source->path, err);
}

/* The files up to the first that has rows settle the columns of all the others. */
static enum file_mode mode_of_unread_file(const struct source_request *request) {
    return request->features && !request->parts->has_seen_rows ? FILE_PEEKED : FILE_PASSED;
}

int file_part_begin(struct file_part *file, const struct source_request *request,
                    const struct source_sink *sink, const struct source_files *files, size_t index,
                    struct part_worker worker, struct error *err) {
    struct part_store *store = request->parts;
    *file = (struct file_part){.mode = mode_of_unread_file(request),
                               .request = request,
                               .sink = sink,
                               .source = &files->items[index],
                               .part.fd = -1,
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    if (store->is_shard && !part_store_owns(store, &files->items[index])) return 0;
    file->features_before = feature_state_of(request->features);
    file->part.key = key_of(request, &file->features_before, files, index);
    TRY(part_store_list(store, &file->part, err));

    int rc = open_part(file, worker, err);
    if (rc == 0) {
        if (!store->is_shard) file->mode = FILE_REPLAYED;
        store->files_reused++;
        return 0;
    }
    if (rc != -ENOENT && rc != -EBADMSG) return rc;
    if (rc == -EBADMSG) part_store_note_damage(store, &file->part, file->source->path, err);
    part_close(&file->part);
    json_decref(file->summary);
    file->summary = NULL;
    file->mode = store->is_read_only ? FILE_PLAIN : FILE_RECORDED;
    store->files_read++;
    return 0;
}

/* The caller holds the lock, or is the only thread left with the file. */
static void drop(struct file_part *file, const struct error *cause) {
    file->is_dropped = true;
    bool another_writes_it = cause->code == -EBUSY;
    bool has_changed = cause->code == -ESTALE; /* which the indexer finds and reports too */
    if (!another_writes_it && !has_changed)
        part_store_note_write_fault(file->request->parts, file->source->path, cause);
}

/* The part's file is created only now, so that this does not hold up the cutting of chunks. Returns
 * whether it can be written to. */
static bool create_once(struct file_part *file) {
    pthread_mutex_lock(&file->lock);
    struct error fault;
    bool is_wanted = !file->is_dropped && file->part.fd < 0;
    if (is_wanted && part_store_create(file->request->parts, &file->part, &fault) < 0)
        drop(file, &fault);
    bool is_writable = !file->is_dropped;
    pthread_mutex_unlock(&file->lock);
    return is_writable;
}

int file_part_save(struct file_part *file, struct part_worker worker, struct part_frame *frame,
                   struct error *err) {
    assert(file->mode == FILE_RECORDED);
    TRY(save_block(file, worker, err));
    struct error fault;
    if (create_once(file) && part_write_frame(&file->part, worker.bytes, frame, &fault) < 0) {
        pthread_mutex_lock(&file->lock);
        drop(file, &fault);
        pthread_mutex_unlock(&file->lock);
    }
    return 0;
}

int file_part_end_cutting(struct file_part *file, struct error *err) {
    assert(file->mode == FILE_RECORDED && !file->summary);
    json_t *changes = feature_state_changes(file->request->features, &file->features_before);
    file->summary = json_pack("{so}", "features", changes);
    return file->summary ? 0 : error_memory(err);
}

static int finish_and_keep(struct file_part *file, json_t *findings, struct error *err) {
    if (json_object_set(file->summary, "findings", findings) < 0) return error_memory(err);
    /* An object can get its old content and key back, so a read of two versions must not stay. */
    TRY(source_file_check_unchanged(file->source, err));
    TRY(part_finish(&file->part, file->summary, err));
    return part_store_keep(file->request->parts, &file->part, err);
}

void file_part_keep(struct file_part *file, json_t *findings) {
    assert(file->mode == FILE_RECORDED && file->summary);
    struct error fault;
    if (create_once(file) && finish_and_keep(file, findings, &fault) < 0) drop(file, &fault);
}

void file_part_end(struct file_part *file) {
    if (!file->request) return;
    if (file->mode == FILE_RECORDED) part_store_discard(file->request->parts, &file->part);
    part_close(&file->part);
    json_decref(file->summary);
}
