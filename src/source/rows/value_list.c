#include "source/rows/value_list.h"

#include <assert.h>
#include <math.h>

/* The key of a number or a date. It starts with a NUL, which no listed text has. */
struct value_key {
    char zero;
    char form; /* 'd' for a double, 'f' for a float32, 'i' for a large integer and 't' for a date */
    char bytes[sizeof(int64_t)];
};

static struct value_key make_key(char form, const void *value, size_t size) {
    struct value_key key = {.form = form};
    memcpy(key.bytes, value, size);
    return key;
}

static struct span span_of_key(const struct value_key *key) {
    return (struct span){(const char *)key, sizeof *key};
}

static struct value_key key_of_float(float number) {
    number += 0; /* the sum turns -0 into 0 */
    return make_key('f', &number, sizeof number);
}

/* False if the cell is neither a number nor a boolean. */
static bool key_of_number(const struct cell *cell, struct value_key *key) {
    if (cell->type == CELL_FLOAT) {
        *key = key_of_float((float)cell->real);
        return true;
    }
    double number;
    if (!cell_number(cell, &number)) {
        float word; /* a boolean or an infinity */
        if (!cell_feature(cell, &word) || isnan(word)) return false;
        number = word;
    }
    int64_t whole;
    number += 0;
    if (fabs(number) >= 0x1p53 && cell_integer(cell, &whole))
        *key = make_key('i', &whole, sizeof whole);
    else
        *key = make_key('d', &number, sizeof number);
    return true;
}

static bool key_of_date(const struct cell *cell, struct value_key *key) {
    struct timestamp time;
    if (cell->type != CELL_TEXT && cell->type != CELL_TIME) return false;
    if (!cell_timestamp(cell, NULL, &time) || !time.is_date || time.billionths) return false;
    *key = make_key('t', &time.whole, sizeof time.whole);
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
    return (struct cell){.type = CELL_TEXT, .decimal_comma = true, .text = span_of(text)};
}

int value_list_init(struct value_list *list, const json_t *values, struct error *err) {
    *list = (struct value_list){.values = values};
    for (uint32_t i = 0; i < json_array_size(values); i++) {
        struct cell cell = cell_of_value(list, i);
        TRY(add_key(list, cell.text, i, err));
        struct value_key key;
        if (key_of_date(&cell, &key)) {
            list->has_dates = true;
            TRY(add_key(list, span_of_key(&key), i, err));
        }
        if (key_of_number(&cell, &key)) {
            list->has_numbers = true;
            TRY(add_key(list, span_of_key(&key), i, err));
        }
        float rounded;
        if (cell_feature(&cell, &rounded) && !isnan(rounded)) {
            key = key_of_float(rounded);
            TRY(add_key(list, span_of_key(&key), i, err));
        }
    }
    return 0;
}

void value_list_free(struct value_list *list) {
    strtab_free(&list->keys);
    array_free(&list->indexes);
}

uint32_t value_list_find_text(const struct value_list *list, struct span key) {
    uint32_t number = strtab_find_one(&list->keys, key);
    if (number == STRTAB_ABSENT) return VALUE_ABSENT;
    assert(list->indexes.data);
    return ((const uint32_t *)list->indexes.data)[number];
}

uint32_t value_list_find(const struct value_list *list, const struct cell *cell) {
    uint32_t index = VALUE_ABSENT;
    struct value_key key;
    if (cell->type == CELL_TEXT) index = value_list_find_text(list, cell->text);
    if (index == VALUE_ABSENT && list->has_numbers && key_of_number(cell, &key))
        index = value_list_find_text(list, span_of_key(&key));
    if (index == VALUE_ABSENT && list->has_dates && key_of_date(cell, &key))
        index = value_list_find_text(list, span_of_key(&key));
    return index;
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
