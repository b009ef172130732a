#include "source/module_path.h"

#include <dlfcn.h>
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

const void *module_load(const char *symbol, const char *purpose, struct error *err) {
    const char *path = module_path_find();
    if (!path) {
        error_system(err, "cannot find the Parquet module");
        return NULL;
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *found = library ? dlsym(library, symbol) : NULL;
    if (!found)
        error_set(err, -ENOTSUP,
                  "%s needs feederd's Parquet module (%s); to build it, run `pip install pyarrow` "
                  "or install Arrow's development package, then run `make` again",
                  purpose, dlerror());
    return found;
}
