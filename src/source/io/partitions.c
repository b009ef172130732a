#include "source/io/partitions.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define NULL_PARTITION "__HIVE_DEFAULT_PARTITION__"

size_t partitions_unescape(char *text, size_t size) {
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        char byte = text[i];
        if (byte == '%' && i + 2 < size && isxdigit((unsigned char)text[i + 1]) &&
            isxdigit((unsigned char)text[i + 2])) {
            const char digits[] = {text[i + 1], text[i + 2], '\0'};
            byte = (char)strtol(digits, NULL, 16);
            i += 2;
        }
        text[kept++] = byte;
    }
    return kept;
}

static int append_unescaped(json_t **array, char *text, struct error *err) {
    if (!*array) *array = json_array();
    size_t size = strcmp(text, NULL_PARTITION) == 0 ? 0 : partitions_unescape(text, strlen(text));
    if (json_array_append_new(*array, json_stringn_nocheck(text, size)) < 0)
        return error_memory(err);
    return 0;
}

int partitions_of_path(struct partitions *partitions, const char *path, struct error *err) {
    *partitions = (struct partitions){0};
    char folders[PATH_MAX];
    snprintf(folders, sizeof folders, "%s", path);
    char *end = strrchr(folders, '/');
    while (end) {
        *end = '\0';
        end = strrchr(folders, '/');
        char *name = end ? end + 1 : folders;
        char *equals = strchr(name, '=');
        if (!equals || equals == name) continue;
        *equals = '\0';
        TRY(append_unescaped(&partitions->names, name, err));
        TRY(append_unescaped(&partitions->values, equals + 1, err));
    }
    return 0;
}

void partitions_free(struct partitions *partitions) {
    json_decref(partitions->names);
    json_decref(partitions->values);
    *partitions = (struct partitions){0};
}
