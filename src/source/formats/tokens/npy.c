/* After the magic come two bytes of version, the size of the rest of the header, and a Python dict:
 *
 *   {'descr': '<u2', 'fortran_order': False, 'shape': (3, 4), } */
#include "source/formats/tokens/npy.h"

#include "source/io/decompressor.h"

enum { VERSION_AT = 6, SIZE_AT = 8, LATEST_VERSION = 3 };

static int explain_damage(struct error *err) {
    return error_set(err, -EBADMSG, "its .npy header cannot be read; " DAMAGE_REMEDY);
}

/* The rest of the dict from the value of a key on. It is empty if the key is not there. */
static struct span value_of(struct span dict, const char *quoted_key) {
    const char *found = memmem(dict.data, dict.size, quoted_key, strlen(quoted_key));
    if (!found) return span_of("");
    struct span rest = {found, (size_t)(dict.data + dict.size - found)};
    span_take(&rest, ":");
    return span_trim(rest);
}

static bool is_one_of(char c, const char *choices) {
    return c && strchr(choices, c);
}

static int read_type(struct span value, struct token_type *type, struct error *err) {
    if (!value.size) return explain_damage(err);
    span_take(&value, "'");
    struct span name = span_take(&value, "'");
    bool is_integer =
        name.size == 3 && is_one_of(name.data[1], "iu") && is_one_of(name.data[2], "1248");
    if (!is_integer || (name.data[0] != '<' && name.data[2] != '1'))
        return error_set(err, -EINVAL,
                         "its array has the type '%s', and token ids must be little-endian "
                         "integers; save it after astype('<u4')",
                         excerpt(name).text);
    *type = (struct token_type){(size_t)(name.data[2] - '0'), name.data[1] == 'i'};
    return 0;
}

static int read_shape(struct span value, struct npy_header *header, struct error *err) {
    if (!span_starts_with(value, span_of("(")) || !memchr(value.data, ')', value.size))
        return explain_damage(err);
    span_take(&value, "(");
    struct span shape = span_take(&value, ")");
    int64_t sizes[2];
    size_t dimensions = 0;
    for (; shape.size && dimensions < COUNT_OF(sizes); dimensions++)
        if (!number_parse_int(span_take(&shape, ","), &sizes[dimensions]) || sizes[dimensions] < 0)
            return explain_damage(err);
    if (!dimensions || shape.size)
        return error_set(err, -EINVAL,
                         "its array has neither one dimension nor two; save it flat, or with a "
                         "document in each row");
    header->has_rows = dimensions == 2;
    header->rows = header->has_rows ? (uint64_t)sizes[0] : 1;
    header->row_length = (uint64_t)sizes[dimensions - 1];
    bool overflows = header->row_length && header->rows > INT64_MAX / header->row_length;
    return overflows ? explain_damage(err) : 0;
}

static int check_order(struct span value, const struct npy_header *header, struct error *err) {
    if (span_starts_with(value, span_of("False"))) return 0;
    if (!span_starts_with(value, span_of("True"))) return explain_damage(err);
    if (!header->has_rows) return 0;
    return error_set(err, -EINVAL,
                     "its array is in Fortran order; save it after numpy.ascontiguousarray");
}

int npy_read_header(struct span bytes, struct npy_header *header, struct error *err) {
    unsigned version = bytes.size > VERSION_AT ? (unsigned char)bytes.data[VERSION_AT] : 0;
    size_t dict_at = SIZE_AT + (version == 1 ? 2 : 4);
    if (version < 1 || version > LATEST_VERSION || bytes.size < dict_at) return explain_damage(err);
    struct span dict = {bytes.data + dict_at, token_load(bytes.data + SIZE_AT, dict_at - SIZE_AT)};
    header->size_bytes = dict_at + dict.size;
    if (header->size_bytes > bytes.size) return explain_damage(err);
    TRY(read_type(value_of(dict, "'descr'"), &header->type, err));
    TRY(read_shape(value_of(dict, "'shape'"), header, err));
    return check_order(value_of(dict, "'fortran_order'"), header, err);
}
