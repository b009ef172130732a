/* fixed_fields: the start and finish of a format whose records always have the same fields, such as
 * the subject, predicate and object of N-Triples. The reader's state is its struct selection. */
#pragma once
#include "source/formats/reader.h"
#include "source/rows/selection.h"

/* names is NULL-terminated. */
int fixed_fields_start(struct reader *reader, const char *const *names, struct error *err);
void fixed_fields_finish(struct reader *reader);

/* fixed_fields_start for a format that has further state, and so keeps and frees the selection. */
int fixed_fields_select(struct selection *selection, struct reader *reader,
                        const char *const *names, struct error *err);
