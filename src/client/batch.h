/* batch: a received bundle, copied once to aligned memory and handed out as batches that share it.
 */
#pragma once
#include "client/link.h"

typedef struct delivery delivery_t;

/* columns is the list from the opened reply. The caller holds one reference. */
int delivery_new(delivery_t **delivery, const json_t *columns, struct reply *reply,
                 struct error *err);

/* The next batch, which holds a reference of its own; NULL when all have been handed out. */
feeder_batch_t *delivery_next(delivery_t *delivery);

/* Whether the batch that was handed out last is the last of its epoch. */
bool delivery_ended_epoch(const delivery_t *delivery);

/* Drops a reference, if there is one, and clears *delivery. */
void delivery_release(delivery_t **delivery);
