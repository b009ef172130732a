/* show: printing the daemon's answers, and the commands that do no more: info and lookup. */
#include <stdlib.h>

#include "base/options.h"
#include "ctl/command.h"

int command_print_json(json_t *value, struct error *err) {
    if (!value) return error_memory(err);
    json_dumpf(value, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(value);
    return 0;
}

int command_show(const struct invocation *call, char *text, command_print_fn *print,
                 struct error *err) {
    json_t *value = call->json ? NULL : json_loads(text, 0, NULL);
    if (call->json) puts(text);
    if (value) print(stdout, value);
    int rc = call->json || value ? 0 : error_memory(err);
    json_decref(value);
    free(text);
    return rc;
}

static void print_info(FILE *out, const json_t *info) {
    options_print_values(out, "", info);
}

static void print_lookup(FILE *out, const json_t *names) {
    size_t id;
    json_t *name;
    json_array_foreach (names, id, name) {
        fprintf(out, "%zu\t", id);
        text_print(out, (struct span){json_string_value(name), json_string_length(name)});
        fputc('\n', out);
    }
}

int command_info(const struct invocation *call, struct error *err) {
    struct feeder_error failure;
    char *text;
    return feeder_info(call->dataset, call->options, &text, &failure) < 0
               ? command_failed(&failure, err)
               : command_show(call, text, print_info, err);
}

int command_lookup(const struct invocation *call, struct error *err) {
    struct feeder_error failure;
    char *text;
    if (feeder_lookup(call->dataset, call->name, call->options, &text, &failure) < 0)
        return command_failed(&failure, err);
    return command_show(call, text, print_lookup, err);
}
