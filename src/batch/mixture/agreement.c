#include "batch/mixture/agreement.h"

#include "kinds/common/lookup.h"
#include "wire/message.h"

#define CLASH "'%s' and '%s' cannot be mixed, as the same ids would stand for other things: "
#define CLASH_REMEDY                                                                               \
    "give both the same keys for that, such as one tokenizer, encoder or saved numbering"

/* json_equal, except that counts of the data's own faults may differ. */
static bool mean_the_same(json_t *first, json_t *second) {
    if (json_is_array(first) && json_array_size(first) == json_array_size(second)) {
        for (size_t i = 0; i < json_array_size(first); i++)
            if (!mean_the_same(json_array_get(first, i), json_array_get(second, i))) return false;
        return true;
    }
    if (!json_is_object(first) || json_object_size(first) != json_object_size(second))
        return json_equal(first, second);
    const char *name;
    json_t *value;
    json_object_foreach (first, name, value) {
        if (kind_names_include(KIND_NAMES("unknown", "missing", "bad_rows"), name)) continue;
        if (!mean_the_same(value, json_object_get(second, name))) return false;
    }
    return true;
}

/* Each check compares a part with the first one before it that has the same field or lookup. */

static int check_field(struct version *const *versions, size_t part, const char *field,
                       struct error *err) {
    json_t *own = json_object_get(versions[part]->info, field);
    for (size_t i = 0; own && i < part; i++) {
        json_t *other = json_object_get(versions[i]->info, field);
        if (!other) continue;
        if (mean_the_same(own, other)) return 0;
        return error_set(err, -EINVAL, CLASH "their infos differ in '%s'; " CLASH_REMEDY,
                         versions[i]->name, versions[part]->name, field);
    }
    return 0;
}

static int check_lookup(struct version *const *versions, size_t part, const char *lookup,
                        struct error *err) {
    for (size_t i = 0; i < part; i++) {
        if (!lookup_exists(versions[i]->store, lookup)) continue;
        if (lookup_is_same(versions[i]->store, versions[part]->store, lookup)) return 0;
        return error_set(err, -EINVAL, CLASH "their lookups '%s' differ; " CLASH_REMEDY,
                         versions[i]->name, versions[part]->name, lookup);
    }
    return 0;
}

static int check_part(struct version *const *versions, size_t part, struct error *err) {
    const struct version *version = versions[part];
    const struct kind_meaning *meaning = &version->kind->meaning;
    if (version->kind != versions[0]->kind)
        return error_set(
            err, -EINVAL, "'%s' and '%s' cannot be mixed, as they are of the kinds %s and %s",
            versions[0]->name, version->name, versions[0]->kind->name, version->kind->name);
    const json_t *lookups = json_object_get(version->info, "lookups");
    for (size_t i = 0; i < json_array_size(lookups); i++) {
        const char *lookup = json_string_value(json_array_get(lookups, i));
        if (!kind_names_include(meaning->own_lookups, lookup))
            TRY(check_lookup(versions, part, lookup, err));
    }
    for (const char *const *field = meaning->fields; field && *field; field++)
        TRY(check_field(versions, part, *field, err));
    return 0;
}

/* For a lookup that only one of the two has. */
static int check_absence(const struct version *has, const struct version *lacks, const char *lookup,
                         struct error *err) {
    const struct kind_meaning *meaning = &has->kind->meaning;
    if (kind_names_include(meaning->own_lookups, lookup)) return 0;
    if (!meaning->optional_lookup || strcmp(lookup, meaning->optional_lookup) != 0)
        return error_set(err, -EINVAL, CLASH "only the first has a lookup '%s'; " CLASH_REMEDY,
                         has->name, lacks->name, lookup);
    if (wire_int(lacks->info, meaning->capacity) <= wire_int(has->info, meaning->capacity))
        return 0;
    return error_set(err, -EINVAL, CLASH "the second has a greater %s; " CLASH_REMEDY, has->name,
                     lacks->name, meaning->capacity);
}

static int check_absences(const struct version *has, const struct version *other,
                          struct error *err) {
    const json_t *lookups = json_object_get(has->info, "lookups");
    for (size_t i = 0; i < json_array_size(lookups); i++) {
        const char *lookup = json_string_value(json_array_get(lookups, i));
        if (!lookup_exists(other->store, lookup)) TRY(check_absence(has, other, lookup, err));
    }
    return 0;
}

static size_t count_lookups(const struct version *version) {
    return json_array_size(json_object_get(version->info, "lookups"));
}

int agreement_check_data(struct version *const *versions, size_t count, struct error *err) {
    const struct version *richest = versions[0];
    for (size_t part = 1; part < count; part++) {
        TRY(check_part(versions, part, err));
        if (count_lookups(versions[part]) > count_lookups(richest)) richest = versions[part];
    }
    for (size_t part = 0; part < count; part++) {
        if (versions[part] == richest) continue;
        TRY(check_absences(richest, versions[part], err));
        TRY(check_absences(versions[part], richest, err));
    }
    return 0;
}

/* Why a column cannot be mixed, or NULL if it can. */
static const char *fault_of(const struct batch_column *column) {
    if (strcmp(column->name, SOURCE_COLUMN) == 0) return "has the name of the mixture's own";
    switch (column->shape.type) {
    case SHAPE_VECTOR:
    case SHAPE_MATRIX:
    case SHAPE_CUBE: return NULL;
    case SHAPE_CHUNKED:
        return column->shape.chunk_size == 1 ? NULL : "is shared by neighbouring rows";
    case SHAPE_TRIMMED: return "is trimmed to each batch's longest row";
    default: return "is ragged";
    }
}

static bool are_alike(const struct batch_column *a, const struct batch_column *b) {
    return strcmp(a->name, b->name) == 0 && a->dtype == b->dtype &&
           a->shape.type == b->shape.type && a->shape.width == b->shape.width &&
           a->shape.depth == b->shape.depth;
}

int agreement_check_plan(const char *name, const struct kind_plan *plan, const char *first_name,
                         const struct kind_plan *first, struct error *err) {
    if (plan->partitioned)
        return error_set(err, -EINVAL,
                         "'%s' cannot be mixed while each rank has a partition of its own; leave "
                         "out the option partition",
                         name);
    if (plan->column_count == COLUMN_LIMIT)
        return error_set(err, -E2BIG, "'%s' has too many columns to be mixed", name);
    for (size_t i = 0; i < plan->column_count; i++) {
        const char *fault = fault_of(&plan->columns[i]);
        if (fault)
            return error_set(
                err, -EINVAL,
                "'%s' cannot be mixed, as its column '%s' %s; choose options that give "
                "every row its own values, in a fixed shape",
                name, plan->columns[i].name, fault);
    }
    for (size_t i = 0; i < MAX(plan->column_count, first->column_count); i++) {
        bool is_in_both = i < MIN(plan->column_count, first->column_count);
        if (is_in_both && are_alike(&plan->columns[i], &first->columns[i])) continue;
        const struct kind_plan *owner = i < plan->column_count ? plan : first;
        return error_set(
            err, -EINVAL,
            "'%s' and '%s' cannot be mixed, as they differ in the column '%s'; choose keys and "
            "options, such as max_length, that give both the same columns and shapes",
            first_name, name, owner->columns[i].name);
    }
    return 0;
}
