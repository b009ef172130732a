#include "kinds/common/saved_numbering.h"

#include <stdlib.h>
#include <string.h>

#include "kinds/common/indexing.h"

static int list_names(json_t *saved, const char **by_id, size_t count, struct error *err) {
    const char *name;
    json_t *value;
    json_object_foreach (saved, name, value) {
        size_t id = json_is_integer(value) ? (size_t)json_integer_value(value) : count;
        if (id >= count || by_id[id])
            return error_set(err, -EINVAL,
                             "'%s' has the id %s, but the ids must be 0 to %zu, once each",
                             excerpt(span_of(name)).text, options_show(value).text, count - 1);
        by_id[id] = name;
    }
    for (size_t id = 0; id < json_array_size(saved); id++)
        if (!(by_id[id] = json_string_value(json_array_get(saved, id))))
            return error_set(err, -EINVAL, "entry %zu is %s, but names are text in quotes", id,
                             options_show(json_array_get(saved, id)).text);
    return 0;
}

static int enter_names(struct strtab *names, const char *const *by_id, size_t count,
                       const char *const *reserved, struct error *err) {
    size_t first = 0;
    for (; reserved && reserved[first]; first++)
        if (first == count || strcmp(by_id[first], reserved[first]) != 0)
            return error_set(err, -EINVAL, "id %zu must be '%s', which is reserved", first,
                             reserved[first]);
    for (size_t id = first; id < count; id++) {
        uint32_t number;
        TRY(strtab_intern_one(names, span_of(by_id[id]), &number, err));
        size_t earlier = first + number;
        for (size_t i = 0; i < first; i++) earlier = strcmp(by_id[id], by_id[i]) ? earlier : i;
        if (earlier != id)
            return error_set(err, -EINVAL, "'%s' has two ids, %zu and %zu",
                             excerpt(span_of(by_id[id])).text, earlier, id);
    }
    return 0;
}

int saved_numbering_read(struct strtab *names, const struct index_job *job, const json_t *paths,
                         const char *const *reserved, struct error *err) {
    json_t *saved;
    TRY(kind_read_json(job, paths, &saved, err));
    size_t count = json_array_size(saved) + json_object_size(saved);
    const char **by_id = array_zeroed(count, sizeof *by_id);
    int rc = by_id ? list_names(saved, by_id, count, err) : error_memory(err);
    if (!rc) rc = enter_names(names, by_id, count, reserved, err);
    if (rc == -EINVAL) {
        struct error cause = *err;
        error_format(err, rc, "%s: %s; use a list as `feederctl --json lookup` prints it",
                     kind_files_of(job, paths)->items->path, cause.message);
    }
    free(by_id);
    json_decref(saved);
    return rc;
}
