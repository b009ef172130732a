/* agreement: whether datasets can be the parts of one mixture. Each refusal names the parts. */
#pragma once
#include "batch/version.h"

/* They must be of one kind, and an id must mean the same in all of them. It reads no array. */
int agreement_check_data(struct version *const *versions, size_t count, struct error *err);

/* A part's rows must be independent of their batch, and have the columns of the first part. */
int agreement_check_plan(const char *name, const struct kind_plan *plan, const char *first_name,
                         const struct kind_plan *first, struct error *err);

#define SOURCE_COLUMN "source"
