#include "wire/message.h"

#include <inttypes.h>
#include <math.h>
#include <msgpack.h>
#include <string.h>

const struct wire_error wire_errors[WIRE_ERRORS + 1] = {
    {-EIO, "failed"},      {-EINVAL, "invalid"},      {-ENOENT, "not_found"}, {-E2BIG, "too_large"},
    {-EAGAIN, "loading"},  {-ESTALE, "data_changed"}, {-EBUSY, "busy"},       {-ECONNRESET, "gone"},
    {-EPROTO, "protocol"}, {-EACCES, "denied"},       {-EEXIST, "conflict"},  {0},
};

const struct wire_error *wire_error_for(int code) {
    for (const struct wire_error *error = wire_errors; error->name; error++)
        if (error->code == code) return error;
    return &wire_errors[0];
}

int wire_error_code(const char *name) {
    for (const struct wire_error *error = wire_errors; error->name; error++)
        if (strcmp(error->name, name) == 0) return error->code;
    return wire_errors[0].code;
}

const char *wire_text(const json_t *message, const char *name) {
    const char *text = json_string_value(json_object_get(message, name));
    return text ? text : "";
}

int64_t wire_int(const json_t *message, const char *name) {
    return json_integer_value(json_object_get(message, name));
}

int wire_check_request_size(size_t size, struct error *err) {
    if (size <= WIRE_REQUEST_LIMIT) return 0;
    return error_set(err, -E2BIG, "the request has %zu bytes, and the limit is 256 KiB", size);
}

/* What the first byte of a msgpack value, its tag, says about the bytes that follow. */
struct tag {
    unsigned length_bytes; /* the size of a big-endian length after the tag; 0 if there is none */
    uint64_t length;       /* the length, if the tag alone gives it */
    /* 1 for an array and 2 for a map, whose length counts items. 0 if the length counts bytes. */
    unsigned values_per_item;
};

/* False for the types that the protocol does not use: bin, ext and the reserved 0xC1. */
static bool read_tag(unsigned byte, struct tag *tag) {
    *tag = (struct tag){0};
    switch (byte) {
    case 0x00 ... 0x7F: /* positive fixint */
    case 0xE0 ... 0xFF: /* negative fixint */
    case 0xC0:          /* nil */
    case 0xC2:          /* false */
    case 0xC3: /* true */ break;
    case 0x80 ... 0x8F: /* fixmap */
        *tag = (struct tag){.length = byte - 0x80, .values_per_item = 2};
        break;
    case 0x90 ... 0x9F: /* fixarray */
        *tag = (struct tag){.length = byte - 0x90, .values_per_item = 1};
        break;
    case 0xA0 ... 0xBF: /* fixstr */ tag->length = byte - 0xA0; break;
    case 0xCA ... 0xCB: /* float of 4 or 8 bytes */ tag->length = 4U << (byte - 0xCA); break;
    case 0xCC ... 0xCF: /* uint of 1, 2, 4 or 8 bytes */ tag->length = 1U << (byte - 0xCC); break;
    case 0xD0 ... 0xD3: /* int of 1, 2, 4 or 8 bytes */ tag->length = 1U << (byte - 0xD0); break;
    case 0xD9 ... 0xDB: /* str with a length of 1, 2 or 4 bytes */
        tag->length_bytes = 1U << (byte - 0xD9);
        break;
    case 0xDC ... 0xDD: /* array with a length of 2 or 4 bytes */
        *tag = (struct tag){.length_bytes = 2U << (byte - 0xDC), .values_per_item = 1};
        break;
    case 0xDE ... 0xDF: /* map with a length of 2 or 4 bytes */
        *tag = (struct tag){.length_bytes = 2U << (byte - 0xDE), .values_per_item = 2};
        break;
    default: return false;
    }
    return true;
}

/* Whether the bytes are exactly one value, with every element that it declares. msgpack-c allocates
 * for a declared count before it has seen one element, so without this check five bytes could ask
 * for 128 GiB. */
static bool is_one_complete_value(struct span bytes) {
    const unsigned char *at = (const unsigned char *)bytes.data;
    const unsigned char *end = at + bytes.size;
    for (uint64_t values_left = 1; values_left > 0; values_left--) {
        if (values_left > (uint64_t)(end - at)) return false; /* each takes at least a byte */
        struct tag tag;
        if (!read_tag(*at, &tag)) return false;
        at++;

        if (tag.length_bytes > end - at) return false;
        uint64_t length = tag.length;
        for (unsigned i = 0; i < tag.length_bytes; i++) length = length << 8 | at[i];
        at += tag.length_bytes;

        if (length > (uint64_t)(end - at)) return false;
        if (tag.values_per_item)
            values_left += length * tag.values_per_item;
        else
            at += length;
    }
    return at == end;
}

/* The from_ functions return a new reference, or NULL for a value that the protocol does not allow
 * or if out of memory. Jansson refuses a NULL key or value, so such a failure reaches the top. */
static json_t *from_msgpack(const msgpack_object *object);

static json_t *from_array(const msgpack_object_array *array) {
    json_t *result = json_array();
    for (uint32_t i = 0; i < array->size; i++) {
        if (json_array_append_new(result, from_msgpack(&array->ptr[i])) < 0) {
            json_decref(result);
            return NULL;
        }
    }
    return result;
}

static json_t *from_map(const msgpack_object_map *map) {
    json_t *result = json_object();
    for (uint32_t i = 0; i < map->size; i++) {
        json_t *key = from_msgpack(&map->ptr[i].key);
        json_t *value = from_msgpack(&map->ptr[i].val);
        int rc = json_object_set_new(result, json_string_value(key), value);
        json_decref(key);
        if (rc < 0) {
            json_decref(result);
            return NULL;
        }
    }
    return result;
}

static json_t *from_string(const msgpack_object_str *string) {
    if (string->size == 0) return json_string(""); /* ptr may be NULL */
    if (memchr(string->ptr, '\0', string->size)) return NULL;
    return json_stringn(string->ptr, string->size); /* NULL for invalid UTF-8 */
}

static json_t *from_msgpack(const msgpack_object *object) {
    const msgpack_object_union *via = &object->via;
    switch (object->type) {
    case MSGPACK_OBJECT_NIL: return json_null();
    case MSGPACK_OBJECT_BOOLEAN: return json_boolean(via->boolean);
    case MSGPACK_OBJECT_NEGATIVE_INTEGER: return json_integer(via->i64);
    /* Numbers that JSON values cannot hold become text, for the option tables to refuse by name. */
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return via->u64 <= INT64_MAX ? json_integer((json_int_t)via->u64)
                                     : json_sprintf("%" PRIu64, via->u64);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return isfinite(via->f64) ? json_real(via->f64) : json_sprintf("%g", via->f64);
    case MSGPACK_OBJECT_STR: return from_string(&via->str);
    case MSGPACK_OBJECT_ARRAY: return from_array(&via->array);
    case MSGPACK_OBJECT_MAP: return from_map(&via->map);
    default: return NULL;
    }
}

static json_t *unpack_map(struct span bytes) {
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    msgpack_unpack_return status = msgpack_unpack_next(&unpacked, bytes.data, bytes.size, NULL);
    json_t *map = NULL;
    if (status == MSGPACK_UNPACK_SUCCESS && unpacked.data.type == MSGPACK_OBJECT_MAP)
        map = from_map(&unpacked.data.via.map);
    msgpack_unpacked_destroy(&unpacked);
    return map;
}

int wire_decode(struct span bytes, json_t **message, struct error *err) {
    *message = is_one_complete_value(bytes) ? unpack_map(bytes) : NULL;
    if (*message) return 0;
    return error_set(err, -EPROTO,
                     "a message must be one msgpack map with text keys, holding only numbers, "
                     "booleans, lists, maps and UTF-8 text without NUL");
}

/* The packer's output function. It fails only if out of memory, which wire_encode reports. */
static int write_bytes(void *out, const char *data, size_t size) {
    struct error ignored;
    return array_append(out, data, size, &ignored);
}

static int pack_text(msgpack_packer *packer, const char *text, size_t size) {
    TRY(msgpack_pack_str(packer, size));
    return msgpack_pack_str_body(packer, text, size);
}

static int pack(msgpack_packer *packer, const json_t *value) {
    const char *key;
    json_t *member;
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        TRY(msgpack_pack_map(packer, json_object_size(value)));
        json_object_foreach ((json_t *)value, key, member) {
            TRY(pack_text(packer, key, strlen(key)));
            TRY(pack(packer, member));
        }
        return 0;
    case JSON_ARRAY:
        TRY(msgpack_pack_array(packer, json_array_size(value)));
        for (size_t i = 0; i < json_array_size(value); i++)
            TRY(pack(packer, json_array_get(value, i)));
        return 0;
    case JSON_STRING: return pack_text(packer, json_string_value(value), json_string_length(value));
    case JSON_INTEGER: return msgpack_pack_int64(packer, json_integer_value(value));
    case JSON_REAL: return msgpack_pack_double(packer, json_real_value(value));
    case JSON_TRUE: return msgpack_pack_true(packer);
    case JSON_FALSE: return msgpack_pack_false(packer);
    default: return msgpack_pack_nil(packer);
    }
}

int wire_encode(const json_t *message, struct array *out, struct error *err) {
    msgpack_packer packer;
    msgpack_packer_init(&packer, out, write_bytes);
    out->size = 0;
    if (!message || pack(&packer, message) != 0) return error_memory(err);
    return 0;
}
