#include "config/variables.h"

#include <glob.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/log.h"
#include "base/path.h"
#include "source/io/objects/url.h"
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

/* Whether a file or folder exists that has the variable, as it is written, in its name. before is
 * the expanded text up to the variable. */
static bool exists_as_written(const struct array *before, const struct variable *variable,
                              const char *folder) {
    char written[PATH_MAX];
    int name_rest = (int)(strchrnul(variable->end, '/') - variable->start);
    snprintf(written, sizeof written, "%.*s%.*s", (int)before->size, (const char *)before->data,
             name_rest, variable->start);
    char path[PATH_MAX];
    struct error too_long;
    const char *socket_path = endpoint_path(written);
    if (path_resolve(path, folder, socket_path ? socket_path : written, &too_long) < 0)
        return false;

    struct stat status;
    if (lstat(path, &status) == 0) return true;
    glob_t matches;
    bool found = glob(path, GLOB_NOSORT, NULL, &matches) == 0;
    globfree(&matches);
    return found;
}

/* Fails with -ENOENT if there is no value. An empty variable counts as unset, since it would turn
 * ${DATA}/train into /train. */
static int find_value(const struct variable *variable, struct span *value, struct error *err) {
    char *name = strndup(variable->name.data, variable->name.size);
    if (!name) return error_memory(err);
    const char *set = getenv(name);
    free(name);
    *value = set && *set ? span_of(set) : variable->fallback;
    if (!value->data)
        return error_set(err, -ENOENT,
                         "the environment variable %s is not set, or is empty; set it for the "
                         "daemon, or give a default, as in ${NAME:-/srv/data}",
                         excerpt(variable->name).text);
    if (text_valid(*value)) return 0;
    return error_set(err, -EINVAL, "the environment variable %s is not UTF-8 text",
                     excerpt(variable->name).text);
}

/* text is all of the path, for messages. */
static int append_variable(struct array *out, const struct variable *variable, const char *text,
                           struct variable_rules rules, struct error *err) {
    struct span written = {variable->start, (size_t)(variable->end - variable->start)};
    if (exists_as_written(out, variable, rules.folder)) {
        log_write(LOG_WARNING,
                  "%s: %s is taken as written, because a file or folder has that in its name; to "
                  "use the environment variable, rename that",
                  text, excerpt(written).text);
        return array_append(out, written.data, written.size, err);
    }
    struct span value = {0};
    int rc = find_value(variable, &value, err);
    if (rc == -ENOENT && rules.may_be_unset) {
        log_write(LOG_WARNING, "%s: %s", text, err->message);
        return array_append(out, written.data, written.size, err);
    }
    TRY(rc);
    return array_append(out, value.data, value.size, err);
}

static int append_expanded(struct array *out, const char *text, struct variable_rules rules,
                           struct error *err) {
    TRY(array_reserve(out, 0, err));
    const char *rest = text;
    struct variable variable;
    while (find_variable(rest, &variable)) {
        TRY(array_append(out, rest, (size_t)(variable.start - rest), err));
        TRY(append_variable(out, &variable, text, rules, err));
        rest = variable.end;
    }
    return array_append(out, rest, strlen(rest) + 1, err);
}

/* What is not text is left for the option tables to refuse. */
static int expand_value(json_t *value, struct variable_rules rules, struct error *err) {
    const char *text = json_string_value(value);
    if (!text) return 0;
    TRY(url_check_spelling(text, err)); /* before any message can quote it */
    if (!strstr(text, "${")) return 0;
    struct array expanded = {0};
    int rc = append_expanded(&expanded, text, rules, err);
    if (!rc) rc = url_check_spelling(expanded.data, err);
    if (!rc && json_string_set(value, expanded.data) < 0) rc = error_memory(err);
    array_free(&expanded);
    return rc;
}

int variables_expand(json_t *given, const struct option_spec *table, struct variable_rules rules,
                     const char **culprit, struct error *err) {
    for (const struct option_spec *spec = table; spec->name; spec++) {
        if (!spec->paths) continue;
        json_t *value = json_object_get(given, spec->name);
        if (spec->type == OPTION_MAP) value = json_object_get(value, "path");
        int rc = expand_value(value, rules, err);
        for (size_t i = 0; !rc && i < json_array_size(value); i++)
            rc = expand_value(json_array_get(value, i), rules, err);
        if (rc == 0) continue;
        *culprit = spec->name;
        error_prefix(err, "%s: ", spec->name);
        return rc;
    }
    return 0;
}
