/* reading: reads the files of an interactions dataset into its events. */
#pragma once
#include "kinds/interactions/events.h"

/* Fills events that have no rows yet. Call events_free after success or failure. */
int reading_run(struct events *events, const struct index_job *job,
                const struct interactions_cut *cut, struct error *err);
