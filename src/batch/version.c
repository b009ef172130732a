#include "batch/version.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "wire/message.h"

enum { MAX_WARNINGS = 100 };

/* Lists the warnings among the index's notes in its info. Every release has kept those notes. */
static int add_warnings(const json_t *meta, struct error *err) {
    const json_t *notes = json_object_get(meta, "notes");
    json_t *warnings = json_array();
    if (json_object_set_new(json_object_get(meta, "info"), "warnings", warnings) < 0)
        return error_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *note = json_array_get(notes, i);
        if (json_integer_value(json_array_get(note, 0)) > LOG_WARNING) continue;
        count++;
        if (count <= MAX_WARNINGS && json_array_append(warnings, json_array_get(note, 1)) < 0)
            return error_memory(err);
    }
    if (count <= MAX_WARNINGS) return 0;
    json_t *rest = json_sprintf("the daemon's log has %zu more warnings", count - MAX_WARNINGS);
    return json_array_append_new(warnings, rest) < 0 ? error_memory(err) : 0;
}

static int read_info(struct version *version, struct error *err) {
    version->info = json_object_get(store_meta(version->store), "info");
    version->fingerprint = wire_text(version->info, "fingerprint");
    TRY(kind_find(wire_text(version->info, "kind"), &version->kind, err));
    uint32_t layout = store_layout(version->store);
    if (layout <= version->kind->layout) return add_warnings(store_meta(version->store), err);
    return error_set(err, -EBADMSG,
                     "it has layout %" PRIu32
                     " of kind %s, and this daemon knows layouts up to %" PRIu32
                     "; upgrade feederd",
                     layout, version->kind->name, version->kind->layout);
}

int version_new(struct version **out, struct dataset *dataset, const char *name, store_t **store,
                struct error *err) {
    *out = NULL;
    struct version *version = malloc(sizeof *version);
    if (!version) {
        store_close(store);
        return error_memory(err);
    }
    *version = (struct version){.name = name,
                                .store = *store,
                                .holders = 1,
                                .dataset = dataset,
                                .used_at = clock_seconds()};
    *store = NULL;
    int rc = read_info(version, err);
    if (rc < 0) version_release(&version);
    *out = version;
    return rc;
}

int version_open(struct version **version, const char *name, const char *path, struct error *err) {
    *version = NULL;
    store_t *store;
    int rc = store_open(&store, path, err);
    if (!rc) rc = version_new(version, NULL, name, &store, err);
    if (rc < 0) error_prefix(err, "%s: ", path);
    return rc;
}

struct version *version_hold(struct version *version) {
    assert(version->holders > 0);
    version->holders++;
    return version;
}

void version_release(struct version **handle) {
    struct version *version = *handle;
    *handle = NULL;
    if (!version) return;
    assert(version->holders > 0);
    version->holders--;
    if (version->holders) return;
    store_close(&version->store);
    free(version);
}
