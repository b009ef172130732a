/* metadata: what writers have noted beside an Arrow schema or field. These functions keep no state.
 */
#pragma once
#include <jansson.h>

#include "base/text.h"
#include "source/formats/arrow/abi.h"

/* The value under a key, or an empty span. It points into the schema. */
struct span arrow_metadata(const struct ArrowSchema *schema, const char *key);

/* The names of the columns that pandas' metadata calls the data frame's index. The caller owns the
 * array. NULL if there is no such metadata. */
json_t *arrow_frame_index_names(const struct ArrowSchema *schema);
