#include "daemon/arguments.h"

#include <getopt.h>
#include <unistd.h>

#include "base/number.h"
#include "batch/plan.h"
#include "catalog/indexer/published.h"
#include "config/config.h"
#include "source/io/file_names.h"
#include "source/io/location.h"
#include "source/io/objects/url.h"

#define DEFAULT_CONFIG "/etc/feederd/feederd.yaml"

/* What getopt_long returns for each flag. Those with a short form are that letter. */
enum {
    FLAG_CONFIG = 'c',
    FLAG_HELP = 'h',
    FLAG_LISTEN = 256,
    FLAG_THREADS,
    FLAG_SET,
    FLAG_PARENT,
    FLAG_CHECK,
    FLAG_INDEX,
    FLAG_PUBLISH,
    FLAG_PARTS,
    FLAG_SHARD,
    FLAG_VERSION,
};

static const struct option flags[] = {
    {"config", required_argument, NULL, FLAG_CONFIG},
    {"listen", required_argument, NULL, FLAG_LISTEN},
    {"threads", required_argument, NULL, FLAG_THREADS},
    {"set", required_argument, NULL, FLAG_SET},
    {"parent", required_argument, NULL, FLAG_PARENT},
    {"check", no_argument, NULL, FLAG_CHECK},
    {"index", no_argument, NULL, FLAG_INDEX},
    {"publish", required_argument, NULL, FLAG_PUBLISH},
    {"parts", required_argument, NULL, FLAG_PARTS},
    {"shard", required_argument, NULL, FLAG_SHARD},
    {"help", no_argument, NULL, FLAG_HELP},
    {"version", no_argument, NULL, FLAG_VERSION},
    {0},
};

static const char usage[] =
    "usage: feederd [-c FILE] [--listen ENDPOINT] [--threads N]   serve, in the foreground\n"
    "       feederd -c FILE --check    check the config and the paths, and exit\n"
    "       feederd -c FILE --index    build the caches, print what was read, and exit\n";

void arguments_print_usage(void) {
    fputs(usage, stderr);
}

/* Consecutive splits that share a table of options are listed under one heading. */
static void print_kind(const struct kind *kind) {
    printf("\nKeys of kind %s:\n", kind->name);
    options_print(stdout, kind->settings);
    if (!kind->options[SPLIT_INFER]) puts("It has no infer split, and takes no infer_path.");

    size_t split = 0;
    while (split < SPLIT_COUNT) {
        const struct option_spec *table = kind->options[split];
        size_t first = split;
        while (split < SPLIT_COUNT && kind->options[split] == table) split++;
        if (!table) continue;
        printf("Its options for %s", split_names[first]);
        for (size_t i = first + 1; i < split; i++) printf(", %s", split_names[i]);
        puts(":");
        options_print(stdout, table);
    }
}

void arguments_print_help(void) {
    printf("%s\n"
           "  -c, --config FILE   the YAML config; - is standard input [" DEFAULT_CONFIG "]\n"
           "  --listen ENDPOINT   in place of the config's; may be repeated\n"
           "  --threads N         in place of the config's\n"
           "  --set KEY=VALUE     any other key of 'server', in place of the config's\n"
           "  --parent PID        stop when that process has ended\n"
           "  --help, --version\n"
           "With --index, where PLACE is a folder or a URL such as s3://bucket/prefix:\n"
           "  --publish PLACE     copy each dataset's index there, as NAME.feed\n"
           "  --parts PLACE       keep the encoded source files there, in place of the cache\n"
           "  --shard I/N         build only share I, from 0, of N shares of those parts\n\n"
           "SIGHUP reloads it, SIGTERM stops it. Exit status: 0, 1 for a failure, 2 for wrong "
           "usage.\n",
           usage);
    puts("\nKeys of 'server':");
    options_print(stdout, server_setting_table);
    puts("\nKeys of every dataset, beside 'kind':");
    options_print(stdout, source_setting_table);
    options_print(stdout, access_setting_table);
    puts("In place of 'kind' and all of those but 'readers':");
    options_print(stdout, published_setting_table);
    puts("\nA trainer gives options when it opens a stream. They go in no config, and are no "
         "flags.");
    puts("Options of every stream:");
    options_print(stdout, stream_option_table);
    for (size_t i = 0; kind_table[i]; i++) print_kind(kind_table[i]);
}

static int set_threads(json_t *overrides, const char *value, struct error *err) {
    if (json_object_set_new(overrides, "threads", json_string(value)) < 0)
        return error_set(err, -EINVAL, "--threads takes a number");
    return 0;
}

static int add_endpoint(json_t *overrides, const char *value, struct error *err) {
    if (!json_is_array(json_object_get(overrides, "listen")))
        json_object_set_new(overrides, "listen", json_array());
    if (json_array_append_new(json_object_get(overrides, "listen"), json_string(value)) < 0)
        return error_set(err, -EINVAL, "--listen takes UTF-8 text");
    return 0;
}

static int set_parent(struct arguments *arguments, const char *value, struct error *err) {
    int64_t pid;
    if (!number_parse_int(span_of(value), &pid) || pid <= 0 || pid > INT_MAX)
        return error_set(err, -EINVAL, "--parent takes a process id");
    arguments->parent = (pid_t)pid;
    return 0;
}

/* A relative path starts at the current folder, whereas the indexer runs in the config's. */
static int set_place(struct arguments *arguments, const char *flag, const char *value,
                     struct error *err) {
    char folder[PATH_MAX], path[PATH_MAX];
    if (!*value) return error_set(err, -EINVAL, "--%s takes a folder or a URL", flag);
    if (!getcwd(folder, sizeof folder)) return error_system(err, "cannot find the current folder");
    TRY(url_check_spelling(value, err));
    if (url_has_scheme(value)) TRY(url_check_root(value, err));
    struct span name = span_of(value);
    if (file_name_drop_suffix(&name, FEED_SUFFIX))
        return error_set(err, -EINVAL, "--%s takes a folder, and not the name of a file in it",
                         flag);
    TRY(location_join(path, folder, value, err));
    if (json_object_set_new(arguments->index_flags, flag, json_string(path)) < 0)
        return error_set(err, -EINVAL, "--%s takes UTF-8 text", flag);
    return 0;
}

static int set_shard(struct arguments *arguments, const char *value, struct error *err) {
    const char *slash = strchr(value, '/');
    int64_t shard, shards;
    bool is_pair = slash &&
                   number_parse_int((struct span){value, (size_t)(slash - value)}, &shard) &&
                   number_parse_int(span_of(slash + 1), &shards);
    if (!is_pair || shard < 0 || shard >= shards || shards > INT_MAX)
        return error_set(err, -EINVAL, "--shard takes I/N, where I goes from 0 to N - 1");
    json_t *fields = json_pack("{sisi}", "shard", (int)shard, "shards", (int)shards);
    return json_object_update_new(arguments->index_flags, fields) < 0 ? error_memory(err) : 0;
}

static int check_index_flags(const struct arguments *arguments, struct error *err) {
    const json_t *given = arguments->index_flags;
    if (json_object_size(given) && arguments->mode != MODE_INDEX)
        return error_set(err, -EINVAL, "--publish, --parts and --shard go with --index");
    if (!json_object_get(given, "shard")) return 0;
    if (!json_object_get(given, "parts"))
        return error_set(err, -EINVAL, "--shard needs --parts, a place that all shards share");
    if (json_object_get(given, "publish"))
        return error_set(err, -EINVAL,
                         "a shard builds no index; give --publish to the run without --shard");
    return 0;
}

static int set_mode(struct arguments *arguments, enum mode mode, struct error *err) {
    if (arguments->mode != MODE_SERVE)
        return error_set(err, -EINVAL, "give only one of --check, --index, --help and --version");
    arguments->mode = mode;
    return 0;
}

static int apply_flag(struct arguments *arguments, int flag, const char *value, struct error *err) {
    switch (flag) {
    case FLAG_CONFIG: arguments->config_path = value; return 0;
    case FLAG_LISTEN: return add_endpoint(arguments->overrides, value, err);
    case FLAG_THREADS: return set_threads(arguments->overrides, value, err);
    case FLAG_SET: return options_assign(arguments->overrides, value, err);
    case FLAG_PARENT: return set_parent(arguments, value, err);
    case FLAG_CHECK: return set_mode(arguments, MODE_CHECK, err);
    case FLAG_INDEX: return set_mode(arguments, MODE_INDEX, err);
    case FLAG_PUBLISH: return set_place(arguments, "publish", value, err);
    case FLAG_PARTS: return set_place(arguments, "parts", value, err);
    case FLAG_SHARD: return set_shard(arguments, value, err);
    case FLAG_HELP: return set_mode(arguments, MODE_HELP, err);
    case FLAG_VERSION: return set_mode(arguments, MODE_VERSION, err);
    default: return error_set(err, -EINVAL, "wrong usage; see feederd --help");
    }
}

/* Done before the config is read, so that a bad value counts as wrong usage. */
static int check_overrides(const json_t *overrides, struct error *err) {
    struct option_reading reading = {.noun = "key", .given = overrides};
    struct option_group group = {.table = server_setting_table};
    int rc = options_read(&reading, &group, 1, err);
    json_decref(reading.resolved);
    return rc;
}

int arguments_parse(struct arguments *arguments, int argc, char **argv, struct error *err) {
    *arguments = (struct arguments){.mode = MODE_SERVE,
                                    .config_path = DEFAULT_CONFIG,
                                    .overrides = json_object(),
                                    .index_flags = json_object()};
    while (true) {
        int flag = getopt_long(argc, argv, "c:h", flags, NULL);
        if (flag == -1) break;
        TRY(apply_flag(arguments, flag, optarg, err));
    }
    if (optind < argc)
        return error_set(err, -EINVAL, "unexpected argument '%s'; a config goes after -c",
                         argv[optind]);
    TRY(check_index_flags(arguments, err));
    return check_overrides(arguments->overrides, err);
}

void arguments_free(struct arguments *arguments) {
    json_decref(arguments->overrides);
    json_decref(arguments->index_flags);
    *arguments = (struct arguments){0};
}
