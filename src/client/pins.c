#include "client/pins.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct pin {
    pin_t *older;
    char *endpoints;
    char *dataset;
    char *fingerprint;
};

/* Guards newest and each pin's older. No other lock of ours is ever held together with it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pin_t *newest;

static pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;
static bool has_fork_handlers;

static void lock_list(void) {
    pthread_mutex_lock(&lock);
}

static void unlock_list(void) {
    pthread_mutex_unlock(&lock);
}

static void install_fork_handlers(void) {
    has_fork_handlers = pthread_atfork(lock_list, unlock_list, unlock_list) == 0;
}

/* Must succeed before the lock is first taken. The thread that forks then holds the lock across the
 * fork, so the child never inherits it from a thread that the child does not have. */
static int prepare_for_forks(struct error *err) {
    pthread_once(&fork_handlers_once, install_fork_handlers);
    return has_fork_handlers ? 0 : error_memory(err);
}

static void free_pin(pin_t *pin) {
    free(pin->endpoints);
    free(pin->dataset);
    free(pin->fingerprint);
    free(pin);
}

int pins_add(pin_t **out, const char *endpoints, const char *dataset, const char *fingerprint,
             struct error *err) {
    TRY(prepare_for_forks(err));
    pin_t *pin = malloc(sizeof *pin);
    if (!pin) return error_memory(err);
    pin->endpoints = strdup(endpoints);
    pin->dataset = strdup(dataset);
    pin->fingerprint = strdup(fingerprint);
    if (!pin->endpoints || !pin->dataset || !pin->fingerprint) {
        free_pin(pin);
        return error_memory(err);
    }

    lock_list();
    pin->older = newest;
    newest = pin;
    unlock_list();
    *out = pin;
    return 0;
}

void pins_remove(pin_t **handle) {
    pin_t *pin = *handle;
    if (!pin) return;

    lock_list();
    pin_t **entry = &newest;
    while (*entry != pin) {
        assert(*entry);
        entry = &(*entry)->older;
    }
    *entry = pin->older;
    unlock_list();

    free_pin(pin);
    *handle = NULL;
}

int pins_find(const char *endpoints, const char *dataset, json_t **fingerprint, struct error *err) {
    TRY(prepare_for_forks(err));

    lock_list();
    const pin_t *oldest = NULL;
    for (const pin_t *pin = newest; pin; pin = pin->older) {
        if (strcmp(pin->endpoints, endpoints) == 0 && strcmp(pin->dataset, dataset) == 0)
            oldest = pin;
    }
    bool found = oldest != NULL;
    *fingerprint = found ? json_string(oldest->fingerprint) : NULL;
    unlock_list();

    return found && !*fingerprint ? error_memory(err) : 0;
}
