/* refusals: counts the error replies, and tells the operator who was refused. Loop thread only. */
#pragma once
#include "net/client_name.h"
#include "wire/message.h"

enum { REFUSAL_BUCKETS = 256 };

/* Starts as all zeros. */
struct refusals {
    uint64_t counts[WIRE_ERRORS]; /* for each row of wire_errors */
    /* By a hash of the client and the error: the clock_seconds before which that is not logged. */
    double quiet_until[REFUSAL_BUCKETS];
};

void refusals_record(struct refusals *refusals, const struct client_name *client,
                     const struct error *err);
