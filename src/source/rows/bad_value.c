#include "source/rows/bad_value.h"

#include <string.h>

#include "source/io/input.h"

#define MISSING_REMEDY "leave it empty if it is missing, or list it in 'missing'"

/* Such as "a list", for a cell that is not single. */
static struct excerpt describe(const struct cell *cell) {
    if (cell->type == CELL_UNREADABLE) return excerpt(cell->text);
    bool is_object = cell->type == CELL_JSON && cell->text.data[0] == '{';
    return excerpt(span_of(is_object ? "an object" : "a list"));
}

/* How to write a number that has not parsed. */
static const char *number_remedy(struct span text) {
    size_t digits = 0;
    size_t marks = 0;
    for (size_t i = 0; i < text.size; i++) {
        digits += is_digit(text.data[i]);
        marks += text.data[i] == '.' || text.data[i] == ',';
    }
    bool has_sign = text.size && text.data[0] == '-';
    if (digits && marks && has_sign + digits + marks == text.size)
        return "write it like 1234.5, or set the key 'decimal' to comma or point";
    return "write it like 1234.5";
}

/* Fails with the reason why valid text is not of the column's type. */
static int explain_wrong_type(const struct source_column *column, const char *noun,
                              struct span text, struct error *err) {
    struct excerpt value = excerpt(text);
    if (column->labels)
        return error_set(err, -EINVAL, "the %s '%s' is not in 'labels'; add it there", noun,
                         value.text);
    switch (column->type) {
    case COLUMN_INTEGER:
        return error_set(err, -EINVAL, "the %s '%s' is not a whole number; correct it", noun,
                         value.text);
    case COLUMN_MEASURE:
        return error_set(err, -EINVAL,
                         "the %s '%s' is not a plain number that float32 can hold; %s, "
                         "or " MISSING_REMEDY,
                         noun, value.text, number_remedy(text));
    case COLUMN_TIME:
        if (column->time_format)
            return error_set(
                err, -EINVAL,
                "the %s '%s' is not a date in the time_format '%s'; correct one of them", noun,
                value.text, column->time_format);
        return error_set(err, -EINVAL,
                         "the %s '%s' is neither a plain number nor an ISO 8601 date; correct it, "
                         "or describe it in time_format",
                         noun, value.text);
    default:
        return error_set(err, -EINVAL, "the %s '%s' is not a plain, finite number; %s", noun,
                         value.text, number_remedy(text));
    }
}

int bad_value_in_column(const struct source_column *column, const struct cell *cell,
                        struct error *err) {
    char noun[160];
    if (column->listed)
        snprintf(noun, sizeof noun, "%s value", excerpt(span_of(column->name)).text);
    else
        snprintf(noun, sizeof noun, "%s", column->key);
    if (!cell_is_single(cell))
        return error_set(err, -EINVAL, "the %s is %s; give '%s' a column of numbers or texts", noun,
                         describe(cell).text, column->key);

    struct cell_spelling buffer;
    struct span text = cell_text(cell, &buffer);
    if (!text.size) return error_set(err, -EINVAL, "the %s is empty; fill it in", noun);
    if (!text_valid(text)) {
        bool has_nul = memchr(text.data, 0, text.size);
        return error_set(err, -EINVAL, "the %s '%s' %s; " ENCODING_REMEDY, noun, excerpt(text).text,
                         has_nul ? "holds a NUL byte" : "is not valid UTF-8");
    }
    int rc = explain_wrong_type(column, noun, text, err);
    if (column->value_remedy && !column->labels)
        text_append(err->message, sizeof err->message, ", or %s", column->value_remedy);
    return rc;
}

int bad_value_marked_missing(const struct source_column *column, const struct cell *cell,
                             struct error *err) {
    struct cell_spelling buffer;
    return error_set(err, -EINVAL,
                     "the %s '%s' is listed in 'missing', but a row needs one; fill it in",
                     column->key, excerpt(cell_text(cell, &buffer)).text);
}

int bad_value_in_feature(const struct cell *cell, const char *where, struct error *err) {
    if (!cell_is_single(cell))
        return error_set(err, -EINVAL, "%s holds %s; list the numeric columns in 'features'", where,
                         describe(cell).text);
    struct cell_spelling buffer;
    struct span text = cell_text(cell, &buffer);
    double number;
    if (cell_number(cell, &number))
        return error_set(err, -EINVAL, "'%s' in %s is too large for float32; scale it down",
                         excerpt(text).text, where);
    return error_set(err, -EINVAL,
                     "'%s' in %s is not a number; %s, or " MISSING_REMEDY
                     ", or name the column in 'categorical', or list the numeric columns in "
                     "'features'",
                     excerpt(text).text, where, number_remedy(text));
}

int bad_value_rounded_id(const char *noun, struct span id, struct error *err) {
    return error_set(
        err, -EINVAL,
        "the %s '%s' is a float so large that it may have lost digits; save the ids as "
        "integers or as text",
        noun, excerpt(id).text);
}
