/* sequence: training rows that each hold a window of one user's events, for models such as SASRec
 * and BERT4Rec.
 *
 * A window has `history` places, each with an input and a target. Without a mask, the input is one
 * event and the target is the next, so a user's first event is no target. With one, they are the
 * same event, and only the hidden inputs have targets. Windows are cut back from the user's latest
 * event, so only the oldest can be short. It is padded on the left. Samples are numbered by user,
 * and then from the oldest window. */
#pragma once
#include "kinds/interactions/interactions.h"

/* Counts the samples, and adds the columns that only this shape has. */
int sequence_plan(struct kind_plan *plan, struct interactions_plan *stream, struct error *err);
