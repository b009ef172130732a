#include "client/ranks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/number.h"
#include "base/options.h"
#include "wire/message.h"

struct shard_option {
    bool shard;
};

static const struct option_spec shard_option_table[] = {
    {OPTION(struct shard_option, shard), .type = OPTION_BOOL},
    {0},
};

/* Reads and removes the option "shard". By default, a stream is sharded if it is for training, or
 * if the user has given a rank or a world size. */
static int take_shard_option(json_t *options, bool *shard, struct error *err) {
    if (!json_object_get(options, "shard")) {
        const char *split = wire_text(options, "split");
        bool trains = !*split || strcmp(split, "train") == 0;
        *shard =
            trains || json_object_get(options, "rank") || json_object_get(options, "world_size");
        return 0;
    }
    struct shard_option given = {0};
    struct option_group group = {.table = shard_option_table, .target = &given};
    struct option_reading reading = {.noun = "option", .given = options, .partial = true};
    int rc = options_read(&reading, &group, 1, err);
    json_decref(reading.resolved);
    json_object_del(options, "shard");
    *shard = given.shard;
    return rc;
}

/* Returns the fallback if the option is missing, or is not a number. The daemon refuses the latter
 * by name. */
static int64_t number_option(const json_t *options, const char *name, int64_t fallback) {
    int64_t number;
    return number_parse_int(span_of(wire_text(options, name)), &number) ? number : fallback;
}

static int default_from_environment(json_t *options, const char *name, const char *variable,
                                    struct error *err) {
    const char *text = getenv(variable);
    if (json_object_get(options, name) || !text || !*text) return 0;
    int64_t number;
    if (!number_parse_int(span_trim(span_of(text)), &number))
        return error_set(err, -EINVAL, "the environment variable %s must be a number, not '%s'",
                         variable, excerpt(span_of(text)).text);
    if (json_object_set_new(options, name, json_sprintf("%" PRId64, number)) < 0)
        return error_memory(err);
    return 0;
}

/* Slurm comes last, as it may have started only MPI's own daemons. A batch script has SLURM_PROCID
 * and SLURM_NTASKS too, but it is one process, and no step. */
static int complete_from_launcher(json_t *options, struct error *err) {
    static const struct {
        const char *rank, *world_size;
    } launchers[] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                     {"PMI_RANK", "PMI_SIZE"},
                     {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (size_t i = 0; i < COUNT_OF(launchers) && !json_object_get(options, "rank"); i++) {
        const char *world_size = getenv(launchers[i].world_size);
        if (!world_size || !*world_size) continue;
        TRY(default_from_environment(options, "rank", launchers[i].rank, err));
        if (json_object_get(options, "rank"))
            TRY(default_from_environment(options, "world_size", launchers[i].world_size, err));
    }
    return 0;
}

static int complete_from_environment(json_t *options, bool is_auto, struct error *err) {
    /* A user who asks for a world of one means rank 0, whatever RANK says. */
    if (number_option(options, "world_size", 0) == 1) return 0;
    TRY(default_from_environment(options, "rank", "RANK", err));
    TRY(default_from_environment(options, "world_size", "WORLD_SIZE", err));
    if (is_auto) TRY(complete_from_launcher(options, err));
    int64_t world_size = number_option(options, "world_size", 1);
    if (world_size != 1 && !json_object_get(options, "rank"))
        return error_set(err, -EINVAL,
                         "world_size is %" PRId64
                         " but there is no rank; set the option rank or the variable RANK",
                         world_size);
    return 0;
}

int ranks_resolve(json_t *options, size_t *rank, struct error *err) {
    bool is_auto = strcmp(wire_text(options, "rank"), "auto") == 0;
    if (is_auto) json_object_del(options, "rank");
    bool shard;
    TRY(take_shard_option(options, &shard, err));
    if (shard) {
        TRY(complete_from_environment(options, is_auto, err));
    } else {
        json_object_del(options, "rank");
        json_object_del(options, "world_size");
    }
    int64_t given = number_option(options, "rank", 0);
    *rank = given > 0 ? (size_t)given : 0;
    return 0;
}
