#include "config/yaml.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "base/array.h"

/* Aliases can make a small file into a huge or endless tree. */
enum { DEPTH_LIMIT = 16, NODE_LIMIT = 1000000, SIZE_LIMIT = 64 << 20 };
enum { UNIT_ESCAPE_BYTES = 6 }; /* \uXXXX */

struct conversion {
    yaml_document_t document;
    size_t nodes;
    size_t line; /* of the node in hand, for errors */
};

static int convert(struct conversion *conversion, int index, size_t depth, json_t **value,
                   json_t *lines, struct error *err);

static int convert_scalar(const yaml_node_t *node, json_t **value, struct error *err) {
    const char *text = (const char *)node->data.scalar.value;
    bool plain = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (strlen(text) != node->data.scalar.length)
        return error_set(err, -EINVAL, "text may not hold a NUL; remove it");
    bool is_null = plain && (!*text || strcasecmp(text, "null") == 0 || strcmp(text, "~") == 0);
    *value = is_null ? json_null() : json_string(text);
    return *value ? 0 : error_memory(err);
}

static int convert_list(struct conversion *conversion, const yaml_node_t *node, size_t depth,
                        json_t *list, struct error *err) {
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         item < node->data.sequence.items.top; item++) {
        json_t *value = NULL;
        int rc = convert(conversion, *item, depth + 1, &value, NULL, err);
        if (json_array_append_new(list, value) < 0 && !rc) rc = error_memory(err);
        TRY(rc);
    }
    return 0;
}

static bool is_merge_key(const yaml_node_t *key) {
    return key->type == YAML_SCALAR_NODE && key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           strcmp((const char *)key->data.scalar.value, "<<") == 0;
}

/* Gives the map those keys of another that it lacks. */
static int merge_map(struct conversion *conversion, int index, size_t depth, json_t *map,
                     json_t *lines, struct error *err) {
    json_t *other = NULL;
    json_t *other_lines = json_object();
    int rc = convert(conversion, index, depth + 1, &other, other_lines, err);
    if (!rc && !json_is_object(other))
        rc = error_set(err, -EINVAL, "'<<' takes a map or a list of maps, such as *defaults");
    if (!rc && json_object_update_missing(map, other) < 0) rc = error_memory(err);
    json_object_update_missing(lines, other_lines);
    json_decref(other);
    json_decref(other_lines);
    return rc;
}

/* Applies each "<<". The map's own keys win, and then those that are merged first. */
static int merge_maps(struct conversion *conversion, const yaml_node_t *node, size_t depth,
                      json_t *map, json_t *lines, struct error *err) {
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        if (!is_merge_key(yaml_document_get_node(&conversion->document, pair->key))) continue;
        const yaml_node_t *value = yaml_document_get_node(&conversion->document, pair->value);
        bool is_list = value->type == YAML_SEQUENCE_NODE;
        const yaml_node_item_t *first = is_list ? value->data.sequence.items.start : &pair->value;
        const yaml_node_item_t *end = is_list ? value->data.sequence.items.top : first + 1;
        for (const yaml_node_item_t *item = first; item < end; item++)
            TRY(merge_map(conversion, *item, depth, map, lines, err));
    }
    return 0;
}

static int convert_map(struct conversion *conversion, const yaml_node_t *node, size_t depth,
                       json_t *map, json_t *lines, struct error *err) {
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&conversion->document, pair->key);
        if (is_merge_key(key)) continue;
        conversion->line = key->start_mark.line + 1;
        if (key->type != YAML_SCALAR_NODE)
            return error_set(err, -EINVAL, "a key must be plain text");
        const char *name = (const char *)key->data.scalar.value;
        if (json_object_get(map, name))
            return error_set(err, -EINVAL, "the key '%s' is repeated; keep one",
                             excerpt(span_of(name)).text);
        json_t *value = NULL;
        json_t *place = json_pack("[I{}]", (json_int_t)conversion->line);
        int rc = convert(conversion, pair->value, depth + 1, &value, json_array_get(place, 1), err);
        json_object_set_new(lines, name, place);
        if (json_object_set_new(map, name, value) < 0 && !rc) rc = error_memory(err);
        TRY(rc);
    }
    return merge_maps(conversion, node, depth, map, lines, err);
}

/* *value is the caller's to release, even after a failure. */
static int convert(struct conversion *conversion, int index, size_t depth, json_t **value,
                   json_t *lines, struct error *err) {
    const yaml_node_t *node = yaml_document_get_node(&conversion->document, index);
    conversion->line = node->start_mark.line + 1;
    if (depth > DEPTH_LIMIT || ++conversion->nodes > NODE_LIMIT)
        return error_set(err, -E2BIG,
                         "the config is nested deeper than %d or has over %d values, the limits",
                         DEPTH_LIMIT, NODE_LIMIT);
    if (node->type == YAML_SCALAR_NODE) return convert_scalar(node, value, err);
    *value = node->type == YAML_SEQUENCE_NODE ? json_array() : json_object();
    if (!*value) return error_memory(err);
    return node->type == YAML_SEQUENCE_NODE
               ? convert_list(conversion, node, depth, *value, err)
               : convert_map(conversion, node, depth, *value, lines, err);
}

static int explain_syntax(const yaml_parser_t *parser, const char *name, struct error *err) {
    if (parser->error == YAML_MEMORY_ERROR) return error_memory(err);
    if (parser->error == YAML_READER_ERROR)
        return error_set(err, -EINVAL,
                         "%s: %s at byte %zu; the config must be a file of UTF-8 text", name,
                         parser->problem, parser->problem_offset);
    return error_set(err, -EINVAL,
                     "%s:%zu: %s%s%s; check the YAML: indent with spaces, never tabs, and quote "
                     "values with special characters, such as ${NAME} inside {} or []",
                     name, parser->problem_mark.line + 1, parser->problem,
                     parser->context ? " " : "", parser->context ? parser->context : "");
}

/* Reads the next YAML document. Only one in the file may have any content. */
static int read_document(struct yaml_file *file, yaml_parser_t *parser, const char *name,
                         bool *more, struct error *err) {
    struct conversion conversion = {0};
    if (!yaml_parser_load(parser, &conversion.document)) return explain_syntax(parser, name, err);
    const yaml_node_t *root = yaml_document_get_root_node(&conversion.document);
    int rc = 0;
    *more = root;
    if (root && (root->type != YAML_SCALAR_NODE || root->data.scalar.length)) {
        conversion.line = root->start_mark.line + 1;
        rc = file->root ? error_set(err, -EINVAL,
                                    "a second YAML document starts here; remove the '---' line")
                        : convert(&conversion, 1, 0, &file->root, file->lines, err);
        if (rc < 0) error_prefix(err, "%s:%zu: ", name, conversion.line);
    }
    yaml_document_delete(&conversion.document);
    return rc;
}

static int read_text(struct yaml_file *file, const struct array *text, const char *name,
                     struct error *err) {
    *file = (struct yaml_file){.lines = json_object()};
    yaml_parser_t parser;
    if (!file->lines || !yaml_parser_initialize(&parser)) return error_memory(err);
    yaml_parser_set_input_string(&parser, text->data, text->size);
    int rc = 0;
    for (bool more = true; !rc && more;) rc = read_document(file, &parser, name, &more, err);
    yaml_parser_delete(&parser);
    return rc;
}

/* The code of the escape \uXXXX at the start of the text, or 0. */
static unsigned escaped_unit(struct span text) {
    char digits[5] = "";
    if (text.size < UNIT_ESCAPE_BYTES || !span_starts_with(text, span_of("\\u"))) return 0;
    memcpy(digits, text.data + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (unsigned)strtoul(digits, NULL, 16) : 0;
}

/* JSON escapes a character such as an emoji as a pair of surrogates, which libyaml refuses. This
 * respells each pair in YAML's way, as \UXXXXXXXX. False if there was none. */
static bool join_surrogates(struct array *text) {
    char *bytes = text->data;
    size_t size = text->size;
    size_t kept = 0;
    for (size_t at = 0; at < size;) {
        unsigned high = escaped_unit((struct span){bytes + at, size - at}) - 0xD800;
        size_t next = MIN(at + UNIT_ESCAPE_BYTES, size);
        unsigned low = escaped_unit((struct span){bytes + next, size - next}) - 0xDC00;
        if (high < 0x400 && low < 0x400) {
            at = next + UNIT_ESCAPE_BYTES;
            kept +=
                (size_t)snprintf(bytes + kept, at - kept, "\\U%08X", 0x10000 + (high << 10) + low);
            continue;
        }
        if (span_starts_with((struct span){bytes + at, size - at}, span_of("\\\\")))
            bytes[kept++] = bytes[at++];
        bytes[kept++] = bytes[at++];
    }
    text->size = kept;
    return kept < size;
}

static int read_all(FILE *in, const char *name, struct array *text, struct error *err) {
    do {
        if (text->size > SIZE_LIMIT)
            return error_set(err, -E2BIG, "%s: the config is larger than 64 MiB, the limit", name);
        TRY(array_reserve(text, text->size + BUFSIZ, err));
        text->size += fread((char *)text->data + text->size, 1, BUFSIZ, in);
        if (ferror(in)) return error_system(err, "%s: cannot read the config", name);
    } while (!feof(in));
    return 0;
}

int yaml_read(struct yaml_file *file, FILE *in, const char *name, struct error *err) {
    *file = (struct yaml_file){0};
    struct array text = {0};
    int rc = read_all(in, name, &text, err);
    if (!rc) rc = read_text(file, &text, name, err);
    /* Only a config that has failed is respelt, since outside double quotes such text is no escape.
     */
    if (rc == -EINVAL && join_surrogates(&text)) {
        yaml_free(file);
        rc = read_text(file, &text, name, err);
    }
    array_free(&text);
    return rc;
}

void yaml_free(struct yaml_file *file) {
    json_decref(file->root);
    json_decref(file->lines);
    *file = (struct yaml_file){0};
}

size_t yaml_line(const struct yaml_file *file, const char *const *path) {
    size_t line = 1;
    for (const json_t *lines = file->lines, *place;
         *path && (place = json_object_get(lines, *path)); path++) {
        line = (size_t)json_integer_value(json_array_get(place, 0));
        lines = json_array_get(place, 1);
    }
    return line;
}
