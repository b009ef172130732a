/* arguments: feederd's command line, and the help that describes it. */
#pragma once
#include <jansson.h>
#include <sys/types.h>

#include "base/error.h"

enum mode { MODE_SERVE, MODE_CHECK, MODE_INDEX, MODE_HELP, MODE_VERSION };

struct arguments {
    enum mode mode;
    const char *config_path;
    json_t *overrides;   /* an object of server settings that win over the config's */
    json_t *index_flags; /* an object of the flags that go with --index, as in catalog/indexer.h */
    pid_t parent;        /* the process to stop with, or 0 */
};

/* Call arguments_free after success or failure. */
int arguments_parse(struct arguments *arguments, int argc, char **argv, struct error *err);
void arguments_free(struct arguments *arguments);

/* Prints the three ways to run feederd, on standard error. */
void arguments_print_usage(void);

/* Prints all flags, config keys and stream options, on standard output. */
void arguments_print_help(void);
