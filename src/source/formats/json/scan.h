/* scan: finds where the records of a JSON file start and end, by their brackets and quotes alone.
 * The text must be terminated as line_scan.h describes. These functions keep no state. */
#pragma once
#include "base/error.h"

enum { MAX_JSON_DEPTH = 100 };

/* Steps over white space, and over the byte order marks of files that were joined with cat. */
char *json_skip_space(char *at, const char *end);

/* Sets *value_end to just past the object or array at start, or to NULL if that does not close
 * before end. Fails with -E2BIG if it is nested too deeply. */
int json_scan_value(char *start, const char *end, char **value_end, struct error *err);

/* Fails if a record is nested too deeply. For most records it only counts the brackets. */
int json_check_depth(char *record, size_t size, struct error *err);

/* Steps over what may stand between records, which is white space and the commas and brackets of an
 * array around them. *in_array is kept up to date. Returns the first byte that is none of these. */
char *json_skip_separators(char *at, const char *end, bool *in_array);
