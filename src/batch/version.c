#include "batch/version.h"

#include <stdlib.h>

#include "base/clock.h"
#include "wire/message.h"

int version_open(struct version **out, struct dataset *dataset, const char *name, const char *path,
                 struct error *err) {
    struct version *version = *out = malloc(sizeof *version);
    if (!version) return error_memory(err);
    *version = (struct version){dataset, name, .holders = 1, .used_at = clock_seconds()};
    int rc = store_open(&version->store, path, err);
    if (!rc) {
        version->info = json_object_get(store_meta(version->store), "info");
        version->fingerprint = wire_text(version->info, "fingerprint");
        rc = kind_find(wire_text(version->info, "kind"), &version->kind, err);
    }
    if (rc < 0) {
        error_prefix(err, "%s: ", path);
        version_release(&version);
    }
    *out = version;
    return rc;
}

struct version *version_hold(struct version *version) {
    version->holders++;
    return version;
}

void version_release(struct version **handle) {
    struct version *version = *handle;
    *handle = NULL;
    if (!version || --version->holders) return;
    store_close(&version->store);
    free(version);
}
