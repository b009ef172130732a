/* feederctl: parses the command line, runs one command, and turns its result into an exit status.
 */
#include <assert.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "ctl/command.h"
#include "ctl/export/export.h"

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "usage: feederctl [-e ENDPOINT] [--server-key KEY --secret-key-file FILE] [--json] COMMAND\n"
    "  status                             datasets and streams: rates, and who waits for whom\n"
    "  top [frames=N]                     the same, once a second, until q\n"
    "  reload                             reread the config, keys and data; report the result\n"
    "  info DATASET                       counts and sizes\n"
    "  lookup DATASET NAME                an id map, such as user or item\n"
    "  peek DATASET [option=value ...]    show a batch [batch_size=8]\n"
    "  bench DATASET [option=value ...]   measure samples a second [batch_size=4096 seconds=3]\n"
    "  export DATASET --format F --out DIR [option=value ...]\n"
    "                                     write files: paddle, encoder or jsonl\n"
    "  keygen NAME                        write a new key pair, as NAME.key and NAME.pub\n"
    "For info, peek and bench, DATASET may be a mixture, such as web=0.7,code=0.3.\n"
    "Every command takes timeout=SECONDS [5]. The endpoint defaults to FEEDERD_ENDPOINT, else the\n"
    "user's socket, else the system's; the keys to FEEDERD_SERVER_KEY and "
    "FEEDERD_SECRET_KEY_FILE.\n"
    "Exit status: 0, 1 for a failure, 2 for wrong usage.\n";

/* Each of these flags is another way to write an option of libfeeder. */
enum connection_flag { ENDPOINT, SERVER_KEY, SECRET_KEY_FILE, CONNECTION_FLAG_COUNT };

static const char *const connection_option_names[CONNECTION_FLAG_COUNT] = {
    [ENDPOINT] = "endpoint",
    [SERVER_KEY] = "server_key",
    [SECRET_KEY_FILE] = "secret_key_file",
};

struct command {
    const char *name;
    int (*run)(const struct invocation *call, struct error *err);
    bool takes_dataset, takes_name; /* the operands, in this order */
    const char *operands_missing;   /* ends the message "COMMAND needs ..." */
    const char *default_option;     /* for libfeeder; the user's options can override it */
    const char *command_option;     /* "name=" of an option that is not for libfeeder */
};

#define TAKES_DATASET .takes_dataset = true, .operands_missing = "a dataset"

static const struct command commands[] = {
    {"status", .run = command_status},
    {"top", .run = command_top, .command_option = "frames="},
    {"reload", .run = command_reload},
    {"keygen", .run = command_keygen, .takes_name = true, .operands_missing = "a name"},
    {"info", .run = command_info, TAKES_DATASET},
    {"lookup", .run = command_lookup, .takes_dataset = true, .takes_name = true,
     .operands_missing = "a dataset and the name of a lookup"},
    {"peek", .run = command_peek, TAKES_DATASET, .default_option = "batch_size=8"},
    {"bench", .run = command_bench, TAKES_DATASET, .default_option = "batch_size=4096",
     .command_option = "seconds="},
    {"export", .run = command_export, TAKES_DATASET},
};

struct arguments {
    const struct command *command; /* NULL after --help or --version */
    struct invocation call;
    char *connection_options[CONNECTION_FLAG_COUNT]; /* "name=value", or NULL if not given */
};

static void arguments_free(struct arguments *arguments) {
    free(arguments->call.options);
    json_decref(arguments->call.command_options);
    for (size_t i = 0; i < CONNECTION_FLAG_COUNT; i++) free(arguments->connection_options[i]);
}

static int set_connection_option(struct arguments *arguments, enum connection_flag flag,
                                 const char *value, struct error *err) {
    char *option;
    if (asprintf(&option, "%s=%s", connection_option_names[flag], value) < 0)
        return error_memory(err);
    free(arguments->connection_options[flag]);
    arguments->connection_options[flag] = option;
    return 0;
}

static int find_command(const char *name, const struct command **command, struct error *err) {
    if (!name) return error_set(err, -EINVAL, "no command");
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0) {
            *command = &commands[i];
            return 0;
        }
        nearest_offer(&nearest, commands[i].name);
    }
    return error_set(err, -EINVAL, "unknown command '%s'; the nearest is '%s'", name, nearest.best);
}

static int check_export_flags(const struct arguments *arguments, struct error *err) {
    const struct invocation *call = &arguments->call;
    if (arguments->command->run != command_export) {
        if (!call->format && !call->out) return 0;
        return error_set(err, -EINVAL, "--format and --out are for export only");
    }
    if (!call->format || !call->out || !*call->out)
        return error_set(err, -EINVAL, "export needs --format and --out");
    return export_check_format(call->format, err);
}

/* A later option overrides an earlier one, so the defaults go first and the user's words last. */
static int collect_options(struct arguments *arguments, char **words, size_t word_count,
                           struct error *err) {
    const struct command *command = arguments->command;
    struct invocation *call = &arguments->call;
    size_t capacity = word_count + CONNECTION_FLAG_COUNT + 3; /* two defaults and the final NULL */
    call->options = array_zeroed(capacity, sizeof *call->options);
    call->command_options = json_object();
    if (!call->options) return error_memory(err);

    size_t count = 0;
    call->options[count++] = "timeout=5";
    for (size_t i = 0; i < CONNECTION_FLAG_COUNT; i++)
        if (arguments->connection_options[i])
            call->options[count++] = arguments->connection_options[i];
    if (command->default_option) call->options[count++] = command->default_option;
    for (size_t i = 0; i < word_count; i++) {
        if (!strchr(words[i], '='))
            return error_set(err, -EINVAL, "expected option=value, not '%s'", words[i]);
        if (command->command_option && command_same_option(words[i], command->command_option))
            TRY(options_assign(call->command_options, words[i], err));
        else
            call->options[count++] = words[i];
    }
    assert(count < capacity);
    return 0;
}

/* Parses the words after the command's name: its operands, and then its options. */
static int parse_words(struct arguments *arguments, char **words, size_t count, struct error *err) {
    const struct command *command = arguments->command;
    size_t operands = (size_t)command->takes_dataset + (size_t)command->takes_name;
    if (count < operands)
        return error_set(err, -EINVAL, "%s needs %s", command->name, command->operands_missing);
    if (command->takes_dataset) arguments->call.dataset = words[0];
    if (command->takes_name) arguments->call.name = words[operands - 1];
    return collect_options(arguments, words + operands, count - operands, err);
}

static int parse_arguments(struct arguments *arguments, int argc, char **argv, struct error *err) {
    /* Of these letters, only -e and -h are also short flags. */
    static const struct option flags[] = {{"endpoint", required_argument, NULL, 'e'},
                                          {"server-key", required_argument, NULL, 'k'},
                                          {"secret-key-file", required_argument, NULL, 's'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"format", required_argument, NULL, 'f'},
                                          {"out", required_argument, NULL, 'o'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'v'},
                                          {0}};
    int flag;
    while ((flag = getopt_long(argc, argv, "e:h", flags, NULL)) != -1) {
        switch (flag) {
        case 'e': TRY(set_connection_option(arguments, ENDPOINT, optarg, err)); break;
        case 'k': TRY(set_connection_option(arguments, SERVER_KEY, optarg, err)); break;
        case 's': TRY(set_connection_option(arguments, SECRET_KEY_FILE, optarg, err)); break;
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
    return parse_words(arguments, argv + optind + 1, (size_t)(argc - optind - 1), err);
}

static int run_command(const struct arguments *arguments, struct error *err) {
    if (arguments->command) TRY(arguments->command->run(&arguments->call, err));
    /* The commands do not check each write, so a full disk shows up here. */
    if (fflush(stdout) != 0 || ferror(stdout)) return error_system(err, "cannot write the output");
    return 0;
}

int main(int argc, char **argv) {
    struct arguments arguments = {0};
    struct error err;
    int status = EXIT_SUCCESS;
    if (parse_arguments(&arguments, argc, argv, &err) < 0)
        status = EXIT_USAGE;
    else if (run_command(&arguments, &err) < 0)
        status = EXIT_FAILURE;
    if (status != EXIT_SUCCESS) log_write(LOG_ERROR, "%s", err.message);
    if (status == EXIT_USAGE) fputs(usage, stderr);
    arguments_free(&arguments);
    return status;
}
