/* messages: what an indexer tells the daemon. catalog/indexer.h describes each message. */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "base/report.h"

/* Takes ownership of message. */
void send_message(json_t *message);

/* Puts the dataset's name in front of the cause. */
void send_warning(const char *dataset, struct error *cause);

void send_progress(const char *text);
void send_waits(void);

/* Has the daemon log the notes of a report. */
void send_remarks(const char *dataset, const struct report *remarks);
