/* libsvm: the reader for "label[:weight] [qid:n] index:value ... [# comment]". */
#include <string.h>

#include "base/number.h"
#include "source/formats/lines.h"
#include "source/formats/sparse/sparse.h"

static int start(struct reader *reader, struct error *err) {
    return sparse_start(reader, "libsvm", err);
}

/* Takes the next token of a line. False at the line's end or its comment. */
static inline bool take_token(char **at, struct span *token) {
    while (is_blank(**at)) ++*at;
    char *end = line_find_any(*at, ' ', '\t', '#');
    *token = (struct span){*at, (size_t)(end - *at)};
    *at = end;
    return token->size;
}

static struct cell cell_of(const char *start, const char *end) {
    return (struct cell){CELL_TEXT, .in_chunk = true, .text = {start, (size_t)(end - start)}};
}

static int read_label(struct span token, struct sparse_row *row, struct error *err) {
    const char *end = token.data + token.size, *colon = memchr(token.data, ':', token.size);
    float label;
    row->roles[ROLE_LABEL] = cell_of(token.data, colon ? colon : end);
    row->roles[ROLE_WEIGHT] = colon ? cell_of(colon + 1, end) : (struct cell){.type = CELL_MISSING};
    row->roles[ROLE_QID].type = CELL_MISSING;
    if (cell_feature(&row->roles[ROLE_LABEL], &label)) return 0;
    return error_set(err, -EINVAL,
                     "the line starts with '%s', not with one number as its label; correct it",
                     excerpt(token).text);
}

static inline bool read_index(struct span text, uint64_t *index) {
    uint64_t word;
    uint32_t small = 0;
    int64_t large;
    memcpy(&word, text.data, sizeof word);
    bool is_small = text.size - 1 < sizeof word && number_of_word(word, text.size, &small);
    *index = small;
    if (is_small) return true;
    if (!is_digit(text.data[0]) || !number_parse_int(text, &large)) return false;
    *index = (uint64_t)large;
    return true;
}

static inline int read_entry(const struct reader *reader, struct span token, struct sparse_row *row,
                             struct source_block *block, struct error *err) {
    const char *end = token.data + token.size, *at = line_find((char *)token.data, ':');
    uint64_t given;
    if (at >= end || !read_index((struct span){token.data, (size_t)(at - token.data)}, &given)) {
        bool qid = token.size > 4 && memcmp(token.data, "qid:", 4) == 0 &&
                   row->roles[ROLE_QID].type == CELL_MISSING;
        if (!qid)
            return error_set(err, -EINVAL,
                             "expected index:value, such as 3:0.5, but found '%s'; correct it",
                             excerpt(token).text);
        row->roles[ROLE_QID] = cell_of(token.data + 4, end);
        return 0;
    }
    if (at + 1 == end)
        block_warn(block, "'%s' has no value, and is read as missing", excerpt(token).text);
    struct array *entries = &row->entries;
    if (entries->size + sizeof(struct sparse_entry) > entries->capacity)
        TRY(array_reserve(entries, entries->size + sizeof(struct sparse_entry), err));
    struct sparse_entry *entry = (struct sparse_entry *)((char *)entries->data + entries->size);
    entries->size += sizeof *entry;
    entry->value.type = CELL_TEXT; /* field by field: a copy of a fresh struct would stall */
    entry->value.plain = entry->value.decimal_comma = false;
    entry->value.in_chunk = true;
    entry->value.text = (struct span){at + 1, (size_t)(end - at - 1)};
    return sparse_index(reader, row, given, entry, err);
}

/* Leaves *at somewhere on the line. */
static int read_line(const struct reader *reader, char **at, struct sparse_row *row,
                     struct source_block *block, struct error *err) {
    struct span token;
    if (strncmp(*at, BYTE_ORDER_MARK, 3) == 0) *at += 3; /* of a joined part */
    if (!take_token(at, &token)) return 0;
    TRY(read_label(token, row, err));
    row->entries.size = 0;
    while (take_token(at, &token)) TRY(read_entry(reader, token, row, block, err));
    return sparse_add_row(reader, row, block, err);
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    struct sparse_row row = {.index_base = reader->request->settings->index_base};
    char *at = chunk->bytes.data, *end = at + chunk->bytes.size;
    int rc = 0;
    sparse_start_block(reader, block);
    for (; at < end; at = line_next(at, end), block->lines++)
        if ((rc = read_line(reader, &at, &row, block, err)) < 0 &&
            (rc = reader_bad_row(reader, block, err)) < 0)
            break;
    array_free(&row.entries);
    return rc;
}

const struct reader_format libsvm_format = {NULL, start, lines_cut, parse, sparse_finish};
