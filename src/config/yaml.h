/* yaml: a YAML file as JSON values whose scalars are all text, with the line of every key.
 * Types come later, from the option tables, so "no" and "007" are never reinterpreted. */
#pragma once
#include <jansson.h>
#include <stdio.h>

#include "base/error.h"

struct yaml_file {
    json_t *root;
    json_t *lines; /* mirrors root's maps: {key: [its line, the lines of the keys below it]} */
};

/* name is for messages. Call yaml_free after success or failure. */
int yaml_read(struct yaml_file *file, FILE *in, const char *name, struct error *err);
void yaml_free(struct yaml_file *file);

/* The line of the deepest key that exists along a NULL-terminated path of keys. */
size_t yaml_line(const struct yaml_file *file, const char *const *path);
