/* verify_info: checks the JSON values in an index from outside. Each check fails with -EBADMSG, and
 * a message such as "its info.fields[3].size is 5, and should be 9". */
#pragma once
#include "kinds/kind.h"

#define ANY_COUNT                                                                                  \
    UINT64_MAX /* in place of the number of items that a list or an array must have                \
                */

/* A value, and the way to it for messages. */
struct info_value {
    const json_t *json; /* NULL if there is no such value */
    char path[96];
};

struct info_value info_root(const json_t *json, const char *name);
struct info_value info_member(struct info_value object, const char *name);
struct info_value info_item(struct info_value list, size_t index);

/* A split's value in a field of the info that has one for each split. */
struct info_value info_of_split(struct info_value info, const char *field, enum split split);

/* The number of rows in a split, or 0 if there is no such split. */
uint64_t info_rows(struct info_value info, enum split split);

/* Fills err, and evaluates to -EBADMSG. The format says what the value should be. */
#define info_fault(value, err, ...)                                                                \
    (info_format_fault(value, err, __VA_ARGS__), error_code(-EBADMSG))
PRINTF(3, 4)
void info_format_fault(struct info_value value, struct error *err, const char *format, ...);

/* Reads a whole number from least to most. */
int verify_number(struct info_value value, uint64_t least, uint64_t most, uint64_t *number,
                  struct error *err);
int verify_equal(struct info_value value, uint64_t expected, struct error *err);

/* expected is NULL for any text. */
int verify_text(struct info_value value, const char *expected, struct error *err);

/* count may be ANY_COUNT. */
int verify_list(struct info_value value, uint64_t count, struct error *err);
int verify_texts(struct info_value value, uint64_t count, struct error *err);

int verify_absent(struct info_value value, struct error *err);

/* Whether a list has a text. */
bool info_lists(struct info_value list, const char *text);
