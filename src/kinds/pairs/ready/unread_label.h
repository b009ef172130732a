/* unread_label: notices files of scored pairs whose config has left out the key 'label'. */
#pragma once
#include "kinds/kind.h"

/* Warns if the first training rows differ in a column with a name that labels often have. */
int warn_of_unread_label(const struct index_job *job, struct error *err);
