#include "source/formats/csv/layout.h"

void csv_layout_free(struct csv_layout *layout) {
    selection_free(&layout->selection);
    json_decref(layout->names.list);
    *layout = (struct csv_layout){0};
}
