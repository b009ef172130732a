/* reply: one message from the daemon, and the check that it has the fields that docs/protocol.md
 * promises. Whoever receives a reply owns it. */
#pragma once
#include <zmq.h>

#include "wire/message.h"

struct reply {
    json_t *header;
    int source_fd;     /* of the connection that it came by */
    zmq_msg_t payload; /* the bytes of a bundle; empty in any other reply */
};

/* Takes the message that is waiting in the socket. After success, call reply_free. */
int reply_read(struct reply *reply, void *socket, struct error *err);
void reply_free(struct reply *reply);

/* ZeroMQ's messages may not be copied as structs. from needs no freeing afterwards. */
void reply_move(struct reply *to, struct reply *from);

bool reply_has_type(const struct reply *reply, const char *type);

/* Returns -EPROTO unless the reply is of this type, and has the fields that the client needs. */
int reply_check(const struct reply *reply, const char *type, struct error *err);
