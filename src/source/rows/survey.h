/* survey: looks for what is wrong only when the files of a dataset are seen together, such as ids
 * that one file spells 7 and another 7.0. Each file has a survey of its own, which examines a
 * sample of each block. At the end of the file, its examples go to the one survey of the dataset,
 * which warns. A survey is for one thread at a time. */
#pragma once
#include "source/request.h"

/* All zeros is a new survey. Each object has strings that say where something was first seen. */
struct survey {
    json_t *whole_ids, *float_ids; /* by id_noun */
    json_t *time_units;            /* by the unit's name */
    json_t *absent_fields, *present_fields;
    json_t *split_lacks, *split_has; /* the same for the split that is being read */
};

/* For a file's survey: examines a block that is being committed. */
void survey_add_block(struct survey *survey, const struct source_request *request,
                      const struct source_block *block);

/* For a format whose records may leave fields out: notes whether any record of a file had a field
 * that the config names. */
void survey_add_field(struct survey *survey, struct span name, bool is_present, const char *path);

/* What a file's survey has seen, as a new object. NULL if out of memory. */
json_t *survey_examples(const struct survey *survey);

/* Adds a file's examples to the dataset's survey, and warns if they disagree with earlier ones. */
void survey_add_file(struct survey *survey, const json_t *examples, struct report *report);

/* Warns of each such field that no file of the split has had. */
void survey_end_split(struct survey *survey, struct report *report, const char *split);

/* Fails if there is a field that no file had, since its name is then surely wrong. */
int survey_check_fields(const struct survey *survey, struct error *err);

void survey_free(struct survey *survey);
