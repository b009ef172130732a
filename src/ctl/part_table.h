/* part_table: prints the parts of a mixture, a line each. */
#pragma once
#include <jansson.h>
#include <stdio.h>

/* From an info: how often each part comes in an epoch. */
void part_table_print_passes(FILE *out, const json_t *parts);

/* From the status: the rows that each part has given. */
void part_table_print_rows(FILE *out, const json_t *parts);
