/* columns: reads the values of Arrow arrays as cells, following Arrow's C data interface.
 * Schemas and arrays stay the caller's. These functions keep no state. */
#pragma once
#include "source/formats/arrow/abi.h"
#include "source/rows/cell.h"

/* How values lie in an array's buffers. The letters are from Arrow's format strings. */
enum arrow_layout {
    ARROW_NONE = 0,
    ARROW_NULL = 'n',
    ARROW_BOOL = 'b',
    ARROW_INT8 = 'c',
    ARROW_UINT8 = 'C',
    ARROW_INT16 = 's',
    ARROW_UINT16 = 'S',
    ARROW_INT32 = 'i',
    ARROW_UINT32 = 'I',
    ARROW_INT64 = 'l',
    ARROW_UINT64 = 'L',
    ARROW_FLOAT16 = 'e',
    ARROW_FLOAT32 = 'f',
    ARROW_FLOAT64 = 'g',
    ARROW_DECIMAL = 'd',
    ARROW_STRING = 'u',       /* with 32-bit offsets */
    ARROW_LARGE_STRING = 'U', /* with 64-bit offsets */
    ARROW_STRING_VIEW = 'v',
    ARROW_FIXED_BINARY = 'w',
    ARROW_UUID = 'W', /* Arrow has no letter for this */
};

/* How to read one column. For a column of lists, all but the last two describe the items. */
struct arrow_column {
    enum arrow_layout layout;       /* of the values */
    enum arrow_layout index_layout; /* of the indexes into a dictionary; ARROW_NONE without one */
    int64_t units_per_second;       /* for a time; -1 if the unit is a day, and 0 for other types */
    int decimal_scale;              /* the number of digits after the point */
    int value_bytes;                /* the size of a decimal or of fixed-size binary */
    bool is_binary;                 /* its texts need not be text */
    /* That of the lists' offsets, ARROW_FIXED_BINARY if they need none, or ARROW_NONE. */
    enum arrow_layout list_layout;
    int64_t fixed_list_length;
};

/* False if values of this type cannot become cells. */
bool arrow_column_init(struct arrow_column *column, const struct ArrowSchema *schema);

/* Sets only how to find a field's lists. False if it has none. */
bool arrow_column_init_list(struct arrow_column *column, const struct ArrowSchema *schema);

/* For a dictionary, this looks only at the index. */
bool arrow_row_is_null(const struct ArrowArray *array, int64_t row);

/* For a column with a dictionary: the row of that which a row that is not null stands for. */
int64_t arrow_column_index(const struct arrow_column *column, const struct ArrowArray *array,
                           int64_t row);

/* Whether all the array's indexes lie within its dictionary, if it has one. Arrow passes a damaged
 * index on unchecked, so call this before reading any cell. */
bool arrow_column_indexes_valid(const struct arrow_column *column, const struct ArrowArray *array);

/* Reads one value. For a column of lists, array is the child that has the items. The cell's text
 * points into the array or into buffer. */
void arrow_column_cell(const struct arrow_column *column, const struct ArrowArray *array,
                       int64_t row, struct cell_spelling *buffer, struct cell *cell);

/* The rows of an array's child that are the items of one list. */
struct arrow_list {
    int64_t first, count;
};

/* For a column of lists. False if the row's list is null. */
bool arrow_column_list(const struct arrow_column *column, const struct ArrowArray *array,
                       int64_t row, struct arrow_list *list);

/* Converts the items of a list to int32, and stops at one that int32_of_cell would refuse. Returns
 * how many it has converted. items is the child that has them. */
int64_t arrow_column_int32s(const struct arrow_column *column, const struct ArrowArray *items,
                            struct arrow_list list, int32_t *out);
