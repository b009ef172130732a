/* describe: writes what a click log's index has beside its rows: the sizes and bounds of the
 * fields, their dictionaries and the info. */
#pragma once
#include "kinds/clicks/splits.h"

/* Call it once every split has ended. bad_rows is the number that were skipped. */
int clicks_describe(struct splits *splits, uint64_t bad_rows, struct error *err);
