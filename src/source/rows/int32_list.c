#include "source/rows/int32_list.h"

#include <string.h>

#include "source/io/line_scan.h"

#define LIST_REMEDY "write it like [1, 2, 3]"

bool int32_of_cell(const struct cell *cell, int32_t *value) {
    int64_t whole;
    if (!cell_is_single(cell) || !cell_integer(cell, &whole)) return false;
    *value = (int32_t)whole;
    return whole >= INT32_MIN && whole <= INT32_MAX;
}

static bool starts_nested_value(struct span text) {
    return text.size && (text.data[0] == '[' || text.data[0] == '{');
}

static int explain_item(const struct source_column *column, const struct cell *item,
                        struct error *err) {
    struct cell_spelling buffer;
    struct span text = cell_text(item, &buffer);
    if (!cell_is_single(item) || starts_nested_value(text))
        return error_set(err, -EINVAL,
                         "the column of %s has a value that is no plain list of whole numbers; "
                         "give '%s' a column with one such list in each row",
                         column->key, column->key);
    if (!text.size || span_spells(text, "null"))
        return error_set(err, -EINVAL, "the list of %s has a missing item; fill it in",
                         column->key);
    /* This is never skipped as a bad row, since all the long lists would go. */
    if (span_spells(text, "..."))
        return error_set(err, -EBADMSG,
                         "the list of %s has '...' where NumPy left items out; save the lists "
                         "again as Parquet or JSON Lines, or after tolist()",
                         column->key);
    return error_set(err, -EINVAL,
                     "the list of %s has the item '%s', which is no whole number that int32 can "
                     "hold; correct it, or give '%s' another column",
                     column->key, excerpt(text).text, column->key);
}

int int32_explain(const struct source_column *column, const struct cell *item, struct error *err) {
    int rc = explain_item(column, item, err);
    if (column->value_remedy)
        text_append(err->message, sizeof err->message, ", or %s", column->value_remedy);
    return rc;
}

static bool is_space(char c) {
    return is_blank(c) || ends_line(c);
}

static const char *skip_spaces(const char *at, const char *end) {
    while (at < end && is_space(*at)) at++;
    return at;
}

/* The items of a list that is written as text, without the spaces and brackets around them. */
static struct span items_of(struct span text) {
    const char *end = text.data + text.size;
    const char *start = skip_spaces(text.data, end);
    while (end > start && is_space(end[-1])) end--;
    bool has_brackets = end - start >= 2 && start[0] == '[' && end[-1] == ']';
    if (has_brackets) {
        end--;
        start = skip_spaces(start + 1, end);
    }
    return (struct span){start, (size_t)(end - start)};
}

static bool ends_item(const char *at, const char *end) {
    return at == end || *at == ',' || is_space(*at);
}

/* Reads the usual item, which is an optional minus sign and up to nine digits. Returns its end, or
 * NULL for any other item. */
static const char *parse_short_item(const char *at, const char *end, int32_t *value) {
    enum { MAX_DIGITS = 9 };
    bool is_negative = *at == '-';
    const char *digits = at + is_negative;
    const char *limit = digits + MIN(end - digits, MAX_DIGITS);
    int32_t magnitude = 0;
    for (at = digits; at < limit && is_digit(*at); at++) magnitude = 10 * magnitude + (*at - '0');
    *value = is_negative ? -magnitude : magnitude;
    return at > digits && ends_item(at, end) ? at : NULL;
}

/* Reads the item at *at, and moves *at past it. */
static int parse_item(const struct source_column *column, const char **at, const char *end,
                      int32_t *value, struct error *err) {
    const char *start = *at;
    *at = parse_short_item(start, end, value);
    if (*at) return 0;
    *at = start;
    while (!ends_item(*at, end)) (*at)++;
    struct cell item = {.type = CELL_TEXT, .text = {start, (size_t)(*at - start)}};
    return int32_of_cell(&item, value) ? 0 : int32_explain(column, &item, err);
}

/* A comma must stand between all the items or between none, or "1,024 7" would be three. */
static int append_text(const struct source_column *column, struct span text, struct array *values,
                       size_t *count, struct error *err) {
    struct span items = items_of(text);
    size_t most_items = (items.size + 1) / 2;
    TRY(array_reserve(values, (*count + most_items) * sizeof(int32_t), err));
    int32_t *out = values->data;
    bool has_commas = memchr(items.data, ',', items.size);
    const char *at = items.data;
    const char *end = at + items.size;
    while (at < end) {
        TRY(parse_item(column, &at, end, &out[*count], err));
        (*count)++;
        at = skip_spaces(at, end);
        if (at == end || !has_commas) continue;
        bool has_comma = *at == ',';
        at = skip_spaces(at + 1, end);
        if (!has_comma || at == end)
            return error_set(
                err, -EINVAL,
                "the list of %s, '%s', lacks a comma or has one too many; " LIST_REMEDY,
                column->key, excerpt(text).text);
    }
    return 0;
}

static int append_cells(const struct source_column *column, struct cell_list list,
                        struct array *values, size_t *count, struct error *err) {
    TRY(array_reserve(values, (*count + list.count) * sizeof(int32_t), err));
    int32_t *out = (int32_t *)values->data + *count;
    for (size_t i = 0; i < list.count; i++)
        if (!int32_of_cell(&list.items[i], &out[i]))
            return int32_explain(column, &list.items[i], err);
    *count += list.count;
    return 0;
}

static int append_packed(struct cell_int32s list, struct array *values, size_t *count,
                         struct error *err) {
    TRY(array_reserve(values, (*count + list.count) * sizeof(int32_t), err));
    memcpy((int32_t *)values->data + *count, list.items, list.count * sizeof(int32_t));
    *count += list.count;
    return 0;
}

int int32_list_append(const struct source_column *column, const struct cell *cell,
                      struct array *values, size_t *count, struct error *err) {
    switch (cell->type) {
    case CELL_MISSING: return 0;
    case CELL_TEXT:
    case CELL_JSON: return append_text(column, cell->text, values, count, err);
    case CELL_INT32S: return append_packed(cell->int32s, values, count, err);
    case CELL_LIST: return append_cells(column, cell->list, values, count, err);
    default: return append_cells(column, (struct cell_list){cell, 1}, values, count, err);
    }
}
