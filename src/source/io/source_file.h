/* source_file: a file that a dataset reads, as it was when it was listed. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

struct source_file {
    char *path;
    struct stat status; /* a FIFO that is still to appear has only its type */
    bool is_named;      /* the config names this very file, not a folder or a glob that has it */
    bool is_index;    /* Megatron's .idx, which has no rows of its own but is read with its .bin */
    bool is_left_out; /* used only while the lists are being made */
};

struct source_files {
    struct source_file *items;
    size_t count;
};
