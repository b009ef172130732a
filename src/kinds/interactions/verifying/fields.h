/* fields: checks the events' values and the side tables of an interactions index from outside.
 * indexing/field_rows.h describes their rows. */
#pragma once
#include "kinds/interactions/verifying/splits.h"

int verify_interaction_fields(const struct verify_job *job, const struct checked_splits *all,
                              struct error *err);
