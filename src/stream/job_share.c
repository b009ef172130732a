#include "stream/job_share.h"

#include <stdlib.h>

static int add_to_digest(const char *text, size_t size, void *digest) {
    digest_chain(digest, text, size);
    return 0;
}

static struct digest identity_of(const struct plan *plan) {
    const char *dataset =
        plan->mixture ? "" : plan->parts[0].version->name; /* parts may be added */
    struct digest digest = digest_of(dataset, strlen(dataset));
    const char *name;
    json_t *value;
    json_object_foreach (plan->resolved, name, value) {
        if (kind_names_include(KIND_NAMES("rank", "seed", "eval_seed"), name)) continue;
        digest_chain(&digest, name, strlen(name));
        json_dump_callback(value, add_to_digest, &digest, JSON_ENCODE_ANY);
    }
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
                                    .account = {.group = &shares->account, .takes_turns = true},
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
