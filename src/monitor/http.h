/* http: /metrics and /healthz, served by libmicrohttpd on the loop. */
#pragma once
#include "monitor/service.h"

typedef struct http http_t;

/* address is host:port. */
int http_open(http_t **http, uv_loop_t *loop, const char *address, const struct service *service,
              struct error *err);

/* Call a few times a second, for time-outs. Both do nothing for NULL. */
void http_tick(http_t *http);
void http_close(http_t **http);
