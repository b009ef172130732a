/* raw: the format of an array of token ids, either bare or in a .npy file. Any bytes pass for a
 * bare array, so this looks for the signs that a file is something else, or has another type. */
#include <stdlib.h>

#include "source/formats/tokens/npy.h"
#include "source/io/file_names.h"
#include "source/io/line_scan.h"
#include "source/io/megatron_pairs.h"

enum {
    MIN_TEXT_BYTES = 16, /* so many bytes of real ids are hardly ever all printable */
    MIN_JUDGED_PAIRS = 8,
    MAX_UPPER_HALF = 15, /* of a uint32 id, in a vocabulary of up to a million */
};

/* The rows of a two-dimensional array. */
struct equal_rows {
    uint64_t left, length;
};

static int next_row(void *context, uint64_t *length, struct error *err) {
    (void)err;
    struct equal_rows *rows = context;
    if (!rows->left || !rows->length) return 0;
    rows->left--;
    *length = rows->length;
    return 1;
}

static int start_npy(struct reader *reader, struct error *err) {
    struct token_file *file = reader->state;
    struct npy_header header;
    TRY(npy_read_header(reader_pending(reader), &header, err));
    file->type = header.type;
    file->described_by = "its header";
    file->count = header.rows * header.row_length;
    if (header.has_rows) {
        struct equal_rows *rows = malloc(sizeof *rows);
        if (!rows) return error_memory(err);
        *rows = (struct equal_rows){header.rows, header.row_length};
        file->bounds = (struct token_bounds){next_row, free, rows};
    }
    text_append(reader->description, sizeof reader->description, " with a .npy header%s",
                header.has_rows ? ", a document in each row" : "");
    return token_file_begin(reader, header.size_bytes, err);
}

static bool is_text(struct span bytes) {
    for (size_t i = 0; i < bytes.size; i++) {
        char byte = bytes.data[i];
        if ((unsigned char)byte < ' ' && !is_blank(byte) && !ends_line(byte)) return false;
    }
    /* The bytes may end within a character. */
    while (bytes.size && (unsigned char)bytes.data[bytes.size - 1] >= 0x80) bytes.size--;
    return bytes.size >= MIN_TEXT_BYTES && text_valid(bytes);
}

static int refuse_other_content(const struct reader *reader, struct error *err) {
    char index_path[PATH_MAX];
    if (megatron_index_beside(reader->file, index_path))
        return error_set(err, -EINVAL,
                         "%s lies beside it, so it is no bare array; set format: megatron, or "
                         "move that file away",
                         file_name_of(index_path));
    struct span name = span_of(reader->file->path);
    bool is_pickle = file_name_drop_suffix(&name, ".pkl"); /* as nanoGPT writes beside its ids */
    if (is_pickle || is_text(reader_pending(reader)))
        return error_set(err, -EINVAL,
                         "it is %s, not an array of token ids as the key 'dtype' says; check the "
                         "path, or remove that key",
                         is_pickle ? "a pickle" : "text");
    return 0;
}

/* Ids that are read at half their width are all in range, but every other one is about 0. */
static bool are_halves(struct span bytes, size_t width) {
    size_t pairs = bytes.size / (2 * width);
    uint64_t highest_lower = 0;
    uint64_t highest_upper = 0;
    for (size_t i = 0; i < pairs && highest_upper <= MAX_UPPER_HALF; i++) {
        const char *pair = bytes.data + 2 * width * i;
        highest_lower = MAX(highest_lower, token_load(pair, width));
        highest_upper = MAX(highest_upper, token_load(pair + width, width));
    }
    if (pairs < MIN_JUDGED_PAIRS || !highest_lower) return false;
    if (!highest_upper) return true;
    return width == 2 && highest_upper <= MAX_UPPER_HALF && highest_lower > UINT8_MAX;
}

static int start_bare(struct reader *reader, struct error *err) {
    struct token_file *file = reader->state;
    int64_t dtype = reader->request->documents->dtype;
    if (dtype == OPTION_UNSET)
        return error_set(err, -EINVAL,
                         "it has no header that gives the type of its ids; set dtype: uint16 or "
                         "uint32");
    TRY(refuse_other_content(reader, err));
    file->type = token_type_of_dtype(dtype);
    if (are_halves(reader_pending(reader), file->type.bytes))
        return error_set(
            err, -EINVAL, "every other id is about 0, so %s",
            dtype == TOKEN_UINT16
                ? "they seem to be uint32 and not uint16; set dtype: uint32"
                : "they seem to have 64 bits; save them as uint32, or with numpy.save");
    return token_file_begin(reader, 0, err);
}

static int start(struct reader *reader, struct error *err) {
    TRY(token_file_new(reader, err));
    bool is_npy = span_starts_with(reader_pending(reader), span_of(NPY_MAGIC));
    return is_npy ? start_npy(reader, err) : start_bare(reader, err);
}

const struct reader_format raw_format = {
    .name = "raw",
    .content_types = (const char *const[]){"npy", NULL},
    .magics = (const struct span[]){FORMAT_MAGIC(NPY_MAGIC), {0}},
    .record_noun = "document",
    .has_token_ids = true,
    .start = start,
    .cut = token_file_cut,
    .parse = token_file_parse,
    .finish = token_file_finish,
};
