#include "config/yaml.h"

#include <string.h>
#include <strings.h>
#include <yaml.h>

/* Aliases can make a small file into a huge or endless tree. */
enum { DEPTH_LIMIT = 16, NODE_LIMIT = 1000000 };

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
    *value = plain && (strcasecmp(text, "null") == 0 || strcmp(text, "~") == 0) ? json_null()
                                                                                : json_string(text);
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

static int convert_map(struct conversion *conversion, const yaml_node_t *node, size_t depth,
                       json_t *map, json_t *lines, struct error *err) {
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&conversion->document, pair->key);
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
    return 0;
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
                     "values with special characters",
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

int yaml_read(struct yaml_file *file, FILE *in, const char *name, struct error *err) {
    *file = (struct yaml_file){.lines = json_object()};
    yaml_parser_t parser;
    if (!file->lines || !yaml_parser_initialize(&parser)) return error_memory(err);
    yaml_parser_set_input_file(&parser, in);
    int rc = 0;
    for (bool more = true; !rc && more;) rc = read_document(file, &parser, name, &more, err);
    yaml_parser_delete(&parser);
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
