/* side_table: user_features and item_features, which are files with a row of fields for each user
 * or item. The index gets "<key>.rows": a row as in field_rows.h for each id, and then one for
 * padding. */
#pragma once
#include "kinds/interactions/indexing/final_ids.h"

struct side_table {
    const char *noun;   /* "user" or "item" */
    const char *key;    /* in the config and in the info */
    const char *prefix; /* of the batch's columns */
    const char *ids_column, *dense_column;
};

extern const struct side_table side_tables[SIDE_TABLES];

/* Checks the map of a side table's config keys. */
int side_table_check(const struct side_table *table, const json_t *map, struct error *err);

/* Reads a side table and writes it. names are those of the event ids. */
int side_table_write(const struct side_table *table, const json_t *map, const struct id_table *ids,
                     const struct strtab *names, const struct index_job *job, struct error *err);
