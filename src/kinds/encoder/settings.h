/* settings: the config keys that list a dataset's fields and say how to fit them.
 * A kind puts struct encoder_settings in its own settings, and ENCODER_SETTINGS in its table. */
#pragma once
#include <stddef.h>

#include "base/options.h"

enum dense_transform { TRANSFORM_NONE, TRANSFORM_LOG1P };
extern const char *const dense_transform_names[]; /* NULL-terminated */

enum fit_choice { FIT_FIRST, FIT_SAMPLE };

struct encoder_settings {
    const json_t *categorical;
    const char *hour;
    const json_t *bucketized;
    const json_t *hashed;
    const json_t *crossed;
    const json_t *dense;
    const json_t *lists;
    int64_t dense_transform; /* an enum dense_transform, or OPTION_UNSET */
    int64_t fit;             /* an enum fit_choice, or OPTION_UNSET for FIT_FIRST */
    int64_t fit_rows;
    int64_t min_count;
    const json_t *encoder_path;
    bool encoder_grow;
    const json_t *capacity;
};

#define ENCODER_KEY(base, key)                                                                     \
    .name = #key, .offset = (base) + offsetof(struct encoder_settings, key)

/* The rows of a table of settings. base is the offset of struct encoder_settings in the struct that
 * the table fills. */
/* clang-format off */
#define ENCODER_SETTINGS(base)                                                                     \
    {ENCODER_KEY(base, categorical), OPTION_LIST, .may_be_empty = true,                            \
     .help = "columns that each get a dictionary"},                                                \
    {ENCODER_KEY(base, hour), OPTION_TEXT,                                                         \
     .help = "a column of times, as YYMMDDHH or in ISO 8601"},                                     \
    {ENCODER_KEY(base, bucketized), OPTION_SIZES, .min = 1, .max = INT32_MAX - 1,                  \
     .help = "{column: number of equal-width buckets}"},                                           \
    {ENCODER_KEY(base, hashed), OPTION_SIZES, .min = 1, .max = INT32_MAX,                          \
     .help = "{column: number of ids}"},                                                           \
    {ENCODER_KEY(base, crossed), OPTION_SIZES, .min = 1, .max = INT32_MAX,                         \
     .help = "{column*column: number of ids}"},                                                    \
    {ENCODER_KEY(base, dense), OPTION_LIST, .may_be_empty = true,                                  \
     .help = "columns that stay numbers"},                                                         \
    {ENCODER_KEY(base, lists), OPTION_MAP,                                                         \
     .help = "{column: {max_length, separator, and size or share}}, for several values"},          \
    {ENCODER_KEY(base, dense_transform), OPTION_CHOICE, .words = dense_transform_names,            \
     .help = "none or log1p [none]"},                                                              \
    {ENCODER_KEY(base, fit), OPTION_CHOICE, OPTION_WORDS("first", "sample"),                       \
     .help = "fit on the first training rows, or on a sample of all [first]"},                     \
    {ENCODER_KEY(base, fit_rows), OPTION_INT, "500000", .max = INT64_MAX,                          \
     .help = "training rows that dictionaries and buckets are fitted on; 0 for all"},              \
    {ENCODER_KEY(base, min_count), OPTION_INT, "1", .max = INT64_MAX,                              \
     .help = "rarer values among those are unknown"},                                              \
    {ENCODER_KEY(base, encoder_path), OPTION_LIST, .paths = true,                                  \
     .help = "an exported encoder.json, in place of fitting"},                                     \
    {ENCODER_KEY(base, encoder_grow), OPTION_BOOL,                                                 \
     .help = "with encoder_path, give new values the free ids of a capacity"},                     \
    {ENCODER_KEY(base, capacity), OPTION_SIZES, .min = 2, .max = INT32_MAX,                        \
     .help = "{field: number of ids}, which fixes the size of a dictionary"}
/* clang-format on */
