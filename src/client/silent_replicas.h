/* silent_replicas: the replicas that this process has found silent within the last minute, so that
 * its new streams need not each wait for them. Any thread may call these. */
#pragma once
#include <stdbool.h>

void silent_replicas_add(const char *endpoint);
void silent_replicas_remove(const char *endpoint);
bool silent_replicas_has(const char *endpoint);
