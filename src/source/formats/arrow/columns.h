/* columns: Arrow arrays as cells. */
#pragma once
#include <jansson.h>

#include "source/formats/arrow/abi.h"
#include "source/rows/cell.h"

/* How to read one column. Letters are those of Arrow's format strings. */
struct arrow_column {
    char layout;        /* of the values: a number's letter, 'b', 'n', 'u', 'U', 'v' or 'd' */
    char index_layout;  /* an integer's letter if they are in a dictionary, else 0 */
    int64_t per_second; /* for a time: its units in a second, or -1 for days */
    int scale, bytes;   /* of a decimal */
};

/* False if the type is none of those that make cells. */
bool arrow_column_init(struct arrow_column *column, const struct ArrowSchema *schema);

/* Arrow passes a damaged dictionary index on unchecked. */
bool arrow_column_sound(const struct arrow_column *column, const struct ArrowArray *array);

/* The cell may point into room. */
void arrow_column_cell(const struct arrow_column *column, const struct ArrowArray *array,
                       int64_t row, struct cell_spelling *room, struct cell *cell);

/* Such as "a list", for a type that arrow_column_init refuses. */
const char *arrow_type_name(const struct ArrowSchema *schema);

/* The columns that pandas' metadata calls the index, as a new array; NULL if there is none. */
json_t *arrow_index_names(const struct ArrowSchema *schema);
