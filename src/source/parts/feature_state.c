#include "source/parts/feature_state.h"

#include "source/rows/packed.h"

static void chain_names(struct digest *digest, const json_t *names) {
    size_t count = names ? json_array_size(names) : SIZE_MAX;
    digest_chain(digest, &count, sizeof count);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        digest_chain(digest, json_string_value(name), json_string_length(name));
    }
}

struct feature_state feature_state_of(const struct source_features *features) {
    struct feature_state state = {0};
    if (!features) return state;
    chain_names(&state.digest, features->names);
    chain_names(&state.digest, features->first_names);
    if (features->list_lengths.size)
        digest_chain(&state.digest, features->list_lengths.data, features->list_lengths.size);
    state.named_files = features->named_files;
    return state;
}

static json_t *list_lengths_of(const struct source_features *features) {
    const size_t *lengths = features->list_lengths.data;
    json_t *list = json_array();
    for (size_t i = 0; i < features->list_lengths.size / sizeof *lengths; i++) {
        if (json_array_append_new(list, json_integer((json_int_t)lengths[i])) < 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

json_t *feature_state_changes(const struct source_features *features,
                              const struct feature_state *before) {
    struct feature_state now = feature_state_of(features);
    json_int_t named_files = (json_int_t)(now.named_files - before->named_files);
    if (!features || memcmp(&now.digest, &before->digest, sizeof now.digest) == 0)
        return json_pack("{sI}", "named_files", named_files);
    return json_pack("{sIsO*sO*so}", "named_files", named_files, "names", features->names,
                     "first_names", features->first_names, "list_lengths",
                     list_lengths_of(features));
}

/* Whether a value is absent or an array of texts. */
static bool may_be_names(const json_t *names) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        if (!json_is_string(name)) return false;
    }
    return !names || json_is_array(names);
}

static bool is_count(const json_t *value) {
    json_int_t number = json_integer_value(value);
    return json_is_integer(value) && number >= 0 && number <= INT32_MAX;
}

static bool makes_sense(const struct source_features *features, const json_t *changes) {
    const json_t *named_files = json_object_get(changes, "named_files");
    const json_t *first_names = json_object_get(changes, "first_names");
    const json_t *lengths = json_object_get(changes, "list_lengths");
    for (size_t i = 0; i < json_array_size(lengths); i++)
        if (!is_count(json_array_get(lengths, i))) return false;
    bool has_names = lengths ? first_names != NULL : features->first_names != NULL;
    bool should_have_names = features->named_files || json_integer_value(named_files);
    return is_count(named_files) && has_names == should_have_names && may_be_names(first_names) &&
           may_be_names(json_object_get(changes, "names"));
}

static void replace(json_t **kept, json_t *value) {
    json_decref(*kept);
    *kept = json_incref(value);
}

int feature_state_apply(struct source_features *features, const json_t *changes, const char *path,
                        struct error *err) {
    if (!features) return 0;
    if (!makes_sense(features, changes)) return packed_nonsense(err);
    const json_t *list = json_object_get(changes, "list_lengths");
    if (list) {
        TRY(array_resize(&features->list_lengths, json_array_size(list) * sizeof(size_t), err));
        size_t *lengths = features->list_lengths.data;
        for (size_t i = 0; i < json_array_size(list); i++)
            lengths[i] = (size_t)json_integer_value(json_array_get(list, i));
        if (!features->first_names) features->first_path = path;
        replace(&features->names, json_object_get(changes, "names"));
        replace(&features->first_names, json_object_get(changes, "first_names"));
    }
    features->named_files += (size_t)json_integer_value(json_object_get(changes, "named_files"));
    return 0;
}
