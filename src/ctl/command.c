#include "ctl/command.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

const char *command_text_in(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

double command_number_in(const json_t *object, const char *name) {
    return json_number_value(json_object_get(object, name));
}

int command_get_status(const struct invocation *call, json_t **status, struct error *err) {
    struct feeder_error failure;
    char *text;
    if (feeder_status(call->options, &text, &failure) < 0) return command_failed(&failure, err);
    return command_parse_reply(text, status, err);
}

bool command_same_option(const char *option, const char *other) {
    size_t name_length = strcspn(other, "=");
    assert(other[name_length] == '=');
    return strncmp(option, other, name_length + 1) == 0;
}

int command_read_option(const struct invocation *call, struct option_spec spec, int64_t *value,
                        struct error *err) {
    assert(spec.offset == 0 && (spec.type == OPTION_INT || spec.type == OPTION_DURATION));
    const struct option_spec table[] = {spec, {0}};
    struct option_group group = {.table = table, .target = value};
    struct option_reading reading = {.noun = "option", .given = call->command_options};
    int rc = options_read(&reading, &group, 1, err);
    json_decref(reading.resolved);
    return rc;
}

int command_parse_reply(char *text, json_t **value, struct error *err) {
    *value = json_loads(text, 0, NULL);
    free(text);
    return *value ? 0 : error_memory(err); /* libfeeder returns only valid JSON */
}

int command_print_json(json_t *value, struct error *err) {
    if (!value) return error_memory(err);
    json_dumpf(value, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(value);
    return 0;
}

int command_print_reply(const struct invocation *call, char *text, command_print_fn *print,
                        struct error *err) {
    if (call->json) {
        puts(text);
        free(text);
        return 0;
    }
    json_t *value;
    TRY(command_parse_reply(text, &value, err));
    print(stdout, value);
    json_decref(value);
    return 0;
}
