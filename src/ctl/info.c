/* info: the commands info and lookup, which each print one reply about a dataset. */
#include "ctl/command.h"

static void print_info(FILE *out, const json_t *info) {
    options_print_values(out, "", info);
}

int command_info(const struct invocation *call, struct error *err) {
    struct feeder_error failure;
    char *text;
    if (feeder_info(call->dataset, call->options, &text, &failure) < 0)
        return command_failed(&failure, err);
    return command_print_reply(call, text, print_info, err);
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

int command_lookup(const struct invocation *call, struct error *err) {
    struct feeder_error failure;
    char *text;
    if (feeder_lookup(call->dataset, call->name, call->options, &text, &failure) < 0)
        return command_failed(&failure, err);
    return command_print_reply(call, text, print_lookup, err);
}
