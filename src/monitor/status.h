/* status: a snapshot of the daemon, its datasets and its streams, as the protocol describes it. */
#pragma once
#include "monitor/service.h"

json_t *status_of(const struct service *service);
