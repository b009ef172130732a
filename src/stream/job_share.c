#include "stream/job_share.h"

#include <stdlib.h>

static struct digest identity_of(const struct plan *plan) {
    const struct stream_options *options = &plan->options;
    struct digest digest = digest_of(&options->world_size, sizeof options->world_size);
    const char *dataset =
        plan->mixture ? "" : plan->parts[0].version->name; /* parts may be added */
    const char *texts[] = {dataset, options->split, options->job ? options->job : ""};
    for (size_t i = 0; i < COUNT_OF(texts); i++) digest_chain(&digest, texts[i], strlen(texts[i]));
    return digest;
}

struct job_share *job_share_hold(struct job_shares *shares, const struct plan *plan) {
    struct digest identity = identity_of(plan);
    struct job_share *share;
    LIST_FOREACH(share, &shares->list, link) {
        if (memcmp(&share->identity, &identity, sizeof identity) == 0) break;
    }
    if (!share) {
        share = malloc(sizeof *share);
        if (!share) return NULL;
        *share = (struct job_share){.identity = identity,
                                    .account.group = &shares->account,
                                    .disk_account.group = &shares->disk_account};
        LIST_INSERT_HEAD(&shares->list, share, link);
    }
    share->holders++;
    return share;
}

void job_share_release(struct job_share **handle) {
    struct job_share *share = *handle;
    *handle = NULL;
    if (!share) return;
    share->holders--;
    if (share->holders > 0) return;
    LIST_REMOVE(share, link);
    free(share);
}
