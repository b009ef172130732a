/* feederd: the command line. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/number.h"
#include "batch/plan.h"
#include "catalog/indexer.h"
#include "catalog/load_log.h"
#include "daemon/server.h"
#include "net/auth.h"

#define DEFAULT_CONFIG "/etc/feederd/feederd.yaml"

/* For jemalloc. Without a thread of its own, an idle daemon would keep the pages of closed streams.
 */
__attribute__((visibility("default"))) const char *malloc_conf =
    "background_thread:true,max_background_threads:1,dirty_decay_ms:1000";

enum { EXIT_USAGE = 2 };
enum mode { MODE_SERVE, MODE_CHECK, MODE_INDEX, MODE_HELP, MODE_VERSION };

struct arguments {
    enum mode mode;
    const char *config;
    json_t *overrides;
    int64_t parent;
};

static const char usage[] =
    "usage: feederd [-c FILE] [--listen ENDPOINT] [--threads N]   serve, in the foreground\n"
    "       feederd -c FILE --check    check the config and the paths, and exit\n"
    "       feederd -c FILE --index    build the caches, print what was read, and exit\n";

static void print_help(void) {
    printf("%s\n"
           "  -c, --config FILE   the YAML config; - is standard input [" DEFAULT_CONFIG "]\n"
           "  --listen ENDPOINT   in place of the config's; may be repeated\n"
           "  --threads N         in place of the config's\n"
           "  --set KEY=VALUE     any other key of 'server', in place of the config's\n"
           "  --parent PID        stop when that process has ended\n"
           "  --help, --version\n\n"
           "SIGHUP reloads it, SIGTERM stops it. Exit status: 0, 1 for a failure, 2 for wrong "
           "usage.\n",
           usage);
    puts("\nKeys of 'server':");
    options_print(stdout, server_setting_table);
    puts("\nKeys of every dataset, beside 'kind':");
    options_print(stdout, source_setting_table);
    puts("\nOptions of every stream:");
    options_print(stdout, stream_option_table);
    for (const struct kind *const *kind = kind_table; *kind; kind++) {
        printf("\nKeys of kind %s:\n", (*kind)->name);
        options_print(stdout, (*kind)->settings);
        for (size_t split = 0; split < SPLIT_COUNT; split++) {
            const struct option_spec *const *options = &(*kind)->options[split];
            if (!*options || (split && *options == options[-1])) continue;
            printf("Its options for %s", split_names[split]);
            for (size_t i = 1; split + i < SPLIT_COUNT && options[i] == *options; i++)
                printf(", %s", split_names[split + i]);
            puts(":");
            options_print(stdout, *options);
        }
    }
}

static int take_flag(struct arguments *arguments, int flag, struct error *err) {
    json_t *overrides = arguments->overrides;
    switch (flag) {
    case 'c': arguments->config = optarg; return 0;
    case 's': return options_assign(overrides, optarg, err);
    case 't':
        return json_object_set_new(overrides, "threads", json_string(optarg)) < 0
                   ? error_set(err, -EINVAL, "--threads takes a number")
                   : 0;
    case 'l':
        if (!json_is_array(json_object_get(overrides, "listen")))
            json_object_set_new(overrides, "listen", json_array());
        return json_array_append_new(json_object_get(overrides, "listen"), json_string(optarg)) < 0
                   ? error_set(err, -EINVAL, "--listen takes UTF-8 text")
                   : 0;
    case 'p':
        if (number_parse_int(span_of(optarg), &arguments->parent) && arguments->parent > 0 &&
            arguments->parent <= INT_MAX)
            return 0;
        return error_set(err, -EINVAL, "--parent takes a process id");
    default:
        if (arguments->mode)
            return error_set(err, -EINVAL,
                             "give only one of --check, --index, --help and --version");
        arguments->mode = flag == 'h' ? MODE_HELP : (enum mode)flag;
        return 0;
    }
}

static int parse_arguments(struct arguments *arguments, int argc, char **argv, struct error *err) {
    static const struct option flags[] = {
        {"config", required_argument, NULL, 'c'},     {"listen", required_argument, NULL, 'l'},
        {"threads", required_argument, NULL, 't'},    {"set", required_argument, NULL, 's'},
        {"parent", required_argument, NULL, 'p'},     {"check", no_argument, NULL, MODE_CHECK},
        {"index", no_argument, NULL, MODE_INDEX},     {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, MODE_VERSION}, {0}};
    for (int flag; (flag = getopt_long(argc, argv, "c:h", flags, NULL)) != -1;) {
        if (flag == '?') return error_set(err, -EINVAL, "wrong usage; see feederd --help");
        TRY(take_flag(arguments, flag, err));
    }
    if (optind < argc)
        return error_set(err, -EINVAL, "unexpected argument '%s'; a config goes after -c",
                         argv[optind]);
    struct option_reading reading = {.noun = "key", .given = arguments->overrides};
    int rc = options_read(&reading, &(struct option_group){server_setting_table, NULL}, 1, err);
    json_decref(reading.resolved);
    return rc;
}

static bool check_dataset(const struct config_dataset *dataset) {
    struct source_files files[FILE_LISTS];
    struct report report;
    struct error err;
    report_init(&report, NULL);
    int rc = source_files_list(files, &dataset->dataset_config.source, &report, &err);
    load_log_notes(dataset->name, report.notes, false);
    size_t count = 0;
    for (size_t list = 0; list < FILE_LISTS; list++) count += files[list].count;
    if (rc < 0)
        log_write(LOG_ERROR, "%s: %s", dataset->name, err.message);
    else
        printf("%s: ok, %zu %s\n", dataset->name, count, count == 1 ? "file" : "files");
    source_files_free(files);
    report_free(&report);
    return !rc;
}

/* Nothing there yet is fine too. */
static int check_type(const char *key, const char *path, mode_t type, struct error *err) {
    struct stat status;
    if (!path || stat(path, &status) < 0 || (status.st_mode & S_IFMT) == type) return 0;
    return error_set(err, -EINVAL, "%s: %s exists and is not a %s; move it, or choose another path",
                     key, path, type == S_IFDIR ? "folder" : "socket");
}

static int check(const struct config *config, struct error *err) {
    TRY(check_type("cache_dir", config->cache_dir, S_IFDIR, err));
    for (size_t i = 0; i < config->endpoint_count; i++)
        TRY(check_type("listen", endpoint_path(config->endpoints[i].text), S_IFSOCK, err));
    struct auth auth = {0};
    if (config->server.authorized_keys) TRY(auth_read_keys(&auth, config->authorized_keys, err));
    auth_free(&auth);
    if (chdir(config->folder) < 0) return error_system(err, "cannot enter %s", config->folder);
    size_t failed = 0;
    for (size_t i = 0; i < config->dataset_count; i++)
        failed += !check_dataset(&config->datasets[i]);
    return failed ? error_set(err, -EINVAL, "%zu of %zu datasets failed the check", failed,
                              config->dataset_count)
                  : 0;
}

static int run(const struct arguments *arguments, struct error *err) {
    if (arguments->mode == MODE_HELP) print_help();
    if (arguments->mode == MODE_VERSION) puts("feederd " FEEDERD_VERSION);
    if (arguments->mode >= MODE_HELP) return 0;
    struct config config;
    int rc = config_load(&config, arguments->config, arguments->overrides, err);
    if (!rc) {
        log_set_level((enum log_level)config.server.log_level);
        if (arguments->mode == MODE_CHECK)
            rc = check(&config, err);
        else if (arguments->mode == MODE_INDEX)
            rc = server_index(&config, err);
        else
            rc = server_run(&config, (pid_t)arguments->parent, err);
    }
    config_free(&config);
    return rc;
}

int main(int argc, char **argv) {
    kernels_choose();
    if (argc == 3 && strcmp(argv[1], INDEXER_FLAG) == 0) return indexer_main(argv[2]);
    struct arguments arguments = {.config = DEFAULT_CONFIG, .overrides = json_object()};
    struct error err;
    int status = parse_arguments(&arguments, argc, argv, &err) < 0 ? EXIT_USAGE
                 : run(&arguments, &err) < 0                       ? EXIT_FAILURE
                                                                   : EXIT_SUCCESS;
    if (status) log_write(LOG_ERROR, "%s", err.message);
    if (status == EXIT_USAGE) fputs(usage, stderr);
    json_decref(arguments.overrides);
    return status;
}
