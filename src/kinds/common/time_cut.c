#include "kinds/common/time_cut.h"

int time_cut_read(struct time_cut *cut, const char *const from[SPLIT_COUNT],
                  const char *time_format, const struct source_settings *source,
                  const char **culprit, struct error *err) {
    *cut = (struct time_cut){0};
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++) {
        if (!from[split]) continue;
        const char *name = split_names[split];
        *culprit = split == SPLIT_VALID ? "valid_from" : "test_from";
        if (source->paths[split])
            return error_set(err, -EINVAL, "%s_from and %s_path both define the split; keep one",
                             name, name);
        struct span text = span_of(from[split]);
        if (!timestamp_parse(text, time_format, false, &cut->from[split]) &&
            !timestamp_parse(text, NULL, false, &cut->from[split]))
            return error_set(
                err, -EINVAL,
                "%s_from must be a number, an ISO 8601 date or in the time_format, not '%s'", name,
                excerpt(text).text);
        cut->cuts[split] = true;
    }

    *culprit = "holdout";
    if (!cut->cuts[SPLIT_VALID] && !cut->cuts[SPLIT_TEST])
        return error_set(err, -EINVAL, "holdout: time needs test_from, valid_from or both");
    if (cut->cuts[SPLIT_VALID] && cut->cuts[SPLIT_TEST] &&
        !timestamp_before(cut->from[SPLIT_VALID], cut->from[SPLIT_TEST]))
        return error_set(err, -EINVAL, "valid_from must be earlier than test_from");
    return 0;
}
