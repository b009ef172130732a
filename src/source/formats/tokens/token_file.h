/* token_file: what the formats of ready token ids share. After any header such a file is one run of
 * little-endian integers, which go straight into the column "input_ids". A chunk ends wherever the
 * bytes that have been read do, so a document may span any number of blocks.
 *
 * A format's start calls token_file_new, reads its header into the struct, and then calls
 * token_file_begin. The other functions are its cut, parse and finish. */
#pragma once
#include "source/formats/reader.h"
#include "source/rows/selection.h"

struct token_type {
    size_t bytes; /* 1, 2, 4 or 8 */
    bool is_signed;
};

/* Where a file's documents end. */
struct token_bounds {
    /* Gives the length of the next document, in tokens. Returns 1, or 0 after the last. The lengths
     * add up to at most the file's count. NULL if the file does not say. */
    int (*next)(void *context, uint64_t *length, struct error *err);
    void (*free)(void *context); /* may be NULL */
    void *context;
};

/* The reader's state. */
struct token_file {
    struct selection selection;
    struct token_type type;
    struct token_bounds bounds;
    /* What states the type and the count, such as "its header", or NULL if nothing does. */
    const char *described_by;
    uint64_t count; /* of the file's tokens, if it is described */

    /* For the thread that cuts: */
    uint64_t tokens_cut;
    uint64_t left_in_document; /* the tokens that the last chunk's last document still lacks */
};

/* Sets reader->state. Fails if the request or the settings are not for token files. */
int token_file_new(struct reader *reader, struct error *err);

/* Checks the description against the file and the config, and drops the header. */
int token_file_begin(struct reader *reader, size_t header_bytes, struct error *err);

int token_file_cut(struct reader *reader, struct chunk *chunk, struct error *err);
int token_file_parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                     struct error *err);
void token_file_finish(struct reader *reader);

/* The type that the config key 'dtype' gives, which must be set. */
static inline struct token_type token_type_of_dtype(int64_t dtype) {
    return (struct token_type){.bytes = dtype == TOKEN_UINT16 ? 2 : 4};
}

/* Reads an unsigned little-endian integer of up to 8 bytes, at any alignment. */
static inline uint64_t token_load(const char *at, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, at, bytes);
    return value;
}
