/* describe: what a click log's index has beside its rows: sizes, bounds, lookups and the info. */
#pragma once
#include "kinds/clicks/splits.h"

/* Once every split has ended. */
int clicks_describe(struct splits *splits, uint64_t bad_rows, struct error *err);
