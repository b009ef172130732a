#include "kinds/common/verify_info.h"

#include <inttypes.h>
#include <stdarg.h>

struct info_value info_root(const json_t *json, const char *name) {
    struct info_value root = {.json = json};
    text_append(root.path, sizeof root.path, "%s", name);
    return root;
}

struct info_value info_member(struct info_value object, const char *name) {
    struct info_value member = object;
    member.json = json_object_get(object.json, name);
    text_append(member.path, sizeof member.path, ".%s", name);
    return member;
}

struct info_value info_item(struct info_value list, size_t index) {
    struct info_value item = list;
    item.json = json_array_get(list.json, index);
    text_append(item.path, sizeof item.path, "[%zu]", index);
    return item;
}

struct info_value info_of_split(struct info_value info, const char *field, enum split split) {
    return info_member(info_member(info, field), split_names[split]);
}

uint64_t info_rows(struct info_value info, enum split split) {
    return (uint64_t)json_integer_value(info_of_split(info, "rows", split).json);
}

void info_format_fault(struct info_value value, struct error *err, const char *format, ...) {
    char expected[256];
    va_list args;
    va_start(args, format);
    vsnprintf(expected, sizeof expected, format, args);
    va_end(args);
    error_format(err, -EBADMSG, "its %s is %s, and should be %s", value.path,
                 value.json ? options_show(value.json).text : "missing", expected);
}

int verify_number(struct info_value value, uint64_t least, uint64_t most, uint64_t *number,
                  struct error *err) {
    json_int_t given = json_integer_value(value.json);
    *number = (uint64_t)given;
    if (json_is_integer(value.json) && given >= 0 && *number >= least && *number <= most) return 0;
    if (least == most) return info_fault(value, err, "%" PRIu64, least);
    return info_fault(value, err, "a whole number from %" PRIu64 " to %" PRIu64, least, most);
}

int verify_equal(struct info_value value, uint64_t expected, struct error *err) {
    uint64_t number;
    return verify_number(value, expected, expected, &number, err);
}

int verify_text(struct info_value value, const char *expected, struct error *err) {
    const char *text = json_string_value(value.json);
    if (!expected) return text ? 0 : info_fault(value, err, "a text");
    return text && strcmp(text, expected) == 0 ? 0 : info_fault(value, err, "\"%s\"", expected);
}

int verify_list(struct info_value value, uint64_t count, struct error *err) {
    if (!json_is_array(value.json)) return info_fault(value, err, "a list");
    if (count == ANY_COUNT || count == json_array_size(value.json)) return 0;
    return info_fault(value, err, "a list of %" PRIu64 " items", count);
}

int verify_texts(struct info_value value, uint64_t count, struct error *err) {
    TRY(verify_list(value, count, err));
    for (size_t i = 0; i < json_array_size(value.json); i++)
        TRY(verify_text(info_item(value, i), NULL, err));
    return 0;
}

int verify_absent(struct info_value value, struct error *err) {
    return value.json ? info_fault(value, err, "left out") : 0;
}

bool info_lists(struct info_value list, const char *text) {
    for (size_t i = 0; i < json_array_size(list.json); i++) {
        const char *item = json_string_value(json_array_get(list.json, i));
        if (item && strcmp(item, text) == 0) return true;
    }
    return false;
}
