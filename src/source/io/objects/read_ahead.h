/* read_ahead: fetches the start of the next objects in a list while an earlier one is being read,
 * so that many small objects do not each wait for the store. It holds at most OBJECT_WINDOW_BYTES,
 * and leaves local files alone. One thread at a time may use it and the readers that it gives. */
#pragma once
#include "source/io/objects/object_reader.h"
#include "source/io/source_file.h"

/* Set files, which must outlive it, perhaps set is_wanted, and zero the rest. */
struct read_ahead {
    const struct source_files *files;
    /* Whether the file with this number is likely to be opened. NULL if they all are. */
    bool (*is_wanted)(void *context, size_t number);
    void *context;
    size_t first_held; /* the first file that may still have a reader here */
    object_reader_t *readers[OBJECT_CONNECTIONS]; /* that of file n is at n % OBJECT_CONNECTIONS */
    size_t next_file;  /* the first file that has not been considered for a reader */
    bool reads_bodies; /* an object was read past its head, which Parquet's never are */
};

/* Gives a reader for an object of the list, later than any before. The caller closes it, even after
 * a failure, and does so before read_ahead_free. If ahead is NULL, the file may be any object. */
int read_ahead_open(struct read_ahead *ahead, const struct source_file *file,
                    object_reader_t **reader, struct error *err);

void read_ahead_free(struct read_ahead *ahead);
