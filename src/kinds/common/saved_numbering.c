#include "kinds/common/saved_numbering.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "kinds/common/indexing.h"
#include "kinds/common/saved_numbering_text.h"
#include "source/io/location.h"

#define JSON_REMEDY "; use a list as `feederctl --json lookup` prints it"

/* Names may start with a bracket too, so the start of a file only suggests its form. */
enum likely_form {
    SURELY_TEXT,
    LIKELY_TEXT, /* a bracket and then a letter, as in "[PAD]" */
    LIKELY_JSON,
};

static int guess_form(const struct index_job *job, const char *path, enum likely_form *form,
                      struct error *err) {
    FILE *file;
    TRY(location_open(&file, path, job->scratch_folder, err));

    int first = getc(file);
    while (first > 0 && strchr(BYTE_ORDER_MARK " \t\r\n", first)) first = getc(file);
    int second = first == EOF ? EOF : getc(file);
    bool is_letter = (second >= 'a' && second <= 'z') || (second >= 'A' && second <= 'Z');
    if (first == '[' || first == '{') {
        *form = is_letter ? LIKELY_TEXT : LIKELY_JSON;
    } else {
        *form = SURELY_TEXT;
    }

    int rc = ferror(file) ? error_system(err, "%s: cannot read it", path) : 0;
    fclose(file);
    return rc;
}

/* Fills by_id, which starts as NULLs, with pointers into a JSON list or object of count names. */
static int list_json_names(json_t *json, const char **by_id, size_t count, struct error *err) {
    const char *name;
    json_t *value;
    json_object_foreach (json, name, value) {
        size_t id = json_is_integer(value) ? (size_t)json_integer_value(value) : count;
        if (id >= count || by_id[id])
            return error_set(
                err, -EINVAL,
                "'%s' has the id %s, but the ids must be 0 to %zu, once each" JSON_REMEDY,
                excerpt(span_of(name)).text, options_show(value).text, count - 1);
        by_id[id] = name;
    }

    for (size_t id = 0; id < json_array_size(json); id++) {
        value = json_array_get(json, id);
        by_id[id] = json_string_value(value);
        if (!by_id[id])
            return error_set(err, -EINVAL,
                             "entry %zu is %s, but names are text in quotes" JSON_REMEDY, id,
                             options_show(value).text);
    }
    return 0;
}

/* id_job is the job if the names are ids, and otherwise NULL. */
static int add_json_names(struct strtab *names, const char *const *by_id, size_t count,
                          const struct index_job *id_job, struct error *err) {
    for (size_t id = 0; id < count; id++) {
        struct span name = span_of(by_id[id]);
        struct cell_spelling buffer;
        if (id_job) TRY(kind_spell_id(id_job, "name", &name, &buffer, err));
        uint32_t first_id;
        TRY(strtab_intern_one(names, name, &first_id, err));
        if (first_id != id)
            return error_set(err, -EINVAL, "'%s' has two ids, %zu and %zu" JSON_REMEDY,
                             excerpt(name).text, (size_t)first_id, id);
    }
    return 0;
}

/* Adds the names of the parsed file at path, and releases json. */
static int take_json(struct strtab *names, json_t *json, const char *path,
                     const struct index_job *id_job, struct error *err) {
    size_t count = json_is_array(json) ? json_array_size(json) : json_object_size(json);
    const char **by_id = array_zeroed(count, sizeof *by_id);
    int rc = by_id ? list_json_names(json, by_id, count, err) : error_memory(err);
    if (!rc) rc = add_json_names(names, by_id, count, id_job, err);
    if (rc == -EINVAL) error_prefix(err, "%s: ", path);
    free(by_id);
    json_decref(json);
    return rc;
}

/* A file is JSON if it parses as JSON, and otherwise text. If it is neither, the error is about the
 * form that it resembles. */
static int read_either_form(struct strtab *names, const struct index_job *job,
                            const struct saved_numbering *saved, struct error *err) {
    const struct source_files *files = kind_files_of(job, saved->paths);
    const char *path = files->items[0].path;
    bool is_fifo = S_ISFIFO(files->items[0].status.st_mode);

    struct numbering_text text = {.key = saved->key,
                                  .files = files,
                                  .may_guess = saved->usually_text,
                                  .names_are_ids = !saved->reserved};
    enum likely_form form = saved->usually_text ? SURELY_TEXT : LIKELY_JSON;
    if (!is_fifo) TRY(guess_form(job, path, &form, err));
    if (form == SURELY_TEXT) return saved_numbering_read_text(names, job, &text, err);

    json_t *json;
    int rc = kind_read_json(job, saved->paths, &json, err);
    if (!rc) return take_json(names, json, path, text.names_are_ids ? job : NULL, err);
    if (rc != -EINVAL || is_fifo) return rc;

    struct error json_error = *err;
    rc = saved_numbering_read_text(names, job, &text, err);
    if (rc == 0 || form == LIKELY_TEXT) return rc;
    *err = json_error;
    return error_code(-EINVAL);
}

/* Checks that all starts with the reserved names, and copies the others to names. */
static int copy_unreserved(struct strtab *names, const struct strtab *all,
                           const char *const *reserved, const char *path, struct error *err) {
    size_t id = 0;
    for (; reserved[id]; id++) {
        if (strtab_find_one(all, span_of(reserved[id])) != id)
            return error_set(
                err, -EINVAL,
                "%s: id %zu must be '%s', which is reserved; start from the dataset's own lookup",
                path, id, reserved[id]);
    }
    for (; id < all->count; id++) {
        uint32_t number;
        TRY(strtab_intern_one(names, strtab_get(all, id), &number, err));
    }
    return 0;
}

int saved_numbering_read(struct strtab *names, const struct index_job *job,
                         const struct saved_numbering *saved, struct error *err) {
    assert(names->count == 0);
    if (!saved->reserved) return read_either_form(names, job, saved, err);

    const char *path = kind_files_of(job, saved->paths)->items[0].path;
    struct strtab all = {0};
    int rc = read_either_form(&all, job, saved, err);
    if (!rc) rc = copy_unreserved(names, &all, saved->reserved, path, err);
    strtab_free(&all);
    return rc;
}
