/* metrics: the daemon's figures, in the text format of Prometheus. Label values come only from the
 * config and from fixed lists, never from clients. */
#pragma once
#include "monitor/service.h"

void metrics_write(FILE *out, const struct service *service);
