#include "source/find_columns.h"

#include <string.h>

#include "source/rows/selection.h"

/* A format whose fields have no names, such as LIBSVM, gets as far as its first rows. */
static int stop_at_rows(void *context, size_t worker, const struct source_block *block,
                        struct error *err) {
    (void)context;
    (void)worker;
    return error_set(err, COLUMNS_FOUND, "%s has no named columns", block->path);
}

int source_find_columns(const struct source_request *request, const struct source_files *files,
                        bool *present, struct error *err) {
    memset(present, 0, request->column_count * sizeof *present);
    struct report unheard;
    report_init(&unheard, NULL);
    struct source_request search = *request;
    search.found_columns = present;
    search.report = &unheard;
    search.survey = NULL;
    search.parts = NULL;
    search.threads = 1;
    struct source_sink sink = {.commit = stop_at_rows};
    struct source_totals totals = {0};
    int rc = source_read(&search, files, &sink, &totals, err);
    report_free(&unheard);
    return rc == COLUMNS_FOUND ? 0 : rc;
}
