#include "source/formats/fixed_fields.h"

#include <stdlib.h>

int fixed_fields_start(struct reader *reader, const char *const *names, struct error *err) {
    struct selection *selection = calloc(1, sizeof *selection);
    if (!selection) return error_memory(err);
    reader->state = selection;
    return fixed_fields_select(selection, reader, names, err);
}

int fixed_fields_select(struct selection *selection, struct reader *reader,
                        const char *const *names, struct error *err) {
    json_t *list = json_array();
    size_t count = 0;
    for (; names[count]; count++) json_array_append_new(list, json_string(names[count]));
    size_t found;
    int rc = json_array_size(list) == count
                 ? selection_match(selection, reader->request, list, &found, err)
                 : error_memory(err);
    json_decref(list);
    TRY(rc);
    TRY(selection_complete(selection, reader->request, reader->file->path, count, NULL, err));
    text_append(reader->description, sizeof reader->description, "%s", reader->format->name);
    return 0;
}

void fixed_fields_finish(struct reader *reader) {
    if (reader->state) selection_free(reader->state);
    free(reader->state);
}
