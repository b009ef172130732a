#include "client/pins.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "client/process_lock.h"
#include "wire/message.h"

struct pin {
    pin_t *older;
    char *endpoints;
    json_t *versions; /* from each dataset's name to its fingerprint; it shares no value */
};

/* The process's lock guards this, and each pin's older and versions. */
static pin_t *newest;

static void free_pin(pin_t *pin) {
    free(pin->endpoints);
    json_decref(pin->versions);
    free(pin);
}

/* NULL if out of memory. */
static json_t *list_versions(const char *dataset, const json_t *info) {
    const json_t *parts = json_object_get(info, "parts");
    if (!parts) return json_pack("{ss}", dataset, wire_text(info, "fingerprint"));
    json_t *versions = json_object();
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        json_t *fingerprint = json_string(wire_text(part, "fingerprint"));
        if (json_object_set_new(versions, wire_text(part, "name"), fingerprint) == 0) continue;
        json_decref(versions);
        return NULL;
    }
    return versions;
}

static int add_empty_pin(pin_t **out, const char *endpoints, struct error *err) {
    pin_t *pin = calloc(1, sizeof *pin);
    if (pin) pin->endpoints = strdup(endpoints);
    if (!pin || !pin->endpoints) {
        free(pin);
        return error_memory(err);
    }
    process_lock();
    pin->older = newest;
    newest = pin;
    process_unlock();
    *out = pin;
    return 0;
}

int pins_set(pin_t **pin, const char *endpoints, const char *dataset, const json_t *info,
             struct error *err) {
    if (!*pin) TRY(add_empty_pin(pin, endpoints, err));
    json_t *versions = list_versions(dataset, info);
    if (!versions) return error_memory(err);
    process_lock();
    json_decref((*pin)->versions);
    (*pin)->versions = versions;
    process_unlock();
    return 0;
}

void pins_remove(pin_t **handle) {
    pin_t *pin = *handle;
    if (!pin) return;

    process_lock();
    pin_t **entry = &newest;
    while (*entry != pin) {
        assert(*entry);
        entry = &(*entry)->older;
    }
    *entry = pin->older;
    process_unlock();

    free_pin(pin);
    *handle = NULL;
}

/* Adds the oldest fingerprint of each pinned dataset whose name is somewhere in the text. */
static int collect_versions(json_t *found, const char *endpoints, const char *text) {
    int rc = 0;
    process_lock();
    for (const pin_t *pin = newest; pin; pin = pin->older) {
        if (strcmp(pin->endpoints, endpoints) != 0) continue;
        const char *name;
        json_t *version;
        json_object_foreach (pin->versions, name, version)
            if (strstr(text, name)) rc |= json_object_set_new(found, name, json_copy(version));
    }
    process_unlock();
    return rc;
}

/* As a mixture's fingerprint. NULL if out of memory. */
static json_t *join_versions(json_t *versions) {
    json_t *joined = json_string("");
    const char *name;
    json_t *version;
    json_object_foreach (versions, name, version) {
        if (!joined) break;
        json_t *longer =
            json_sprintf("%s%s%s=%s", json_string_value(joined),
                         json_string_length(joined) ? "," : "", name, json_string_value(version));
        json_decref(joined);
        joined = longer;
    }
    return joined;
}

int pins_find(const char *endpoints, const char *dataset, json_t **fingerprint, struct error *err) {
    json_t *found = json_object();
    int rc = collect_versions(found, endpoints, dataset);
    *fingerprint = json_incref(json_object_get(found, dataset));
    if (!rc && !*fingerprint && strchr(dataset, '=') && json_object_size(found)) {
        *fingerprint = join_versions(found);
        rc = *fingerprint ? 0 : -1;
    }
    json_decref(found);
    return rc ? error_memory(err) : 0;
}
