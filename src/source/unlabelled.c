#include "source/unlabelled.h"

#include <assert.h>

#include "source/rows/names.h"

/* Takes a label out of names, if it is among them. The first time that one is, *with_label becomes
 * a copy of names as they were, which the caller owns. */
static int remove_label(json_t *names, struct source_column label, json_t **with_label,
                        struct error *err) {
    size_t index, found;
    label.optional = true;
    TRY(names_match(names, &label, 1, &index, &found, err));
    if (!found) return 0;
    if (!*with_label) *with_label = json_copy(names);
    if (!*with_label) return error_memory(err);
    json_array_remove(names, index);
    return 0;
}

int source_read_unlabelled(const struct source_request *request, const struct source_files *files,
                           const struct source_sink *sink, struct source_totals *totals,
                           struct error *err) {
    size_t unread = MAX(request->labelled_only, 1);
    size_t labels = MAX(request->label_count, 1);
    assert(labels <= unread && unread <= request->column_count);
    json_t *names;
    json_t *with_label = NULL;
    TRY(source_expand_names(request->settings->columns, &names, err));
    int rc = 0;
    for (size_t i = request->column_count - labels; rc == 0 && i < request->column_count; i++)
        rc = remove_label(names, request->columns[i], &with_label, err);
    if (rc == 0) {
        struct source_settings settings = *request->settings;
        if (settings.columns) settings.columns = names;
        struct source_request unlabelled = *request;
        unlabelled.settings = &settings;
        unlabelled.column_count -= unread;
        unlabelled.unlabelled = true;
        unlabelled.with_label = with_label;
        rc = source_read(&unlabelled, files, sink, totals, err);
    }
    json_decref(names);
    json_decref(with_label);
    return rc;
}
