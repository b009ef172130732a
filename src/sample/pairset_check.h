/* pairset_check: tells whether the table of a pair set from outside is sound. */
#pragma once
#include "sample/pairset.h"

/* Whether a row's part of the table has the row's members and nothing else, so that every probe
 * ends and is right. The set's offsets, its members and its table's size must be sound. */
bool pairset_table_has_row(const struct pairset *set, uint32_t row);
