/* pins: keeps a process on one version of a dataset for as long as it has a stream open on it, so
 * that its later streams, infos and lookups agree with that stream even after the daemon reloads.
 *
 * Each open stream owns one pin. All pins are in one list for the process, behind a lock, so any
 * thread may call these functions. A forked child inherits the pins along with the streams. */
#pragma once
#include <jansson.h>

#include "base/error.h"

typedef struct pin pin_t;

/* Records that a stream is open on the version that its info gives, or on those of its mixture's
 * parts. endpoints is the name of its replicas (replicas.h). If *pin is set, that is brought up to
 * date. */
int pins_set(pin_t **pin, const char *endpoints, const char *dataset, const json_t *info,
             struct error *err);

/* Removes and frees the pin, if there is one, and clears *pin. */
void pins_remove(pin_t **pin);

/* Sets *fingerprint to that of the oldest open stream on the dataset, as a JSON string that the
 * caller releases, or to NULL if there is no such stream. For a mixture it has those of the parts
 * that have one, and maybe of other datasets. */
int pins_find(const char *endpoints, const char *dataset, json_t **fingerprint, struct error *err);
