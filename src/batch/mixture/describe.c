#include "batch/mixture/describe.h"

#include "batch/mixture/fingerprints.h"
#include "wire/message.h"

enum { MOST_PASSES = 4, MAX_WARNINGS = 100 };

/* The value that all the parts have which know a field, or NULL if they differ. */
static json_t *common_value(struct version *const *versions, size_t count, const char *field) {
    const char *capacity = versions[0]->kind->meaning.capacity;
    bool takes_greatest = capacity && strcmp(field, capacity) == 0;
    json_t *common = json_null();
    for (size_t i = 0; i < count; i++) {
        json_t *value = json_object_get(versions[i]->info, field);
        if (!value || json_is_null(value)) continue;
        if (json_is_null(common) ||
            (takes_greatest && json_integer_value(value) > json_integer_value(common)))
            common = value;
        if (!takes_greatest && !json_equal(common, value)) return NULL;
    }
    return common;
}

/* Counts that are by split, or of faults, are no property of the mixture even if all agree. */
static bool is_of_one_part(const char *field, const json_t *value) {
    static const char *const fields[] = {"bad_rows", "empty_documents", "empty_texts", "lookups"};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (strcmp(field, fields[i]) == 0) return true;
    return json_object_get(value, "train");
}

static int add_common_fields(json_t *info, struct version *const *versions, size_t count) {
    int rc = 0;
    const char *field;
    json_t *own;
    json_object_foreach ((json_t *)versions[0]->info, field, own) {
        json_t *value = is_of_one_part(field, own) ? NULL : common_value(versions, count, field);
        if (value) rc |= json_object_set(info, field, value);
    }
    return rc;
}

static int add_warning(json_t *warnings, json_t *text) {
    if (json_array_size(warnings) < MAX_WARNINGS) return json_array_append_new(warnings, text);
    json_decref(text);
    return 0;
}

static int add_own_warnings(json_t *warnings, const struct version *version) {
    const json_t *own = json_object_get(version->info, "warnings");
    int rc = 0;
    for (size_t i = 0; i < json_array_size(own) && json_array_size(warnings) < MAX_WARNINGS; i++) {
        const char *text = json_string_value(json_array_get(own, i));
        rc |= add_warning(warnings, json_sprintf("part '%s': %s", version->name, text));
    }
    return rc;
}

static int add_parts(json_t *info, const struct mixture *mixture, struct version *const *versions,
                     const uint64_t *sizes, uint64_t samples, const char *size_name) {
    json_t *parts = json_array();
    json_t *warnings = json_array();
    int rc = json_object_set_new(info, "parts", parts);
    rc |= json_object_set_new(info, "warnings", warnings);
    for (size_t i = 0; !rc && i < mixture->count; i++) {
        double share = mixture_share(mixture, i);
        double passes = share * (double)samples / (double)MAX(sizes[i], 1);
        rc |= json_array_append_new(parts, json_pack("{sssssfsfsI}", "name", versions[i]->name,
                                                     "fingerprint", versions[i]->fingerprint,
                                                     "weight", share, "passes", passes, size_name,
                                                     (json_int_t)sizes[i]));
        if (passes > MOST_PASSES)
            rc |= add_warning(warnings,
                              json_sprintf("part '%s' comes %.1f times in an epoch; if that is not "
                                           "meant, lower its weight or the option samples",
                                           versions[i]->name, passes));
    }
    for (size_t i = 0; !rc && i < mixture->count; i++) rc = add_own_warnings(warnings, versions[i]);
    return rc;
}

static json_t *describe(const struct mixture *mixture, struct version *const *versions,
                        const uint64_t *sizes, uint64_t samples, const char *size_name) {
    json_t *info = json_object();
    int rc = add_common_fields(info, versions, mixture->count);
    rc |= json_object_set_new(info, "fingerprint", fingerprints_join(versions, mixture->count));
    rc |= add_parts(info, mixture, versions, sizes, samples, size_name);
    if (rc == 0) return info;
    json_decref(info);
    return NULL;
}

json_t *describe_mixture(const struct mixture *mixture, struct version *const *versions,
                         const uint64_t *sizes, uint64_t samples) {
    return describe(mixture, versions, sizes, samples, "samples");
}

json_t *describe_mixture_roughly(const struct mixture *mixture, struct version *const *versions) {
    const char *field = versions[0]->kind->meaning.size ? versions[0]->kind->meaning.size : "rows";
    uint64_t sizes[MIXER_PART_LIMIT];
    uint64_t total = 0;
    for (size_t i = 0; i < mixture->count; i++) {
        sizes[i] = (uint64_t)wire_int(json_object_get(versions[i]->info, field), "train");
        total += mixture->weights[i] ? sizes[i] : 0;
    }
    return describe(mixture, versions, sizes, total, field);
}
