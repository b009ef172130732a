/* wanted_data: finds the dataset, or the parts of the mixture, that a request names, in the
 * versions that it asks for. Loop thread only. */
#pragma once
#include "batch/mixture/mixture.h"
#include "monitor/service.h"

struct wanted_data {
    struct mixture *mixture;                    /* which the caller owns, or NULL for one dataset */
    struct version *versions[MIXER_PART_LIMIT]; /* borrowed: the one, or one for each part */
};

/* Fails with -EAGAIN while any of them is loading. After a failure there is nothing to free. */
int wanted_data_find(struct wanted_data *wanted, const struct service *service,
                     const struct address *from, const json_t *request, struct error *err);

/* Whether the client may know of all the datasets that the request names. */
bool wanted_data_is_known(const struct service *service, const struct address *from,
                          const json_t *request);
