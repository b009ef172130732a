#include "source/formats/tokens/token_file.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "source/formats/fixed_fields.h"
#include "source/io/decompressor.h"

/* Empty documents take no bytes, so the size of a chunk does not limit their number. */
enum { MAX_CHUNK_ROWS = 1 << 16 };

/* How a chunk's tokens make rows. This is its layout. */
struct token_rows {
    bool continues_row;
    bool leaves_row_open; /* the last row goes on in the next chunk */
    size_t ends[];        /* for each row, the number of tokens up to its end */
};

static size_t row_count(const struct chunk *chunk) {
    return (chunk->layout.size - sizeof(struct token_rows)) / sizeof(size_t);
}

static int check_columns(const struct selection *selection, const struct source_request *request,
                         struct error *err) {
    for (size_t i = 0; i < request->column_count; i++) {
        const struct source_column *column = &request->columns[i];
        bool takes_ids = column->type == COLUMN_INT32 && column->lists == LISTS_KEPT;
        bool is_used = selection->column_fields[i] != COLUMN_ABSENT;
        if ((is_used && !takes_ids) || selection_partition(selection, i))
            return error_set(err, -EINVAL, "it has only token ids; remove the key '%s'",
                             column->key);
    }
    return 0;
}

int token_file_new(struct reader *reader, struct error *err) {
    const struct source_settings *settings = reader->request->settings;
    TRY(reader_require_documents(reader, err));
    if (input_is_recoded(reader->input) || settings->skip_rows)
        return error_set(err, -EINVAL, "a file of token ids is no text; remove the key '%s'",
                         settings->skip_rows ? "skip_rows" : "encoding");
    struct token_file *file = calloc(1, sizeof *file);
    if (!file) return error_memory(err);
    reader->state = file;
    TRY(fixed_fields_select(&file->selection, reader, (const char *const[]){"input_ids", NULL},
                            err));
    return check_columns(&file->selection, reader->request, err);
}

struct type_name {
    char text[32];
};

static struct type_name name_of(struct token_type type) {
    struct type_name name;
    snprintf(name.text, sizeof name.text, "%sint%zu", type.is_signed ? "" : "u", 8 * type.bytes);
    return name;
}

/* Checks the number of bytes that follow the header. */
static int check_size(const struct token_file *file, uint64_t size_bytes, struct error *err) {
    uint64_t tokens = size_bytes / file->type.bytes;
    bool is_whole = size_bytes % file->type.bytes == 0;
    if (file->described_by && (tokens != file->count || !is_whole))
        return error_set(err, -EBADMSG,
                         "it has %s than the %" PRIu64
                         " tokens of %s that %s gives; " DAMAGE_REMEDY,
                         tokens < file->count ? "fewer" : "more", file->count,
                         name_of(file->type).text, file->described_by);
    if (!is_whole)
        return error_set(err, -EBADMSG,
                         "its %" PRIu64 " bytes are no whole number of %s tokens; check 'dtype', "
                         "or " DAMAGE_REMEDY,
                         size_bytes, name_of(file->type).text);
    return 0;
}

int token_file_begin(struct reader *reader, size_t header_bytes, struct error *err) {
    const struct token_file *file = reader->state;
    int64_t dtype = reader->request->documents->dtype;
    if (dtype != OPTION_UNSET && token_type_of_dtype(dtype).bytes != file->type.bytes)
        return error_set(err, -EINVAL, "the key 'dtype' says %s, but %s says %s; remove that key",
                         name_of(token_type_of_dtype(dtype)).text, file->described_by,
                         name_of(file->type).text);
    /* The size of any other input shows only at its end. */
    uint64_t file_bytes = (uint64_t)reader->file->status.st_size;
    if (S_ISREG(reader->file->status.st_mode) && input_is_verbatim(reader->input))
        TRY(check_size(file, file_bytes - MIN(header_bytes, file_bytes), err));
    reader_drop(reader, header_bytes);
    reader->is_one_record = !file->bounds.next;
    text_append(reader->description, sizeof reader->description, ", %s", name_of(file->type).text);
    return 0;
}

/* Makes rows of up to *tokens tokens, and lowers that to the number that they have. */
static int cut_documents(struct token_file *file, size_t *tokens, struct chunk *chunk,
                         struct error *err) {
    size_t taken = 0;
    bool continues_row = file->left_in_document > 0;
    while (row_count(chunk) < MAX_CHUNK_ROWS) {
        if (!file->left_in_document) {
            int more = file->bounds.next(file->bounds.context, &file->left_in_document, err);
            TRY(more);
            if (!more) break;
        }
        size_t part = MIN(file->left_in_document, *tokens - taken);
        taken += part;
        file->left_in_document -= part;
        TRY(array_append(&chunk->layout, &taken, sizeof taken, err));
        if (taken == *tokens && *tokens > 0) break;
    }
    struct token_rows *rows = chunk->layout.data;
    rows->continues_row = continues_row;
    rows->leaves_row_open = file->left_in_document > 0;
    *tokens = taken;
    return 0;
}

static int cut_one_row(const struct token_file *file, size_t tokens, struct chunk *chunk,
                       struct error *err) {
    struct token_rows *rows = chunk->layout.data;
    rows->continues_row = file->tokens_cut > 0;
    rows->leaves_row_open = true;
    return tokens ? array_append(&chunk->layout, &tokens, sizeof tokens, err) : 0;
}

int token_file_cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    struct token_file *file = reader->state;
    if (!reader->ended && reader->pending.size < CHUNK_BYTES / 2)
        TRY(reader_read_more(reader, NULL, err));
    size_t tokens = reader->pending.size / file->type.bytes;
    bool has_too_many = file->described_by && file->tokens_cut + tokens > file->count;
    if (reader->ended || has_too_many)
        TRY(check_size(file, file->tokens_cut * file->type.bytes + reader->pending.size, err));

    TRY(array_resize(&chunk->layout, sizeof(struct token_rows), err));
    if (file->bounds.next)
        TRY(cut_documents(file, &tokens, chunk, err));
    else
        TRY(cut_one_row(file, tokens, chunk, err));
    file->tokens_cut += tokens;
    chunk->bytes.size = 0;
    if (tokens) TRY(reader_take(reader, tokens * file->type.bytes, chunk, err));
    assert(row_count(chunk) || (reader->ended && !reader->pending.size));
    return row_count(chunk) > 0;
}

/* Returns count, or the place of the first id that int32 cannot hold. A uint32 wraps around. */
static size_t widen(struct token_type type, const void *ids, size_t count, int32_t *out) {
    if (type.bytes == 4) {
        memcpy(out, ids, count * sizeof *out);
    } else if (type.bytes == 2 && !type.is_signed) {
        for (size_t i = 0; i < count; i++) out[i] = ((const uint16_t *)ids)[i];
    } else if (type.bytes == 2) {
        for (size_t i = 0; i < count; i++) out[i] = ((const int16_t *)ids)[i];
    } else if (type.bytes == 1 && !type.is_signed) {
        for (size_t i = 0; i < count; i++) out[i] = ((const uint8_t *)ids)[i];
    } else if (type.bytes == 1) {
        for (size_t i = 0; i < count; i++) out[i] = (int)((const int8_t *)ids)[i];
    } else {
        int64_t lowest = type.is_signed ? INT32_MIN : 0;
        for (size_t i = 0; i < count; i++) {
            int64_t id = ((const int64_t *)ids)[i];
            if (id < lowest || id > INT32_MAX) return i;
            out[i] = (int32_t)id;
        }
    }
    return count;
}

static int fill_column(const struct token_file *file, const struct chunk *chunk,
                       struct block_column *column, struct source_block *block, struct error *err) {
    const struct token_rows *rows = chunk->layout.data;
    size_t count = chunk->bytes.size / file->type.bytes;
    column->list_ends.size = 0;
    TRY(array_append(&column->list_ends, rows->ends, row_count(chunk) * sizeof(size_t), err));
    TRY(array_reserve(&column->values, count * sizeof(int32_t), err));
    size_t converted = count ? widen(file->type, chunk->bytes.data, count, column->values.data) : 0;
    if (converted == count) return 0;
    while (rows->ends[block->lines] <= converted) block->lines++;
    return error_set(err, -EBADMSG,
                     "it has a token id that int32 cannot hold; check that these are token ids, "
                     "or " DAMAGE_REMEDY);
}

int token_file_parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                     struct error *err) {
    const struct token_file *file = reader->state;
    const struct token_rows *rows = chunk->layout.data;
    selection_start_block(&file->selection, reader->request, block);
    block->is_token_file = true;
    block->lacks_bounds = !file->bounds.next;
    block->continues_row = rows->continues_row;
    for (size_t i = 0; i < block->column_count; i++)
        if (block->columns[i].present)
            TRY(fill_column(file, chunk, &block->columns[i], block, err));
    while (block->rows < row_count(chunk)) {
        TRY(block_keep_line(block, err));
        block->rows++;
        block->lines++;
    }
    block->lines -= rows->leaves_row_open;
    return 0;
}

void token_file_finish(struct reader *reader) {
    struct token_file *file = reader->state;
    if (!file) return;
    if (file->bounds.free) file->bounds.free(file->bounds.context);
    selection_free(&file->selection);
    free(file);
}
