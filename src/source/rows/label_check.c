#include "source/rows/label_check.h"

#include "source/rows/names.h"

/* Refuses to take the label from one field while another is named "label", since the real label
 * would then leak into the features. */
static int check_label_field(const json_t *names, size_t field, struct error *err) {
    static const struct source_column label = {.key = "label", .name = "label", .optional = true};
    size_t named_field, found;
    TRY(names_match(names, &label, 1, &named_field, &found, err));
    if (!found || named_field == field) return 0;
    return error_set(err, -EINVAL,
                     "the label is by default the first column, '%s', but column %zu is named "
                     "'%s'; name the right one in the key 'label'",
                     excerpt(names_at(names, field)).text, named_field + 1,
                     excerpt(names_at(names, named_field)).text);
}

static const char *const label_names[] = {"label", "labels", "target", "class", "y", NULL};

/* An empty 'label:' in YAML is null, and so means none, which is easily not meant. */
int label_check_absent(const struct source_request *request, const char *path, const json_t *names,
                       struct error *err) {
    const struct source_column label = {.key = "label", .usual_names = label_names};
    size_t field, found;
    if (names_match(names, &label, 1, &field, &found, err) == -ENOMEM) return -ENOMEM;
    if (found)
        report_warn_once(
            request->report, "doubtful label",
            "%s: there is no label, so the column '%s' is a feature; name it in 'label', "
            "or list the features in 'features'",
            path, excerpt(names_at(names, field)).text);
    return 0;
}

/* Exports often start with an id and end with the target, under a name that does not settle it. */
static int warn_of_doubtful_label(const struct source_request *request, const char *path,
                                  const json_t *names, size_t field, struct error *err) {
    static const char *const id_names[] = {"id", "index", "row_id", "rowid", "key", NULL};
    const struct source_column columns[] = {{.key = "id", .usual_names = id_names},
                                            {.key = "label", .usual_names = label_names}};
    size_t fields[COUNT_OF(columns)], found;
    if (names_match(names, columns, COUNT_OF(columns), fields, &found, err) == -ENOMEM)
        return -ENOMEM;
    size_t likelier = fields[1];
    if (likelier == field || (likelier == COLUMN_ABSENT && fields[0] != field)) return 0;
    char reason[200] = "it looks like an id";
    if (likelier != COLUMN_ABSENT)
        snprintf(reason, sizeof reason, "column %zu is named '%s'", likelier + 1,
                 excerpt(names_at(names, likelier)).text);
    report_warn_once(request->report, "doubtful label",
                     "%s: the label is by default the first column, '%s', but %s; name the right "
                     "one in the key 'label'",
                     path, excerpt(names_at(names, field)).text, reason);
    return 0;
}

int label_check_position(const struct source_request *request, const char *path,
                         const json_t *names, size_t field, struct error *err) {
    TRY(check_label_field(names, field, err));
    return warn_of_doubtful_label(request, path, names, field, err);
}
