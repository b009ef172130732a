#include "client/pins.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "client/process_lock.h"

struct pin {
    pin_t *older;
    char *endpoints;
    char *dataset;
    char *fingerprint;
};

/* The process's lock guards this, and each pin's older. */
static pin_t *newest;

static void free_pin(pin_t *pin) {
    free(pin->endpoints);
    free(pin->dataset);
    free(pin->fingerprint);
    free(pin);
}

int pins_add(pin_t **out, const char *endpoints, const char *dataset, const char *fingerprint,
             struct error *err) {
    pin_t *pin = malloc(sizeof *pin);
    if (!pin) return error_memory(err);
    pin->endpoints = strdup(endpoints);
    pin->dataset = strdup(dataset);
    pin->fingerprint = strdup(fingerprint);
    if (!pin->endpoints || !pin->dataset || !pin->fingerprint) {
        free_pin(pin);
        return error_memory(err);
    }

    process_lock();
    pin->older = newest;
    newest = pin;
    process_unlock();
    *out = pin;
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

int pins_find(const char *endpoints, const char *dataset, json_t **fingerprint, struct error *err) {
    process_lock();
    const pin_t *oldest = NULL;
    for (const pin_t *pin = newest; pin; pin = pin->older) {
        if (strcmp(pin->endpoints, endpoints) == 0 && strcmp(pin->dataset, dataset) == 0)
            oldest = pin;
    }
    bool found = oldest != NULL;
    *fingerprint = found ? json_string(oldest->fingerprint) : NULL;
    process_unlock();

    return found && !*fingerprint ? error_memory(err) : 0;
}
