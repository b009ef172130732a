#include "config/dataset_config.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "batch/plan.h"
#include "config/variables.h"
#include "source/settings_check.h"

static const struct option_spec kind_setting[] = {
    {"kind", 0, OPTION_TEXT, .help = "what the rows are, such as interactions", .required = true},
    {0},
};

const struct option_spec access_setting_table[] = {
    {"readers", 0, OPTION_LIST,
     .help = "who may use it: key:NAME, user:NAME or group:NAME [anyone]", .may_be_empty = true},
    {0},
};

const struct option_spec published_setting_table[] = {
    {"index", 0, OPTION_TEXT, .help = "the path or URL of a published index, NAME.feed",
     .paths = true},
    {0},
};

static bool is_published(const json_t *given) {
    return json_object_get(given, "index") != NULL;
}

static int find_kind(const json_t *given, const struct kind **kind, const char **culprit,
                     struct error *err) {
    *culprit = "kind";
    if (!json_is_object(given))
        return error_set(
            err, -EINVAL,
            "a dataset is a map of keys, such as 'kind' and 'path', indented under its name");
    const char *name = NULL;
    struct option_reading reading = {.noun = "key", .given = given, .partial = true};
    int rc = options_read(&reading, &(struct option_group){kind_setting, &name}, 1, err);
    if (!rc) rc = kind_find(name, kind, err);
    json_decref(reading.resolved);
    return rc;
}

int dataset_config_expand(json_t *given, const char *folder, const char **culprit,
                          struct error *err) {
    /* Only this dataset fails then, for lack of its files, and the others are served. */
    struct variable_rules rules = {.folder = folder, .may_be_unset = true};
    if (is_published(given))
        return variables_expand(given, published_setting_table, rules, culprit, err);
    const struct kind *kind;
    TRY(find_kind(given, &kind, culprit, err));
    TRY(variables_expand(given, source_setting_table, rules, culprit, err));
    return variables_expand(given, kind->settings, rules, culprit, err);
}

static bool has_row(const struct option_spec *table, const char *name) {
    for (const struct option_spec *spec = table; spec->name; spec++)
        if (strcmp(spec->name, name) == 0) return true;
    return false;
}

static int refuse_stream_options(const struct dataset_config *dataset_config, const char **culprit,
                                 struct error *err) {
    const struct option_spec *tables[] = {stream_option_table,
                                          dataset_config->kind->options[SPLIT_TRAIN]};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct option_spec *spec = tables[i]; spec->name; spec++) {
            if (!json_object_get(dataset_config->given, spec->name)) continue;
            if (has_row(dataset_config->kind->settings, spec->name)) continue;
            *culprit = spec->name;
            return error_set(err, -EINVAL,
                             "'%s' is an option of a stream, not a key of a dataset; give it "
                             "when opening the stream",
                             spec->name);
        }
    return 0;
}

static int read_side_source(struct side_source *side, const json_t *given,
                            const struct source_settings *main, struct error *err) {
    struct option_reading reading = {.noun = "key", .given = given, .partial = true};
    struct option_group group = {source_setting_table, &side->settings};
    int rc = options_read(&reading, &group, 1, err);
    side->resolved = reading.resolved;
    TRY(rc);
    for (enum split split = SPLIT_VALID; split < SPLIT_COUNT; split++)
        if (side->settings.paths[split])
            return error_set(err, -EINVAL, "a side table has no splits; remove %s_path",
                             split_names[split]);
    if (side->settings.ids == OPTION_UNSET) side->settings.ids = main->ids; /* its ids must match */
    const char *culprit;
    return source_settings_check(&side->settings, &culprit, err);
}

/* After those of the splits, adds the paths that the kind's own settings name, such as a map's. */
static int list_further_paths(struct dataset_config *dataset_config, const char **culprit,
                              struct error *err) {
    struct source_settings *source = &dataset_config->source;
    size_t list = SPLIT_COUNT;
    for (const struct option_spec *spec = dataset_config->kind->settings; spec->name; spec++) {
        if (!spec->paths || spec->is_tokenizer) continue;
        assert(list < FILE_LISTS);
        const json_t *given = json_object_get(dataset_config->given, spec->name);
        if (spec->type != OPTION_MAP) {
            source->paths[list] = json_object_get(dataset_config->resolved, spec->name);
        } else if (json_is_object(given)) {
            struct side_source *side = &dataset_config->side_sources[list];
            *culprit = spec->name;
            int rc = read_side_source(side, given, source, err);
            if (rc < 0) error_prefix(err, "in %s, ", spec->name);
            TRY(rc);
            side->settings.given = given;
            source->side_tables[list] = &side->settings;
            source->paths[list] = side->settings.paths[SPLIT_TRAIN];
        }
        list++;
    }
    return 0;
}

static int check_reader(const char *name, struct error *err) {
    static const char *const prefixes[] = {"key:", "user:", "group:"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        size_t length = strlen(prefixes[i]);
        if (strncmp(name, prefixes[i], length) != 0) continue;
        if (name[length] && !is_blank(name[length]) && !strchr(name, ',')) return 0;
    }
    return error_set(err, -EINVAL,
                     "readers has '%s'; write key:NAME, user:NAME or group:NAME, and several as a "
                     "list, such as [user:alice, group:ml]",
                     excerpt(span_of(name)).text);
}

/* Moves readers out of the other keys, so that a change to it leads to no new index. */
static int take_readers(struct dataset_config *dataset_config, struct error *err) {
    json_t *readers = json_object_get(dataset_config->resolved, "readers");
    dataset_config->readers = json_incref(readers);
    /* That is what is left when the last name of a list is removed, and it must not let all in. */
    if (json_is_null(json_object_get(dataset_config->given, "readers")))
        return error_set(err, -EINVAL,
                         "readers has no value; write [] for nobody, or remove the key for anyone");
    for (size_t i = 0; i < json_array_size(readers); i++)
        TRY(check_reader(json_string_value(json_array_get(readers, i)), err));
    json_object_del(dataset_config->resolved, "readers");

    json_t *other_keys = json_copy(dataset_config->given);
    if (json_object_size(other_keys) != json_object_size(dataset_config->given)) {
        json_decref(other_keys);
        return error_memory(err);
    }
    json_object_del(other_keys, "readers");
    json_decref(dataset_config->given);
    dataset_config->given = other_keys;
    return 0;
}

static int read_published(struct dataset_config *dataset_config, const char **culprit,
                          struct error *err) {
    const char *key;
    json_t *value;
    json_object_foreach (dataset_config->given, key, value) {
        if (has_row(published_setting_table, key) || has_row(access_setting_table, key)) continue;
        *culprit = key;
        return error_set(err, -EINVAL,
                         "a published index is served as it was built; remove either '%s' or "
                         "'index'",
                         excerpt(span_of(key)).text);
    }
    struct option_group groups[] = {{published_setting_table, &dataset_config->published},
                                    {access_setting_table, NULL}};
    struct option_reading reading = {.noun = "key", .given = dataset_config->given};
    int rc = options_read(&reading, groups, COUNT_OF(groups), err);
    dataset_config->resolved = reading.resolved;
    *culprit = reading.culprit;
    TRY(rc);
    *culprit = "index";
    if (!dataset_config->published || !*dataset_config->published)
        return error_set(err, -EINVAL, "index has no value; give the path or URL of a .feed file");
    *culprit = "readers";
    return take_readers(dataset_config, err);
}

int dataset_config_read(struct dataset_config *dataset_config, json_t *given, const char **culprit,
                        struct error *err) {
    *dataset_config = (struct dataset_config){.given = json_incref(given)};
    if (is_published(given)) return read_published(dataset_config, culprit, err);
    TRY(find_kind(given, &dataset_config->kind, culprit, err));
    TRY(refuse_stream_options(dataset_config, culprit, err));
    dataset_config->settings = calloc(1, dataset_config->kind->settings_size);
    if (!dataset_config->settings) return error_memory(err);
    struct option_group groups[] = {{kind_setting, NULL},
                                    {access_setting_table, NULL},
                                    {source_setting_table, &dataset_config->source},
                                    {dataset_config->kind->settings, dataset_config->settings}};
    struct option_reading reading = {.noun = "key", .given = given};
    int rc = options_read(&reading, groups, COUNT_OF(groups), err);
    dataset_config->resolved = reading.resolved;
    *culprit = reading.culprit;
    TRY(rc);
    *culprit = "readers";
    TRY(take_readers(dataset_config, err));
    TRY(list_further_paths(dataset_config, culprit, err));
    *culprit = "infer_path";
    if (dataset_config->source.paths[SPLIT_INFER] && !dataset_config->kind->options[SPLIT_INFER])
        return error_set(err, -EINVAL, "kind %s has no infer split; remove infer_path",
                         dataset_config->kind->name);
    TRY(source_settings_check(&dataset_config->source, culprit, err));
    return dataset_config->kind->check(dataset_config->settings, &dataset_config->source, culprit,
                                       err);
}

void dataset_config_free(struct dataset_config *dataset_config) {
    free(dataset_config->settings);
    for (size_t list = 0; list < FILE_LISTS; list++)
        json_decref(dataset_config->side_sources[list].resolved);
    json_decref(dataset_config->readers);
    json_decref(dataset_config->given);
    json_decref(dataset_config->resolved);
    *dataset_config = (struct dataset_config){0};
}

struct subwords_keys dataset_config_subwords(const struct dataset_config *dataset_config) {
    const struct kind *kind = dataset_config->kind;
    if (!kind || !kind->subwords_keys) return (struct subwords_keys){0};
    return kind->subwords_keys(dataset_config->settings);
}
