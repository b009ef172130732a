/* record: turns JSON objects into cells, one for each field of a schema. Each parse has a struct
 * json_record of its own, and uses it for all the records of its chunk. */
#pragma once
#include "source/formats/json/schema.h"

struct json_record {
    const struct json_schema *schema;
    json_parser_t *parser;
    bool is_ascii;      /* all the text that will be read is ASCII without NUL */
    struct cell *cells; /* by field; they last until the next record is read */

    struct array filled;     /* size_t: the fields that have been given a cell, in order */
    struct array items;      /* struct cell: those of all the lists, in the same order */
    size_t likely_member;    /* the one after the last, since keys mostly keep their order */
    struct array scratch[2]; /* for json_schema_find */
    struct span stray_key;   /* the last key that the schema has no field for */
    struct error *err;
};

/* Call json_record_free even after a failure. */
int json_record_init(struct json_record *record, const struct json_schema *schema, bool is_ascii,
                     struct error *err);
void json_record_free(struct json_record *record);

/* Reads one object, whose text lies in a reader's buffer. -EINVAL means that it is a bad row. */
int json_record_read(struct json_record *record, struct span text, struct error *err);
