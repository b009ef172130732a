/* config: the config keys and stream options of table. */
#include "kinds/table/categories.h"
#include "kinds/table/table.h"

#define KEY(field) OPTION(struct table_settings, field)

static const struct option_spec setting_table[] = {
    {KEY(label), OPTION_TEXT, .help = "the label column, if not the first; or none",
     .if_null = "none"},
    {KEY(labels), OPTION_LIST, .help = "the names of the classes, in the order of their numbers"},
    {KEY(weight), OPTION_TEXT, .help = "a column of weights"},
    {KEY(csv_weights), OPTION_BOOL, "false", .help = "the second column holds weights"},
    {KEY(qid), OPTION_TEXT, .help = "a column of query ids, for ranking"},
    {KEY(qid_type), OPTION_CHOICE, "integer", .help = "integer, or text to have them numbered",
     OPTION_WORDS("integer", "text")},
    {KEY(features), OPTION_LIST, .help = "the feature columns, if not all the rest"},
    {KEY(categorical), OPTION_LIST, .may_be_empty = true,
     .help = "the features that are names or ids, and get a dictionary"},
    {KEY(num_features), OPTION_INT, .help = "the width, if more than the data shows", .min = 1,
     .max = INT32_MAX},
    {0},
};

static const struct option_spec options[] = {
    {OPTION(struct table_plan, layout), OPTION_CHOICE, "dense", .help = "dense or sparse",
     OPTION_WORDS("dense", "sparse")},
    {"shape", offsetof(struct table_plan, sample_shape), OPTION_CHOICE, "rows",
     .help = "rows, or groups for a whole query in each sample", OPTION_WORDS("rows", "groups"),
     .omit_default = true},
    {OPTION(struct table_plan, max_length), OPTION_INT,
     .help = "with shape=groups: the places in a group [the longest query]", .min = 1,
     .max = BATCH_LIMIT, .omit_default = true},
    {0},
};

static int check_categorical(const struct table_settings *settings, struct error *err) {
    struct categories categories;
    int rc = categories_init(&categories, settings->categorical, err);
    for (size_t f = 0; !rc && settings->qid_type == QID_TEXT && f < categories.encoder.count; f++) {
        if (strcmp(field_name(&categories.encoder.fields[f]), QID_LOOKUP) == 0)
            rc = error_set(err, -EINVAL,
                           "the lookup '" QID_LOOKUP "' has the queries' names, so no categorical "
                           "column may be called that; spell it 'QID' here");
    }
    categories_free(&categories);
    return rc;
}

static int check(const void *given, const struct source_settings *source, const char **culprit,
                 struct error *err) {
    const struct table_settings *settings = given;
    (void)source;
    *culprit = "csv_weights";
    if (settings->weight && settings->csv_weights)
        return error_set(err, -EINVAL, "weight and csv_weights both name the weights; keep one");
    *culprit = "labels";
    if (settings->labels && !table_has_label(settings))
        return error_set(err, -EINVAL, "labels needs a label column, not label: none");
    TRY(value_list_check_labels(settings->labels, err));
    *culprit = "categorical";
    TRY(check_categorical(settings, err));
    *culprit = "features";
    json_t *features;
    TRY(source_expand_names(settings->features, &features, err));
    json_t *seen = json_object(), *name;
    size_t i;
    int rc = 0;
    json_array_foreach (features, i, name) {
        if (json_object_get(seen, json_string_value(name)))
            rc = error_set(err, -EINVAL, "the feature '%s' is listed twice; keep one",
                           json_string_value(name));
        json_object_set(seen, json_string_value(name), name);
    }
    json_decref(seen);
    json_decref(features);
    return rc;
}

const struct kind table_kind = {
    .name = "table",
    .settings = setting_table,
    .settings_size = sizeof(struct table_settings),
    .check = check,
    .index = table_index,
    .verify = table_verify,
    .has_parts = true,
    .dictionary_remedy = "add new rows only after the old ones",
    .meaning = {.own_lookups = KIND_NAMES(QID_LOOKUP),
                .fields = KIND_NAMES("feature_names", "feature_names_hash", "labels")},
    .layout = 1,
    .options = {options, options, options},
    .context_size = sizeof(struct table_plan),
    .plan = table_plan,
    .row_lengths = table_row_lengths,
    .fill = table_fill,
};
