#include "source/module_path.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define VARIABLE "FEEDERD_PARQUET_MODULE"
#define FROM_PREFIX "/lib/feederd/parquet.so"

const char *module_path_find(void) {
    const char *given = getenv(VARIABLE);
    if (given && *given) return given;
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program)) return NULL;
    char path[sizeof program + sizeof FROM_PREFIX];
    snprintf(path, sizeof path, "%s" FROM_PREFIX, dirname(dirname(program)));
    return setenv(VARIABLE, path, 1) == 0 ? getenv(VARIABLE) : NULL;
}
