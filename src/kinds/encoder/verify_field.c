#include "kinds/encoder/verify_field.h"

#include "kinds/common/lookup.h"
#include "kinds/common/verify_lookup.h"
#include "store/layout.h"

enum { LIST_NAME_BYTES = 100 }; /* so that the names of its columns are not cut short */

static int read_type(struct info_value field, enum field_group group, enum field_type *type,
                     struct error *err) {
    struct info_value name = info_member(field, "type");
    TRY(verify_text(name, NULL, err));
    for (*type = 0; *type < FIELD_TYPES; ++*type)
        if (strcmp(json_string_value(name.json), field_type_names[*type]) == 0 &&
            field_group(&(struct field){.type = *type}) == group)
            return 0;
    return info_fault(name, err, "a type of the group %s", field_group_names[group]);
}

/* A list has no dictionary of its own if it is hashed, or shares one. */
static int verify_dictionary(const struct verify_job *job, struct info_value field,
                             const char *name, struct field_facts facts, struct error *err) {
    char lookup[STORE_NAME_LIMIT];
    snprintf(lookup, sizeof lookup, "%s%s", facts.lookup_prefix, name);
    if (facts.group == GROUP_LIST && !lookup_exists(job->store, lookup)) return 0;
    uint64_t used = facts.size;
    if (info_member(field, "capacity").json) {
        TRY(verify_equal(info_member(field, "capacity"), facts.size, err));
        TRY(verify_number(info_member(field, "used"), 1, facts.size, &used, err));
    }
    return verify_lookup_size(job, lookup, used, used, err);
}

static int verify_list_field(struct info_value field, const char *name, struct field_facts facts,
                             struct span *list_names, struct error *err) {
    if (strlen(name) > LIST_NAME_BYTES)
        return info_fault(info_member(field, "name"), err, "at most %d bytes", LIST_NAME_BYTES);
    struct span with_nul = {name, strlen(name) + 1};
    if (!span_starts_with(*list_names, with_nul))
        return info_fault(info_member(field, "name"), err, "the next name in the array list_names");
    *list_names = (struct span){list_names->data + with_nul.size, list_names->size - with_nul.size};

    uint64_t max_length;
    TRY(verify_number(info_member(field, "max_length"), 1, INT32_MAX, &max_length, err));
    TRY(verify_equal(info_member(field, "max_length"), facts.max_length, err));
    struct info_value columns = info_member(field, "batch_columns");
    const char *const suffixes[] = {"", "_length"};
    TRY(verify_list(columns, COUNT_OF(suffixes), err));
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char column[STORE_NAME_LIMIT];
        snprintf(column, sizeof column, "%slist_%s%s", facts.column_prefix, name, suffixes[i]);
        TRY(verify_text(info_item(columns, i), column, err));
    }
    return 0;
}

int verify_field(const struct verify_job *job, struct info_value field, struct field_facts facts,
                 struct span *list_names, struct error *err) {
    TRY(verify_text(info_member(field, "name"), NULL, err));
    const char *name = json_string_value(info_member(field, "name").json);
    enum field_type type;
    TRY(read_type(field, facts.group, &type, err));
    uint64_t size;
    TRY(verify_number(info_member(field, "size"), 1, INT32_MAX, &size, err));
    TRY(verify_equal(info_member(field, "size"), facts.size, err));
    if (type == FIELD_LIST)
        TRY(verify_list_field(field, name, facts, list_names, err));
    else
        TRY(verify_absent(info_member(field, "max_length"), err));
    if (type != FIELD_CATEGORICAL && type != FIELD_LIST) return 0;
    return verify_dictionary(job, field, name, facts, err);
}

int verify_list_names(const struct verify_job *job, const char *group, struct span *list_names,
                      struct error *err) {
    struct index_array array;
    TRY(verify_array(job, group, "list_names", 1, ANY_COUNT, &array, err));
    *list_names = (struct span){array.items, array.count};
    return 0;
}
