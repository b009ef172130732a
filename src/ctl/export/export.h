/* export: the command that writes a dataset as files for another tool. It finds the format, pins
 * the dataset's version, and lets the format write its files, which appear only once all are whole.
 * command_export itself is declared with the other commands. */
#pragma once
#include "base/error.h"

/* Fails, naming the nearest format, unless name is a format that export can write. */
int export_check_format(const char *name, struct error *err);
