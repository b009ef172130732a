/* batch: cuts a bundle from the daemon into the batches that the user gets. A bundle is one reply
 * with one or more consecutive batches; docs/protocol.md gives its layout.
 *
 * The bytes are copied once, to aligned memory that all the batches share. The stream and each
 * batch that has been handed out hold a reference to the bundle, and any thread may drop one. Only
 * the stream's thread takes batches. batch.c also has the feeder_batch_ functions of feeder.h. */
#pragma once
#include "feeder.h"
#include "wire/message.h"

typedef struct received_bundle received_bundle_t;

/* Returns -EPROTO unless columns, the list in an "opened" reply, describes columns that a batch can
 * have. There may be any number of them, and any of their sizes may vary from batch to batch. */
int received_bundle_check_columns(const json_t *columns, struct error *err);

/* Copies the bytes of the bundle with this "data" header, or returns -EPROTO if they do not match
 * columns. The caller gets one reference. After a failure, *bundle is NULL. */
int received_bundle_new(received_bundle_t **bundle, json_t *columns, json_t *header,
                        struct span bytes, struct error *err);

/* The next batch, which holds a reference of its own. NULL if there is no bundle, or if all its
 * batches have been taken. */
feeder_batch_t *received_bundle_take(received_bundle_t *bundle);

/* Whether the batch that was taken last is the last of its epoch. */
bool received_bundle_ended_epoch(const received_bundle_t *bundle);

/* Drops a reference, if there is a bundle, and clears *bundle. */
void received_bundle_release(received_bundle_t **bundle);
