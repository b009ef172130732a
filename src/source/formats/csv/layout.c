#include "source/formats/csv/layout.h"

void csv_layout_free(struct csv_layout *layout) {
    selection_free(&layout->selection);
    header_names_free(&layout->header_names);
    *layout = (struct csv_layout){0};
}
