/* load_log: tells the operator how loading goes: progress, warnings, failures and what was read. */
#pragma once
#include "catalog/dataset.h"

/* For a serving daemon: everything goes to the log. */
void load_log_write(const struct dataset *dataset);

/* For --index: the guesses and the counts go to standard output. */
void load_log_print(const struct dataset *dataset);
