/* info: the commands info and lookup, which each print one reply about a dataset. */
#include <stdlib.h>

#include "base/array.h"
#include "ctl/command.h"
#include "ctl/part_table.h"

static void print_info(FILE *out, const json_t *info) {
    const json_t *parts = json_object_get(info, "parts");
    json_t *rest = json_copy((json_t *)info);
    if (parts) {
        json_object_del(rest, "parts");
        json_object_del(rest, "fingerprint"); /* the table has those of the parts */
    }
    options_print_values(out, "", rest);
    json_decref(rest);
    if (parts) part_table_print_passes(out, parts);
}

static bool has_stream_option(const char *const *options) {
    static const char *const others[] = {
        "endpoint=", "timeout=", "fingerprint=", "server_key=", "secret_key_file="};
    for (; *options; options++) {
        size_t i = 0;
        while (i < COUNT_OF(others) && !command_same_option(*options, others[i])) i++;
        if (i == COUNT_OF(others)) return true;
    }
    return false;
}

/* The sizes of a mixture's parts depend on a stream's options, so this opens one. */
static int get_stream_info(const struct invocation *call, char **text, struct error *err) {
    size_t count = 0;
    while (call->options[count]) count++;
    const char **options = array_zeroed(count + 2, sizeof *options);
    if (!options) return error_memory(err);
    options[0] = "batch_size=1";
    memcpy(options + 1, call->options, count * sizeof *options);
    struct feeder_error failure;
    feeder_stream_t *stream;
    int rc = feeder_open(&stream, call->dataset, options, &failure);
    if (!rc) rc = feeder_stream_info(stream, text, &failure);
    feeder_close(&stream);
    free(options);
    return rc < 0 ? command_failed(&failure, err) : 0;
}

int command_info(const struct invocation *call, struct error *err) {
    struct feeder_error failure;
    char *text = NULL;
    if (strchr(call->dataset, '=') && has_stream_option(call->options))
        TRY(get_stream_info(call, &text, err));
    else if (feeder_info(call->dataset, call->options, &text, &failure) < 0)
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
