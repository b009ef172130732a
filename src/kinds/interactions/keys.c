/* keys: the config keys and stream options of interactions. */
#include <string.h>

#include "kinds/interactions/interactions.h"

#define KEY(field) OPTION(struct interactions_keys, field)

static const struct option_spec key_table[] = {
    {KEY(user), OPTION_TEXT, .help = "the user column, if not user, userId or user_id"},
    {KEY(item), OPTION_TEXT, .help = "the item column, if not item, itemId, item_id or movieId"},
    {KEY(time), OPTION_TEXT, .help = "the time column, if not timestamp or time; or file_order"},
    {KEY(time_format), OPTION_TEXT,
     .help = "a strptime format, for other than numbers and ISO 8601"},
    {KEY(rating), OPTION_TEXT, "rating", .help = "the column that min_rating tests"},
    {KEY(min_rating), OPTION_NUMBER, .help = "keep the rows rated at least this"},
    {KEY(min_user_items), OPTION_INT, "1", .help = "drop users with fewer distinct items",
     .max = INT32_MAX},
    {KEY(holdout), OPTION_CHOICE,
     .help = "last (the default without split files), last2, time or none",
     OPTION_WORDS("last", "last2", "time", "none")},
    {"valid_from", offsetof(struct interactions_keys, from[SPLIT_VALID]), OPTION_TEXT,
     .help = "with holdout: time, when valid starts"},
    {"test_from", offsetof(struct interactions_keys, from[SPLIT_TEST]), OPTION_TEXT,
     .help = "with holdout: time, when test starts"},
    {KEY(expect_users), OPTION_INT, .help = "fail unless there are this many users",
     .max = INT32_MAX},
    {KEY(expect_items), OPTION_INT, .help = "fail unless there are this many items",
     .max = INT32_MAX},
    {0},
};

static const struct option_spec train_options[] = {
    {OPTION(struct interactions_plan, negatives), OPTION_INT, "4",
     .help = "fresh negatives for each training pair", .max = 10000},
    {0},
};

static const struct option_spec evaluation_options[] = {
    {OPTION(struct interactions_plan, negatives), OPTION_INT, "99",
     .help = "negatives beside each held-out pair, or all", .max = INT32_MAX, OPTION_WORDS("all")},
    {0},
};

static int read_cut_time(const struct interactions_keys *keys, const struct source_keys *source,
                         enum split split, struct interactions_cut *cut, struct error *err) {
    const char *name = split_names[split];
    struct span text = span_of(keys->from[split]);
    if (!cut->by_time) return error_set(err, -EINVAL, "%s_from needs holdout: time", name);
    if (source->paths[split])
        return error_set(err, -EINVAL, "%s_from and %s_path both define the split; keep one", name,
                         name);
    if (!instant_parse(text, keys->time_format, false, &cut->from[split]) &&
        !instant_parse(text, NULL, false, &cut->from[split]))
        return error_set(
            err, -EINVAL,
            "%s_from must be a number, an ISO 8601 date or in the time_format, not '%s'", name,
            excerpt(text).text);
    cut->cuts[split] = true;
    return 0;
}

int interactions_cut(const struct interactions_keys *keys, const struct source_keys *source,
                     struct interactions_cut *cut, const char **culprit, struct error *err) {
    const json_t *const *paths = source->paths;
    int64_t holdout = keys->holdout;
    if (holdout == OPTION_UNSET)
        holdout = paths[SPLIT_VALID] || paths[SPLIT_TEST] ? HOLDOUT_NONE : HOLDOUT_LAST;
    *cut = (struct interactions_cut){.by_time = holdout == HOLDOUT_TIME};
    cut->cuts[SPLIT_VALID] = holdout == HOLDOUT_LAST2 && !paths[SPLIT_VALID];
    cut->cuts[SPLIT_TEST] =
        (holdout == HOLDOUT_LAST || holdout == HOLDOUT_LAST2) && !paths[SPLIT_TEST];
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++) {
        *culprit = split == SPLIT_VALID ? "valid_from" : "test_from";
        if (keys->from[split]) TRY(read_cut_time(keys, source, split, cut, err));
    }
    if (!cut->by_time) return 0;
    *culprit = "holdout";
    if (keys->time && strcmp(keys->time, "file_order") == 0)
        return error_set(err, -EINVAL, "holdout: time needs a time column, not time: file_order");
    if (!cut->cuts[SPLIT_VALID] && !cut->cuts[SPLIT_TEST])
        return error_set(err, -EINVAL, "holdout: time needs test_from, valid_from or both");
    if (cut->cuts[SPLIT_VALID] && cut->cuts[SPLIT_TEST] &&
        !instant_before(cut->from[SPLIT_VALID], cut->from[SPLIT_TEST]))
        return error_set(err, -EINVAL, "valid_from must be earlier than test_from");
    return 0;
}

static int check(const void *keys, const struct source_keys *source, const char **culprit,
                 struct error *err) {
    struct interactions_cut cut;
    const char *time_format = ((const struct interactions_keys *)keys)->time_format;
    *culprit = "header";
    TRY(source_keys_check_named(source, err));
    *culprit = "time_format";
    if (time_format) TRY(instant_check_format(time_format, err));
    return interactions_cut(keys, source, &cut, culprit, err);
}

const struct kind interactions_kind = {
    .name = "interactions",
    .keys = key_table,
    .keys_size = sizeof(struct interactions_keys),
    .check = check,
    .index = interactions_index,
    .options = {train_options, evaluation_options, evaluation_options},
    .plan_size = sizeof(struct interactions_plan),
    .plan = interactions_plan,
    .size = interactions_size,
    .fill = interactions_fill,
};
