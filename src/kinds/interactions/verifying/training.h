/* training: checks the arrays that an interactions index from outside has only for training, and
 * the counts in its info, against its pairs. It takes 4 bytes of memory for each item. */
#pragma once
#include "kinds/interactions/verifying/splits.h"

int verify_training_arrays(const struct verify_job *job, const struct checked_splits *all,
                           struct error *err);
