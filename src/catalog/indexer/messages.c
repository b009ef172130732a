#include "catalog/indexer/messages.h"

#include <stdio.h>

void send_message(json_t *message) {
    json_dumpf(message, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(message);
}

void send_warning(const char *dataset, struct error *cause) {
    error_prefix(cause, "%s: ", dataset);
    send_message(json_pack("{ss}", "warning", cause->message));
}

void send_progress(const char *text) {
    send_message(json_pack("{ss}", "progress", text));
}

void send_waits(void) {
    send_message(json_pack("{sb}", "waits", true));
}

void send_remarks(const char *dataset, const struct report *remarks) {
    if (!json_array_size(remarks->notes)) return;
    send_message(json_pack("{sOss}", "remarks", remarks->notes, "dataset", dataset));
}
