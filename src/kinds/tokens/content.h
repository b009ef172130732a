/* content: what the rows of a tokens dataset hold, and which columns that takes. */
#pragma once
#include "kinds/tokens/tokens.h"

/* The places of the columns in a block, for each content. */
enum { TEXT_COLUMN };
enum { MESSAGES_COLUMN, TOOLS_COLUMN, SYSTEM_COLUMN };
enum { PROMPT_COLUMN, COMPLETION_COLUMN };
enum { IDS_COLUMN, ATTENTION_COLUMN, LOSS_MASK_COLUMN, LABELS_COLUMN, MOST_CONTENT_COLUMNS };

struct content {
    enum tokens_content type;
    struct source_column columns[MOST_CONTENT_COLUMNS];
    size_t column_count;
};

/* Refuses config keys that contradict each other. *culprit is then the key at fault. */
int content_check_keys(const struct tokens_settings *settings, const char **culprit,
                       struct error *err);

/* Takes the content that the keys name, or else the one whose columns the first file has. */
int content_find(struct content *content, const struct index_job *job, struct error *err);

/* A request for the content's columns. */
struct source_request content_request(const struct content *content, const struct index_job *job);
