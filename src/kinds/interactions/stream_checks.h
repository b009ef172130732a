/* stream_checks: refuses the options of an interactions stream that do not go together. */
#pragma once
#include "kinds/interactions/interactions.h"

/* The stream's arrays must have been found. */
int stream_checks_run(const struct kind_plan *plan, const struct interactions_plan *stream,
                      struct error *err);
