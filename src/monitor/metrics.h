/* metrics: the daemon's figures, in the text format of Prometheus. Label values come only from the
 * config and from fixed lists, never from clients. Loop thread only. */
#pragma once
#include "monitor/service.h"

/* Writes the whole /metrics page. */
void metrics_write(FILE *out, const struct service *service);
