/* module_path: where the loadable Parquet module is. That is $FEEDERD_PARQUET_MODULE, or else in
 * the lib folder beside the program's bin. */
#pragma once
#include "base/error.h"

/* Returns the path, or NULL with errno set. It also puts the path in that variable, so that child
 * processes find the module even after an upgrade has replaced the program's file. So call it only
 * while no other thread reads the environment. */
const char *module_path_find(void);

/* Loads the module, which is never unloaded, and returns one of its symbols. Returns NULL with an
 * error that says that the purpose, such as "object storage", needs the module. */
const void *module_load(const char *symbol, const char *purpose, struct error *err);
