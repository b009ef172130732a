#include "config/variables.h"

#include <glob.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/log.h"
#include "base/path.h"
#include "wire/endpoint.h"

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz"

/* One ${...} in a text, which everything here points into. */
struct variable {
    const char *start, *end;
    struct span name;
    struct span fallback; /* its data is NULL if there is none */
};

/* text starts with "${". */
static bool parse_variable(const char *text, struct variable *variable) {
    const char *name = text + strlen("${");
    if (strspn(name, NAME_LETTERS) == 0) return false;
    *variable =
        (struct variable){.start = text, .name = {name, strspn(name, NAME_LETTERS "0123456789")}};
    const char *next = name + variable->name.size;
    if (strncmp(next, ":-", 2) == 0) {
        variable->fallback = (struct span){next + 2, strcspn(next + 2, "{}")};
        next = variable->fallback.data + variable->fallback.size;
    }
    variable->end = next + 1;
    return *next == '}';
}

static bool find_variable(const char *text, struct variable *variable) {
    for (const char *at = strstr(text, "${"); at; at = strstr(at + 1, "${"))
        if (parse_variable(at, variable)) return true;
    return false;
}

/* Whether the file or folder that has the variable in its name exists with just that name. */
static bool exists_as_written(const char *text, const struct variable *variable,
                              const char *folder) {
    const char *start = endpoint_path(text) ? endpoint_path(text) : text;
    char written[PATH_MAX];
    snprintf(written, sizeof written, "%.*s", (int)(strchrnul(variable->end, '/') - start), start);
    char path[PATH_MAX];
    struct error too_long;
    if (path_resolve(path, folder, written, &too_long) < 0) return false;

    struct stat status;
    if (lstat(path, &status) == 0) return true;
    glob_t matches;
    bool found = glob(path, GLOB_NOSORT, NULL, &matches) == 0;
    globfree(&matches);
    return found;
}

/* An empty variable counts as unset, since it would turn ${DATA}/train into /train. */
static int append_value(struct array *out, const struct variable *variable, struct error *err) {
    char *name = strndup(variable->name.data, variable->name.size);
    if (!name) return error_memory(err);
    const char *set = getenv(name);
    free(name);
    struct span value = set && *set ? span_of(set) : variable->fallback;
    if (!value.data)
        return error_set(err, -EINVAL,
                         "the environment variable %s is not set, or is empty; set it for the "
                         "daemon, or give a default, as in ${NAME:-/srv/data}",
                         excerpt(variable->name).text);
    if (!text_valid(value))
        return error_set(err, -EINVAL, "the environment variable %s is not UTF-8 text",
                         excerpt(variable->name).text);
    return array_append(out, value.data, value.size, err);
}

static int append_expanded(struct array *out, const char *text, struct error *err) {
    struct variable variable;
    while (find_variable(text, &variable)) {
        TRY(array_append(out, text, (size_t)(variable.start - text), err));
        TRY(append_value(out, &variable, err));
        text = variable.end;
    }
    return array_append(out, text, strlen(text) + 1, err);
}

/* What is not text is left for the option tables to refuse. */
static int expand_value(json_t *value, const char *folder, struct error *err) {
    const char *text = json_string_value(value);
    struct variable first;
    if (!text || !find_variable(text, &first)) return 0;
    if (exists_as_written(text, &first, folder)) {
        log_write(LOG_WARNING,
                  "%s: this is taken as written, because a file or folder has ${%s} in its name; "
                  "to use the environment variable, rename that",
                  text, excerpt(first.name).text);
        return 0;
    }
    struct array expanded = {0};
    int rc = append_expanded(&expanded, text, err);
    if (!rc && json_string_set(value, expanded.data) < 0) rc = error_memory(err);
    array_free(&expanded);
    return rc;
}

int variables_expand(json_t *given, const struct option_spec *table, const char *folder,
                     const char **culprit, struct error *err) {
    for (const struct option_spec *spec = table; spec->name; spec++) {
        if (!spec->paths) continue;
        json_t *value = json_object_get(given, spec->name);
        if (spec->type == OPTION_MAP) value = json_object_get(value, "path");
        int rc = expand_value(value, folder, err);
        for (size_t i = 0; !rc && i < json_array_size(value); i++)
            rc = expand_value(json_array_get(value, i), folder, err);
        if (rc == 0) continue;
        *culprit = spec->name;
        error_prefix(err, "%s: ", spec->name);
        return rc;
    }
    return 0;
}
