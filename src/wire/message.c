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
    return wire_errors;
}

int wire_error_code(const char *name) {
    for (const struct wire_error *error = wire_errors; error->name; error++)
        if (strcmp(error->name, name) == 0) return error->code;
    return wire_errors->code;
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
    return error_set(err, -E2BIG, "the request has %zu bytes, and the limit is 64 KiB", size);
}

/* What follows a msgpack tag: a length field of some bytes, counting bytes or values. */
struct tag {
    unsigned field_bytes, values_each;
    uint64_t length;
};

static bool read_tag(unsigned tag, struct tag *out) {
    *out = (struct tag){0};
    if (tag >= 0x80 && tag <= 0x9F)
        *out = (struct tag){0, tag <= 0x8F ? 2 : 1, tag & 15}; /* fixmap, fixarray */
    else if (tag >= 0xA0 && tag <= 0xBF)
        out->length = tag & 31; /* fixstr */
    else if (tag == 0xCA || tag == 0xCB)
        out->length = 4U << (tag - 0xCA); /* float */
    else if (tag >= 0xCC && tag <= 0xD3)
        out->length = 1U << (tag & 3); /* integers */
    else if (tag >= 0xD9 && tag <= 0xDB)
        out->field_bytes = 1U << (tag - 0xD9); /* str */
    else if (tag >= 0xDC && tag <= 0xDF)
        *out = (struct tag){2U << (tag & 1), tag <= 0xDD ? 1 : 2, 0}; /* array, map */
    else
        return tag <= 0xC0 || tag == 0xC2 || tag == 0xC3 || tag >= 0xE0; /* no bin or ext */
    return true;
}

/* msgpack-c allocates for a declared count before it has seen one element, so five bytes could ask
 * for 128 GiB. This checks that the bytes are exactly one value, with all that it declares. */
static bool counts_hold(struct span bytes) {
    const unsigned char *at = (const unsigned char *)bytes.data, *end = at + bytes.size;
    for (uint64_t owed = 1; owed; owed--) {
        struct tag tag;
        if (owed > (uint64_t)(end - at) || !read_tag(*at++, &tag) || tag.field_bytes > end - at)
            return false;
        for (; tag.field_bytes; tag.field_bytes--) tag.length = tag.length << 8 | *at++;
        if (tag.length > (uint64_t)(end - at)) return false;
        owed += tag.length * tag.values_each;
        if (!tag.values_each) at += tag.length;
    }
    return at == end;
}

static json_t *from_msgpack(const msgpack_object *object);

static json_t *from_array(const msgpack_object_array *array) {
    json_t *result = json_array();
    for (uint32_t i = 0; i < array->size; i++) {
        if (json_array_append_new(result, from_msgpack(&array->ptr[i])) == 0) continue;
        json_decref(result);
        return NULL;
    }
    return result;
}

static json_t *from_map(const msgpack_object_map *map) {
    json_t *result = json_object();
    for (uint32_t i = 0; i < map->size; i++) {
        json_t *key = from_msgpack(&map->ptr[i].key);
        int rc =
            json_object_set_new(result, json_string_value(key), from_msgpack(&map->ptr[i].val));
        json_decref(key);
        if (rc == 0) continue;
        json_decref(result);
        return NULL;
    }
    return result;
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
    case MSGPACK_OBJECT_STR:
        if (!via->str.size) return json_string("");
        return memchr(via->str.ptr, 0, via->str.size) ? NULL
                                                      : json_stringn(via->str.ptr, via->str.size);
    case MSGPACK_OBJECT_ARRAY: return from_array(&via->array);
    case MSGPACK_OBJECT_MAP: return from_map(&via->map);
    default: return NULL;
    }
}

int wire_decode(struct span bytes, json_t **message, struct error *err) {
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    bool whole = counts_hold(bytes) && msgpack_unpack_next(&unpacked, bytes.data, bytes.size,
                                                           NULL) == MSGPACK_UNPACK_SUCCESS;
    *message =
        whole && unpacked.data.type == MSGPACK_OBJECT_MAP ? from_msgpack(&unpacked.data) : NULL;
    msgpack_unpacked_destroy(&unpacked);
    if (*message) return 0;
    return error_set(err, -EPROTO,
                     "a message must be one msgpack map with text keys, holding only numbers, "
                     "booleans, lists, maps and UTF-8 text without NUL");
}

static int write_bytes(void *out, const char *data, size_t size) {
    struct error err;
    return array_append(out, data, size, &err);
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
    return message && pack(&packer, message) == 0 ? 0 : error_memory(err);
}
