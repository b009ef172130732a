/* megatron: the format of Megatron's indexed data sets. The reader's file is the .bin, which is
 * bare token ids. The .idx beside it has a header and then three arrays, none of them aligned:
 *
 *   magic, u64 version, u8 type, u64 number of sequences, u64 number of documents + 1
 *   i32 length of each sequence
 *   i64 offset of each sequence in the .bin, in bytes
 *   i64 first sequence of each document, and then the number of sequences
 *
 * The arrays are read side by side, and checked as they are read. */
#include <inttypes.h>
#include <stdlib.h>

#include "source/formats/tokens/token_file.h"
#include "source/io/decompressor.h"
#include "source/io/file_names.h"
#include "source/io/location.h"
#include "source/io/megatron_pairs.h"

enum { VERSION_AT = 9, TYPE_AT = 17, SEQUENCES_AT = 18, STARTS_AT = 26, HEADER_BYTES = 34 };

enum index_array { LENGTHS, OFFSETS, STARTS, ARRAY_COUNT };
static const size_t item_bytes[ARRAY_COUNT] = {4, 8, 8};

struct megatron_index {
    char path[PATH_MAX];
    FILE *arrays[ARRAY_COUNT]; /* the same file, at the next item of each array */
    uint64_t sequences;
    uint64_t starts; /* the length of the last array */
    size_t token_bytes;
    uint64_t tokens; /* up to the end of the last sequence */

    uint64_t sequences_read, starts_read, tokens_read;
};

static int explain_damage(const struct megatron_index *index, const char *fault,
                          struct error *err) {
    return error_set(err, -EBADMSG, "its index %s %s; " DAMAGE_REMEDY, file_name_of(index->path),
                     fault);
}

/* A negative item comes out as a large one. */
static int read_item(struct megatron_index *index, enum index_array array, uint64_t *item,
                     struct error *err) {
    *item = 0;
    if (fread_unlocked(item, item_bytes[array], 1, index->arrays[array]) == 1) return 0;
    return explain_damage(index, "cannot be read to its end", err);
}

static int seek_item(struct megatron_index *index, enum index_array array, uint64_t item,
                     struct error *err) {
    uint64_t offset = HEADER_BYTES + item * item_bytes[array];
    for (size_t earlier = 0; earlier < array; earlier++)
        offset += index->sequences * item_bytes[earlier];
    if (fseeko(index->arrays[array], (off_t)offset, SEEK_SET) == 0) return 0;
    return error_system(err, "cannot read its index %s", file_name_of(index->path));
}

static int read_sequence(struct megatron_index *index, struct error *err) {
    uint64_t length, offset;
    TRY(read_item(index, LENGTHS, &length, err));
    TRY(read_item(index, OFFSETS, &offset, err));
    bool follows_on = offset == index->tokens_read * index->token_bytes;
    if (!follows_on || length > INT32_MAX || length > index->tokens - index->tokens_read)
        return explain_damage(index, "has lengths and offsets that do not agree", err);
    index->tokens_read += length;
    index->sequences_read++;
    return 0;
}

/* A writer that never ends a document leaves only the first start. Megatron then trains on each
 * sequence as a document. */
static bool has_documents(const struct megatron_index *index) {
    return index->starts > 1;
}

static int next_document(void *context, uint64_t *length, struct error *err) {
    struct megatron_index *index = context;
    uint64_t end = index->sequences_read + 1;
    if (has_documents(index)) {
        if (index->starts_read == index->starts) return 0;
        TRY(read_item(index, STARTS, &end, err));
        index->starts_read++;
        bool is_last = index->starts_read == index->starts;
        if (end < index->sequences_read || end > index->sequences ||
            (is_last && end != index->sequences))
            return explain_damage(index, "has documents that do not match its sequences", err);
    } else if (end > index->sequences) {
        return 0;
    }
    uint64_t tokens_before = index->tokens_read;
    while (index->sequences_read < end) TRY(read_sequence(index, err));
    *length = index->tokens_read - tokens_before;
    return 1;
}

static void free_index(void *context) {
    struct megatron_index *index = context;
    for (size_t i = 0; i < ARRAY_COUNT; i++)
        if (index->arrays[i]) fclose(index->arrays[i]);
    free(index);
}

static int read_type(const struct megatron_index *index, unsigned code, struct token_type *type,
                     struct error *err) {
    /* The codes 6 and 7 are those of floats. */
    static const struct token_type types[] = {[1] = {1, false}, [2] = {1, true}, [3] = {2, true},
                                              [4] = {4, true},  [5] = {8, true}, [8] = {2, false}};
    if (code >= COUNT_OF(types) || !types[code].bytes)
        return explain_damage(index, "gives no integer type for the tokens", err);
    *type = types[code];
    return 0;
}

static int check_index_size(const struct megatron_index *index, struct error *err) {
    struct stat status;
    if (fstat(fileno(index->arrays[LENGTHS]), &status) < 0)
        return error_system(err, "cannot read its index %s", file_name_of(index->path));
    uint64_t size = (uint64_t)status.st_size;
    uint64_t sequence_bytes = item_bytes[LENGTHS] + item_bytes[OFFSETS];
    bool may_fit = index->sequences <= size / sequence_bytes &&
                   index->starts <= size / item_bytes[STARTS] && index->starts > 0;
    uint64_t arrays_bytes = index->sequences * sequence_bytes + index->starts * item_bytes[STARTS];
    if (may_fit && size == HEADER_BYTES + arrays_bytes) return 0;
    return explain_damage(index, "does not have the size that its header gives", err);
}

/* An object is copied to a scratch file, and that is opened again for each array. */
static int open_arrays(struct megatron_index *index, const char *scratch_folder,
                       struct error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", index->path);
    if (location_is_url(index->path)) {
        TRY(location_open(&index->arrays[LENGTHS], index->path, scratch_folder, err));
        snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(index->arrays[LENGTHS]));
    }
    if (!megatron_is_index(path))
        return explain_damage(index, "does not start as Megatron's do", err);
    for (size_t i = 0; i < ARRAY_COUNT; i++) {
        if (!index->arrays[i]) index->arrays[i] = fopen(path, "re");
        if (!index->arrays[i])
            return error_system(err, "cannot open its index %s", file_name_of(index->path));
    }
    return 0;
}

static int read_header(struct megatron_index *index, struct token_type *type, struct error *err) {
    char header[HEADER_BYTES];
    if (fread(header, sizeof header, 1, index->arrays[LENGTHS]) != 1)
        return explain_damage(index, "ends within its header", err);
    if (token_load(header + VERSION_AT, 8) != 1)
        return explain_damage(index, "has another version than 1", err);
    TRY(read_type(index, (unsigned char)header[TYPE_AT], type, err));
    index->token_bytes = type->bytes;
    index->sequences = token_load(header + SEQUENCES_AT, 8);
    index->starts = token_load(header + STARTS_AT, 8);
    return check_index_size(index, err);
}

/* The last sequence says how long the .bin must be. */
static int count_tokens(struct megatron_index *index, struct error *err) {
    if (!index->sequences) return 0;
    uint64_t length, offset;
    TRY(seek_item(index, LENGTHS, index->sequences - 1, err));
    TRY(seek_item(index, OFFSETS, index->sequences - 1, err));
    TRY(read_item(index, LENGTHS, &length, err));
    TRY(read_item(index, OFFSETS, &offset, err));
    if (length > INT32_MAX || offset > INT64_MAX)
        return explain_damage(index, "has a negative length or offset", err);
    index->tokens = offset / index->token_bytes + length;
    return 0;
}

static int seek_first_document(struct megatron_index *index, struct error *err) {
    for (enum index_array array = 0; array < ARRAY_COUNT; array++)
        TRY(seek_item(index, array, 0, err));
    uint64_t first;
    TRY(read_item(index, STARTS, &first, err));
    index->starts_read = 1;
    if (first == 0) return 0;
    return explain_damage(index, "has documents that do not match its sequences", err);
}

static int start(struct reader *reader, struct error *err) {
    TRY(token_file_new(reader, err));
    struct token_file *file = reader->state;
    struct megatron_index *index = calloc(1, sizeof *index);
    if (!index) return error_memory(err);
    file->bounds = (struct token_bounds){next_document, free_index, index};
    if (!megatron_index_beside(reader->file, index->path))
        return error_set(err, -EINVAL,
                         "this is not a NAME.bin with a NAME.idx beside it; Megatron data needs "
                         "both, and the .idx must be a whole file that is not compressed");
    TRY(open_arrays(index, reader->request->scratch_folder, err));
    TRY(read_header(index, &file->type, err));
    TRY(count_tokens(index, err));
    TRY(seek_first_document(index, err));
    file->described_by = "its .idx";
    file->count = index->tokens;
    TRY(token_file_begin(reader, 0, err));
    if (index->sequences && !has_documents(index))
        text_append(reader->description, sizeof reader->description,
                    ", each sequence as a document, since the .idx marks none");
    return 0;
}

const struct reader_format megatron_format = {
    .name = "megatron",
    .content_types = (const char *const[]){NULL},
    /* That of the .idx, so that one which the listing could not pair is refused. */
    .magics = (const struct span[]){FORMAT_MAGIC(MEGATRON_MAGIC), {0}},
    .record_noun = "document",
    .has_token_ids = true,
    .start = start,
    .cut = token_file_cut,
    .parse = token_file_parse,
    .finish = token_file_finish,
};
