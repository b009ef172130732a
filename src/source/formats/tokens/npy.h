/* npy: reads the header of a NumPy .npy file that holds token ids. It keeps no state. */
#pragma once
#include "source/formats/tokens/token_file.h"

#define NPY_MAGIC "\x93NUMPY"

struct npy_header {
    size_t size_bytes; /* from the start of the file to the first token */
    struct token_type type;
    bool has_rows;             /* the array has two dimensions; otherwise it counts as one row */
    uint64_t rows, row_length; /* their product does not overflow */
};

/* bytes is the start of a file that has the magic. Fails unless it is a little-endian array of
 * integers in C order, with one or two dimensions. */
int npy_read_header(struct span bytes, struct npy_header *header, struct error *err);
