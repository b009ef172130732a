#include "source/io/objects/read_ahead.h"

#include <assert.h>

#include "base/array.h"

static object_reader_t **reader_of(struct read_ahead *ahead, size_t number) {
    return &ahead->readers[number % OBJECT_CONNECTIONS];
}

static int open_reader(object_reader_t **reader, const struct source_file *file, bool *reads_bodies,
                       struct error *err) {
    return object_reader_open(reader, file->path, file->version.size_bytes, reads_bodies, err);
}

/* Spends the window on the files after the current one, in their order. It looks further ahead as
 * more files are read, since a caller may only want a look at the first. */
static int fetch_next_files(struct read_ahead *ahead, size_t current, struct error *err) {
    size_t end = MIN(current + MIN(4 * current + 1, OBJECT_CONNECTIONS), ahead->files->count);
    size_t held_bytes = 0;
    for (size_t i = current + 1; i < ahead->next_file; i++)
        if (*reader_of(ahead, i)) held_bytes += object_reader_held_bytes(*reader_of(ahead, i));

    for (size_t i = current + 1; i < end; i++) {
        if (held_bytes + OBJECT_RANGE_BYTES > OBJECT_WINDOW_BYTES) break;
        const struct source_file *file = &ahead->files->items[i];
        object_reader_t **reader = reader_of(ahead, i);
        if (*reader) held_bytes -= object_reader_held_bytes(*reader);
        if (i == ahead->next_file) {
            assert(!*reader);
            ahead->next_file++;
            if (source_file_is_object(file) && !file->is_index &&
                (!ahead->is_wanted || ahead->is_wanted(ahead->context, i)))
                TRY(open_reader(reader, file, &ahead->reads_bodies, err));
        }
        if (!*reader) continue;
        if (ahead->reads_bodies)
            TRY(object_reader_fetch_ahead(*reader, OBJECT_WINDOW_BYTES - held_bytes, err));
        held_bytes += object_reader_held_bytes(*reader);
    }
    return 0;
}

int read_ahead_open(struct read_ahead *ahead, const struct source_file *file,
                    object_reader_t **reader, struct error *err) {
    assert(source_file_is_object(file));
    if (!ahead) return open_reader(reader, file, NULL, err);
    size_t number = (size_t)(file - ahead->files->items);
    assert(number < ahead->files->count);
    for (size_t passed = ahead->first_held; passed < MIN(number, ahead->next_file); passed++)
        object_reader_close(reader_of(ahead, passed));
    ahead->first_held = number + 1;
    *reader = *reader_of(ahead, number);
    *reader_of(ahead, number) = NULL;
    assert(!*reader || number < ahead->next_file);
    ahead->next_file = MAX(ahead->next_file, number + 1);
    if (!*reader) TRY(open_reader(reader, file, &ahead->reads_bodies, err));
    if (ahead->reads_bodies) TRY(object_reader_fetch_ahead(*reader, OBJECT_WINDOW_BYTES, err));
    return fetch_next_files(ahead, number, err);
}

void read_ahead_free(struct read_ahead *ahead) {
    for (size_t i = 0; i < OBJECT_CONNECTIONS; i++) object_reader_close(&ahead->readers[i]);
}
