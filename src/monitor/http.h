/* http: serves /metrics and the health checks, with libmicrohttpd on the daemon's loop. Loop thread
 * only. */
#pragma once
#include "monitor/service.h"

typedef struct http http_t;

/* Listens on address, a HOST:PORT that the config has checked. service must outlive the server. */
int http_open(http_t **http, uv_loop_t *loop, const char *address, const struct service *service,
              struct error *err);

/* Call a few times a second, so that silent connections time out. Does nothing for NULL. */
void http_tick(http_t *http);

/* Clears *http, which may be NULL already. The loop must run once more, to free the server. */
void http_close(http_t **http);
