/* first_records: builds the schema of a JSON file from its first records, while it is started. */
#pragma once
#include "source/formats/json/schema.h"

/* There must be at least one record, and they lie in the reader's pending text. The schema must be
 * empty. This also writes the reader's description. */
int json_first_records_read(struct json_schema *schema, struct reader *reader,
                            const struct span *records, size_t count, struct error *err);
