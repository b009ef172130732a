#include "config/dataset_config.h"

#include <assert.h>
#include <stdlib.h>

#include "batch/plan.h"

static const struct option_spec kind_key[] = {
    {"kind", 0, OPTION_TEXT, .help = "what the rows are, such as interactions", .required = true},
    {0},
};

static int find_kind(struct recipe *recipe, struct error *err) {
    const char *name = NULL;
    struct option_reading reading = {"key", recipe->given, .partial = true};
    int rc = options_read(&reading, &(struct option_group){kind_key, &name}, 1, err);
    if (!rc) rc = kind_find(name, &recipe->kind, err);
    json_decref(reading.resolved);
    return rc;
}

static int refuse_stream_options(const struct recipe *recipe, const char **culprit,
                                 struct error *err) {
    const struct option_spec *tables[] = {stream_option_table, recipe->kind->options[SPLIT_TRAIN]};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct option_spec *spec = tables[i]; spec->name; spec++)
            if (json_object_get(recipe->given, *culprit = spec->name))
                return error_set(err, -EINVAL,
                                 "'%s' is an option of a stream, not a key of a dataset; give it "
                                 "when opening the stream",
                                 spec->name);
    return 0;
}

static void list_further_paths(struct recipe *recipe) {
    size_t list = SPLIT_COUNT;
    for (const struct option_spec *spec = recipe->kind->keys; spec->name; spec++) {
        if (!spec->paths) continue;
        assert(list < FILE_LISTS);
        recipe->source.paths[list++] = json_object_get(recipe->resolved, spec->name);
    }
}

int recipe_read(struct recipe *recipe, json_t *given, const char **culprit, struct error *err) {
    *recipe = (struct recipe){.given = json_incref(given)};
    *culprit = "kind";
    if (!json_is_object(given))
        return error_set(
            err, -EINVAL,
            "a dataset is a map of keys, such as 'kind' and 'path', indented under its name");
    TRY(find_kind(recipe, err));
    TRY(refuse_stream_options(recipe, culprit, err));
    if (!(recipe->keys = calloc(1, recipe->kind->keys_size))) return error_memory(err);
    struct option_group groups[] = {
        {kind_key, NULL}, {source_key_table, &recipe->source}, {recipe->kind->keys, recipe->keys}};
    struct option_reading reading = {.noun = "key", .given = given};
    int rc = options_read(&reading, groups, COUNT_OF(groups), err);
    recipe->resolved = reading.resolved;
    *culprit = reading.culprit;
    TRY(rc);
    list_further_paths(recipe);
    *culprit = "infer_path";
    if (recipe->source.paths[SPLIT_INFER] && !recipe->kind->options[SPLIT_INFER])
        return error_set(err, -EINVAL, "kind %s has no infer split; remove infer_path",
                         recipe->kind->name);
    TRY(source_keys_check(&recipe->source, culprit, err));
    return recipe->kind->check(recipe->keys, &recipe->source, culprit, err);
}

void recipe_free(struct recipe *recipe) {
    free(recipe->keys);
    json_decref(recipe->given);
    json_decref(recipe->resolved);
    *recipe = (struct recipe){0};
}
