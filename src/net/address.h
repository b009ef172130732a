/* address: where a request came from, and so where its replies go. */
#pragma once
#include <zmq.h>

#include "net/client_name.h"
#include "net/users.h"
#include "wire/curve_key.h"

/* A client's connection, identified by ZeroMQ's routing id. */
struct peer {
    size_t size;
    unsigned char id[255];
};

struct address {
    struct peer peer;
    int64_t token; /* copied into replies, so the client can match them to its request */

    struct client_name client;
    bool is_local;                  /* it came through an ipc socket */
    struct credentials credentials; /* if so */
    struct curve_key key;           /* the client's public key; empty if its endpoint needs none */
};

/* Fills in who has sent a frame, as far as ZeroMQ knows it. The client is named by its user's
 * number or its host. uses_keys says whether TCP endpoints have CURVE keys. */
void address_read_sender(struct address *address, const zmq_msg_t *frame, bool uses_keys);
