/* feederctl: the command line. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "base/options.h"
#include "ctl/export/export.h"

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "usage: feederctl [-e ENDPOINT] [--server-key KEY --secret-key-file FILE] [--json] COMMAND\n"
    "  status                             datasets and streams: rates, and who waits for whom\n"
    "  top [frames=N]                     the same, once a second\n"
    "  info DATASET                       counts and sizes\n"
    "  lookup DATASET NAME                an id map, such as user or item\n"
    "  peek DATASET [option=value ...]    show a batch [batch_size=8]\n"
    "  bench DATASET [option=value ...]   measure samples a second [batch_size=4096 seconds=3]\n"
    "  export DATASET --format F --out DIR [option=value ...]\n"
    "                                     write files: paddle, encoder or jsonl\n"
    "  keygen NAME                        write a new key pair, as NAME.key and NAME.pub\n"
    "Every command takes timeout=SECONDS [5]. The endpoint defaults to FEEDERD_ENDPOINT, else the\n"
    "user's socket, else the system's; the keys to FEEDERD_SERVER_KEY and "
    "FEEDERD_SECRET_KEY_FILE.\n"
    "Exit status: 0, 1 for a failure, 2 for wrong usage.\n";

/* The flags that stand for the library's options, by their values in getopt. */
static const char *const flag_options[] = {"endpoint", "server_key", "secret_key_file"};

static const struct command {
    const char *name;
    int (*run)(const struct invocation *call, struct error *err);
    int operands;
    const char *first_option; /* a default that the user's options can replace */
    const char *own_option;   /* the start of one that is not for the library */
} commands[] = {
    {"status", command_status, .operands = 0},
    {"top", command_top, .own_option = "frames="},
    {"keygen", command_keygen, .operands = 1},
    {"info", command_info, .operands = 1},
    {"lookup", command_lookup, .operands = 2},
    {"peek", command_peek, 1, .first_option = "batch_size=8"},
    {"bench", command_bench, 1, "batch_size=4096", "seconds="},
    {"export", command_export, .operands = 1},
};

struct arguments {
    const struct command *command; /* NULL after --help or --version */
    struct invocation call;
    json_t *own;
    char *flag_options[COUNT_OF(flag_options)];
};

static int find_command(const char *name, const struct command **command, struct error *err) {
    if (!name) return error_set(err, -EINVAL, "no command");
    struct nearest nearest = {.word = name};
    for (*command = commands; *command < commands + COUNT_OF(commands); ++*command) {
        if (strcmp(name, (*command)->name) == 0) return 0;
        nearest_offer(&nearest, (*command)->name);
    }
    return error_set(err, -EINVAL, "unknown command '%s'; the nearest is '%s'", name, nearest.best);
}

static int take_operands(struct arguments *arguments, char **words, int count, struct error *err) {
    const struct command *command = arguments->command;
    struct invocation *call = &arguments->call;
    if (count < command->operands)
        return error_set(err, -EINVAL, "%s needs a %s%s", command->name,
                         command->run == command_keygen ? "name" : "dataset",
                         command->operands > 1 ? " and the name of a lookup" : "");
    call->dataset = command->operands > 0 ? words[0] : NULL;
    call->name = command->operands > 1 ? words[1] : NULL;
    call->own = arguments->own = json_object();
    const char **option = call->options =
        array_zeroed((size_t)count + COUNT_OF(flag_options) + 3, sizeof *call->options);
    if (!option) return error_memory(err);
    *option++ = "timeout=5";
    for (size_t i = 0; i < COUNT_OF(flag_options); i++)
        if (arguments->flag_options[i]) *option++ = arguments->flag_options[i];
    if (command->first_option) *option++ = command->first_option;
    for (int i = command->operands; i < count; i++) {
        if (!strchr(words[i], '='))
            return error_set(err, -EINVAL, "expected option=value, not '%s'", words[i]);
        if (command->own_option && strstr(words[i], command->own_option) == words[i])
            TRY(options_assign(arguments->own, words[i], err));
        else
            *option++ = words[i];
    }
    return 0;
}

static int check_export_flags(const struct arguments *arguments, struct error *err) {
    const struct invocation *call = &arguments->call;
    if (arguments->command->run != command_export)
        return call->format || call->out
                   ? error_set(err, -EINVAL, "--format and --out are for export only")
                   : 0;
    if (!call->format || !call->out || !*call->out)
        return error_set(err, -EINVAL, "export needs --format and --out");
    const struct export_format *format;
    return export_find(call->format, &format, err);
}

static int parse_arguments(struct arguments *arguments, int argc, char **argv, struct error *err) {
    static const struct option flags[] = {{"endpoint", required_argument, NULL, 'e'},
                                          {"server-key", required_argument, NULL, 1},
                                          {"secret-key-file", required_argument, NULL, 2},
                                          {"json", no_argument, NULL, 'j'},
                                          {"format", required_argument, NULL, 'f'},
                                          {"out", required_argument, NULL, 'o'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'v'},
                                          {0}};
    for (int flag; (flag = getopt_long(argc, argv, "e:h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'e': flag = 0; /* fall through */
        case 1:
        case 2:
            free(arguments->flag_options[flag]);
            if (asprintf(&arguments->flag_options[flag], "%s=%s", flag_options[flag], optarg) >= 0)
                break;
            arguments->flag_options[flag] = NULL;
            return error_memory(err);
        case 'j': arguments->call.json = true; break;
        case 'f': arguments->call.format = optarg; break;
        case 'o': arguments->call.out = optarg; break;
        case 'h': fputs(usage, stdout); return 0;
        case 'v': printf("feederctl %s\n", feeder_version()); return 0;
        default: return error_set(err, -EINVAL, "wrong usage");
        }
    }
    TRY(find_command(argv[optind], &arguments->command, err));
    TRY(check_export_flags(arguments, err));
    return take_operands(arguments, argv + optind + 1, argc - optind - 1, err);
}

int main(int argc, char **argv) {
    struct arguments arguments = {0};
    struct error err;
    int status = parse_arguments(&arguments, argc, argv, &err) < 0 ? EXIT_USAGE : EXIT_SUCCESS;
    if (!status && arguments.command && arguments.command->run(&arguments.call, &err) < 0)
        status = EXIT_FAILURE;
    if (!status && (fflush(stdout) != 0 || ferror(stdout))) {
        error_system(&err, "cannot write the output");
        status = EXIT_FAILURE;
    }
    if (status) log_write(LOG_ERROR, "%s", err.message);
    if (status == EXIT_USAGE) fputs(usage, stderr);
    free(arguments.call.options);
    for (size_t i = 0; i < COUNT_OF(flag_options); i++) free(arguments.flag_options[i]);
    json_decref(arguments.own);
    return status;
}
