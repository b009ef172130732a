#include "source/formats/csv/header_names.h"

#include <ctype.h>
#include <strings.h>

#include "source/rows/names.h"

void csv_names_set(struct csv_names *own, json_t *names) {
    json_decref(own->list);
    own->list = json_incref(names);
    memset(own->sizes, 0, sizeof own->sizes);
    for (size_t i = 0; i < json_array_size(names); i++) {
        struct span name = names_at(names, i);
        double number;
        if (name.size && !number_parse(name, false, &number)) /* a row of numbers is always data */
            own->sizes[tolower((unsigned char)name.data[0])] |= UINT64_C(1) << name.size % 64;
    }
}

static bool spells(const struct csv_field *field, struct span name) {
    return field->size == name.size && strncasecmp(field->text, name.data, name.size) == 0;
}

enum csv_likeness csv_names_likeness(const struct csv_names *own, size_t field_count,
                                     const struct csv_record *record) {
    size_t count = MIN(record->filled, record->capacity), names = json_array_size(own->list);
    for (const struct csv_field *field = record->fields; field < record->fields + count; field++)
        if (field->size &&
            !(own->sizes[tolower((unsigned char)field->text[0])] >> field->size % 64 & 1))
            return CSV_DATA;
    if (count < 2 || record->filled != field_count) return CSV_DATA;
    /* In any order, every name must be there: "user,user" is a row. */
    bool in_order = true;
    for (size_t name = 0; name < MIN(names, count); name++) {
        size_t step = 0;
        while (step < count &&
               !spells(&record->fields[(name + step) % count], names_at(own->list, name)))
            step++;
        if (step == count) return CSV_DATA;
        in_order &= !step;
    }
    return in_order ? CSV_SAME_HEADER : CSV_OTHER_HEADER;
}
