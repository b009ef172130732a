/* results: the errors that several of the client's modules report, and the copying of results to
 * the caller of a public function. It keeps no state, so any thread may call it. */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "feeder.h"

/* Fills err and returns -ETIMEDOUT. endpoints is the text that the message shows. */
int results_timed_out(const char *endpoints, double timeout_seconds, struct error *err);

/* For a blocking call that has just failed and set errno. Returns -EINTR if a signal handler ran,
 * and otherwise -EIO. */
int results_wait_failed(struct error *err);

/* Returns rc. If rc is a failure and error is not NULL, copies the message from err to error. */
int results_export_error(int rc, const struct error *err, struct feeder_error *error);

/* Sets *json to the value as ASCII JSON, which the caller frees. */
int results_export_json(const json_t *value, char **json, struct error *err);
