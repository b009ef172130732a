#include "source/formats/csv/header_names.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "source/rows/names.h"

static uint64_t size_bit(size_t size) {
    return UINT64_C(1) << (size % 64);
}

void header_names_set(struct header_names *names, json_t *list) {
    json_decref(names->list);
    names->list = json_incref(list);
    memset(names->sizes_by_first_byte, 0, sizeof names->sizes_by_first_byte);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct span name = names_at(list, i);
        double number;
        /* Numbers stay out of the filter, so that a record with a number is always data. */
        if (!name.size || number_parse(name, false, &number)) continue;
        names->sizes_by_first_byte[tolower((unsigned char)name.data[0])] |= size_bit(name.size);
    }
}

void header_names_free(struct header_names *names) {
    json_decref(names->list);
    names->list = NULL;
}

static bool passes_filter(const struct header_names *names, const struct csv_field *field) {
    if (!field->size) return true;
    uint64_t sizes = names->sizes_by_first_byte[tolower((unsigned char)field->text[0])];
    return sizes & size_bit(field->size);
}

static bool field_is(const struct csv_field *field, struct span name) {
    return field->size == name.size && strncasecmp(field->text, name.data, name.size) == 0;
}

/* Searches from fields[first] on, and wraps around. */
static bool any_field_is(const struct csv_field *fields, size_t count, size_t first,
                         struct span name) {
    for (size_t i = 0; i < count; i++)
        if (field_is(&fields[(first + i) % count], name)) return true;
    return false;
}

enum record_type header_names_classify(const struct header_names *names, size_t field_count,
                                       const struct csv_record *record) {
    size_t count = MIN(record->trimmed_count, record->capacity);
    for (size_t i = 0; i < count; i++)
        if (!passes_filter(names, &record->fields[i])) return RECORD_DATA;
    if (count < 2 || record->trimmed_count != field_count) return RECORD_DATA;

    /* Every name must be there: under the header "user,item", the record "user,user" is data. */
    enum record_type type = RECORD_SAME_HEADER;
    size_t name_count = MIN(json_array_size(names->list), count);
    for (size_t i = 0; i < name_count; i++) {
        struct span name = names_at(names->list, i);
        if (field_is(&record->fields[i], name)) continue;
        if (!any_field_is(record->fields, count, i, name)) return RECORD_DATA;
        type = RECORD_REORDERED_HEADER;
    }
    return type;
}
