/* cut: works out from the config keys how valid and test are held out, and checks those keys. */
#include <inttypes.h>

#include "base/fraction.h"
#include "kinds/interactions/interactions.h"

/* The config key that gives a split files of its own, or NULL. */
static const char *key_with_files(const struct interactions_settings *settings,
                                  const struct source_settings *source, enum split split) {
    if (source->paths[split]) return split == SPLIT_VALID ? "valid_path" : "test_path";
    return split == SPLIT_TEST && settings->test_negatives_path ? "test_negatives_path" : NULL;
}

static int read_time_cut(const struct interactions_settings *settings,
                         const struct source_settings *source, struct interactions_cut *cut,
                         const char **culprit, struct error *err) {
    TRY(time_cut_read(&cut->times, settings->from, settings->time_format, source, culprit, err));
    memcpy(cut->cuts, cut->times.cuts, sizeof cut->cuts);
    if (settings->time && strcmp(settings->time, "file_order") == 0)
        return error_set(err, -EINVAL, "holdout: time needs a time column, not time: file_order");
    *culprit = "test_from";
    if (!cut->cuts[SPLIT_TEST] || !settings->test_negatives_path) return 0;
    return error_set(err, -EINVAL,
                     "test_from and test_negatives_path both define the split; keep one");
}

/* The first of the keys that only holdout: random takes, or NULL if none is given. */
static const char *random_key_in(const struct interactions_settings *settings) {
    if (settings->fractions[SPLIT_VALID] != OPTION_UNSET) return "valid_fraction";
    if (settings->fractions[SPLIT_TEST] != OPTION_UNSET) return "test_fraction";
    if (settings->folds != OPTION_UNSET) return "folds";
    if (settings->fold != OPTION_UNSET) return "fold";
    return settings->split_seed != OPTION_UNSET ? "split_seed" : NULL;
}

static int read_random_cut(const struct interactions_settings *settings,
                           const struct source_settings *source, struct interactions_cut *cut,
                           struct error *err) {
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++) {
        const char *key = key_with_files(settings, source, split);
        if (key)
            return error_set(err, -EINVAL, "holdout: random and %s both define splits; keep one",
                             key);
        cut->cuts[split] = settings->fractions[split] != OPTION_UNSET;
    }
    bool has_folds = settings->folds != OPTION_UNSET;
    if (has_folds != (settings->fold != OPTION_UNSET))
        return error_set(err, -EINVAL, "folds and fold go together, as in folds: 5 and fold: 0");
    if (has_folds && settings->fold >= settings->folds)
        return error_set(err, -EINVAL, "fold counts from 0, so it must be below %" PRId64,
                         settings->folds);
    if (has_folds && cut->cuts[SPLIT_TEST])
        return error_set(err, -EINVAL, "folds and test_fraction both define the split; keep one");
    cut->cuts[SPLIT_TEST] |= has_folds;
    if (!cut->cuts[SPLIT_VALID] && !cut->cuts[SPLIT_TEST])
        return error_set(err, -EINVAL,
                         "holdout: random needs test_fraction, valid_fraction or folds");

    int64_t test_share =
        has_folds ? FRACTION_ONE / settings->folds : settings->fractions[SPLIT_TEST];
    if (MAX(test_share, 0) + MAX(settings->fractions[SPLIT_VALID], 0) < FRACTION_ONE) return 0;
    return error_set(err, -EINVAL, "valid and test would take every event; lower their fractions");
}

int interactions_cut(const struct interactions_settings *settings,
                     const struct source_settings *source, struct interactions_cut *cut,
                     const char **culprit, struct error *err) {
    bool valid_files = key_with_files(settings, source, SPLIT_VALID);
    bool test_files = key_with_files(settings, source, SPLIT_TEST);
    int64_t holdout = settings->holdout;
    if (holdout == OPTION_UNSET) holdout = valid_files || test_files ? HOLDOUT_NONE : HOLDOUT_LAST;
    *cut = (struct interactions_cut){.rule = CUT_LATEST};
    if (holdout == HOLDOUT_TIME) cut->rule = CUT_BY_TIME;
    if (holdout == HOLDOUT_RANDOM) cut->rule = CUT_AT_RANDOM;
    cut->cuts[SPLIT_VALID] = holdout == HOLDOUT_LAST2 && !valid_files;
    cut->cuts[SPLIT_TEST] = (holdout == HOLDOUT_LAST || holdout == HOLDOUT_LAST2) && !test_files;
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++) {
        *culprit = split == SPLIT_VALID ? "valid_from" : "test_from";
        if (settings->from[split] && cut->rule != CUT_BY_TIME)
            return error_set(err, -EINVAL, "%s needs holdout: time", *culprit);
    }
    *culprit = random_key_in(settings);
    if (*culprit && cut->rule != CUT_AT_RANDOM)
        return error_set(err, -EINVAL, "%s needs holdout: random", *culprit);

    *culprit = "holdout";
    if (cut->rule == CUT_AT_RANDOM) return read_random_cut(settings, source, cut, err);
    return cut->rule == CUT_BY_TIME ? read_time_cut(settings, source, cut, culprit, err) : 0;
}
