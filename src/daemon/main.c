/* feederd: the daemon's entry point. The same program also runs as its own indexer process. */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "catalog/indexer.h"
#include "daemon/arguments.h"
#include "daemon/check.h"
#include "daemon/server.h"
#include "sample/kernels.h"
#include "source/module_path.h"

/* jemalloc reads this. Without its background thread, an idle daemon would keep the memory of
 * closed streams. */
__attribute__((visibility("default"))) const char *malloc_conf =
    "background_thread:true,max_background_threads:1,dirty_decay_ms:1000";

enum { EXIT_USAGE = 2 };

static int run_with_config(const struct arguments *arguments, const struct config *config,
                           struct error *err) {
    log_set_level((enum log_level)config->server.log_level);
    if (arguments->mode == MODE_CHECK) return check_config(config, err);
    if (arguments->mode == MODE_INDEX)
        return server_index(config, arguments->index_flags, arguments->parent, err);
    return server_run(config, arguments->parent, err);
}

static int run(const struct arguments *arguments, struct error *err) {
    if (arguments->mode == MODE_HELP) {
        arguments_print_help();
        return 0;
    }
    if (arguments->mode == MODE_VERSION) {
        puts("feederd " FEEDERD_VERSION);
        return 0;
    }
    struct config config;
    int rc = config_load(&config, arguments->config_path, arguments->overrides, err);
    if (!rc) rc = run_with_config(arguments, &config, err);
    config_free(&config);
    return rc;
}

int main(int argc, char **argv) {
    kernels_choose();
    module_path_find(); /* now, while the program's file is where it was installed */
    if (argc == 4 && strcmp(argv[1], INDEXER_FLAG) == 0) return indexer_main(argv[2], argv[3]);

    struct arguments arguments;
    struct error err;
    int status = EXIT_SUCCESS;
    if (arguments_parse(&arguments, argc, argv, &err) < 0) {
        log_write(LOG_ERROR, "%s", err.message);
        arguments_print_usage();
        status = EXIT_USAGE;
    } else if (run(&arguments, &err) < 0) {
        log_write(LOG_ERROR, "%s", err.message);
        status = EXIT_FAILURE;
    }
    arguments_free(&arguments);
    return status;
}
