/* listen_address: decides whether the daemon may listen on an endpoint. */
#pragma once
#include "wire/endpoint.h"

/* Checks the endpoint in text and writes it in the form that ZeroMQ binds. A relative ipc path
 * starts at folder. A TCP host other than loopback is refused unless may_expose is set. */
int listen_address_resolve(struct endpoint *endpoint, const char *text, const char *folder,
                           bool may_expose, struct error *err);
