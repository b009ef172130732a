/* time_cut: the settings valid_from and test_from, which divide rows into splits by their time. */
#pragma once
#include "kinds/kind.h"

/* All zeros leaves every row in train. */
struct time_cut {
    bool cuts[SPLIT_COUNT];             /* whether the split is cut out of the training files */
    struct timestamp from[SPLIT_COUNT]; /* when it starts, if so */
};

/* Reads the settings of a dataset with holdout: time. from has each split's setting, or NULL. On
 * failure *culprit is the config key at fault. */
int time_cut_read(struct time_cut *cut, const char *const from[SPLIT_COUNT],
                  const char *time_format, const struct source_settings *source,
                  const char **culprit, struct error *err);

static inline enum split time_cut_split(const struct time_cut *cut, struct timestamp time) {
    for (enum split split = SPLIT_TEST; split > SPLIT_TRAIN; split--)
        if (cut->cuts[split] && !timestamp_before(time, cut->from[split])) return split;
    return SPLIT_TRAIN;
}
