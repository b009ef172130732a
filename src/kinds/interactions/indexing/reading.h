/* reading: reads the files of an interactions dataset into its events. */
#pragma once
#include "kinds/interactions/indexing/events.h"

/* The column of users or of items, which has this name, or a usual one if name is NULL. */
struct source_column reading_id_column(enum interactions_side side, const char *name);

/* Fills events that have no rows yet. Call events_free after success or failure. */
int reading_run(struct events *events, const struct index_job *job,
                const struct interactions_cut *cut, struct error *err);
