/* health: the answers to load balancers and to Kubernetes' probes. Loop thread only.
 * Each check writes a text for people, and returns whether it passes. */
#pragma once
#include "monitor/service.h"

/* Notices that the start is over. Call it a few times a second, and before a reload. */
void health_note_start(struct service *service);

/* Passes if any dataset is served, so that one that fails does not take the others with it. */
bool health_write_serving(FILE *out, const struct service *service);

/* The same, but it first waits for every dataset to load or fail. A reload does not undo that. */
bool health_write_ready(FILE *out, const struct service *service);

/* Passes if the dataset of this name is served. */
bool health_write_dataset(FILE *out, const struct service *service, const char *name);
