#include "source/rows/value_list.h"

#include <assert.h>
#include <math.h>

/* The key of a number starts with a NUL, which no listed text has. */
struct number_key {
    char bytes[1 + sizeof(double)];
};

/* False if the cell is neither a number nor a boolean. */
static bool key_of_number(const struct cell *cell, struct number_key *buffer, struct span *key) {
    double number;
    if (!cell_measure(cell, &number) || isnan(number)) return false;
    number += 0; /* the sum turns -0 into 0 */
    buffer->bytes[0] = '\0';
    memcpy(buffer->bytes + 1, &number, sizeof number);
    *key = (struct span){buffer->bytes, sizeof buffer->bytes};
    return true;
}

static int add_key(struct value_list *list, struct span key, uint32_t index, struct error *err) {
    size_t known = list->keys.count;
    uint32_t number;
    TRY(strtab_intern_one(&list->keys, key, &number, err));
    return number < known ? 0 : array_append(&list->indexes, &index, sizeof index, err);
}

static struct cell cell_of_value(const struct value_list *list, size_t index) {
    const char *text = json_string_value(json_array_get(list->values, index));
    return (struct cell){.type = CELL_TEXT, .text = span_of(text)};
}

int value_list_init(struct value_list *list, const json_t *values, struct error *err) {
    *list = (struct value_list){.values = values};
    for (uint32_t i = 0; i < json_array_size(values); i++) {
        struct cell cell = cell_of_value(list, i);
        TRY(add_key(list, cell.text, i, err));
        struct number_key buffer;
        struct span key;
        if (!key_of_number(&cell, &buffer, &key)) continue;
        list->has_numbers = true;
        TRY(add_key(list, key, i, err));
    }
    return 0;
}

void value_list_free(struct value_list *list) {
    strtab_free(&list->keys);
    array_free(&list->indexes);
}

static uint32_t find_key(const struct value_list *list, struct span key) {
    uint32_t number = strtab_find_one(&list->keys, key);
    if (number == STRTAB_ABSENT) return VALUE_ABSENT;
    assert(list->indexes.data);
    return ((const uint32_t *)list->indexes.data)[number];
}

uint32_t value_list_find(const struct value_list *list, const struct cell *cell) {
    uint32_t index = cell->type == CELL_TEXT ? find_key(list, cell->text) : VALUE_ABSENT;
    if (index != VALUE_ABSENT || !list->has_numbers) return index;
    struct number_key buffer;
    struct span key;
    return key_of_number(cell, &buffer, &key) ? find_key(list, key) : VALUE_ABSENT;
}

int value_list_check_labels(const json_t *labels, struct error *err) {
    struct value_list list;
    int rc = value_list_init(&list, labels, err);
    for (uint32_t i = 0; !rc && i < json_array_size(labels); i++) {
        struct cell cell = cell_of_value(&list, i);
        if (value_list_find(&list, &cell) != i)
            rc =
                error_set(err, -EINVAL, "labels has '%s' twice; keep one", excerpt(cell.text).text);
    }
    value_list_free(&list);
    return rc;
}
