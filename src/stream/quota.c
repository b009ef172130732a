#include "stream/quota.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static size_t memory_limit(const struct server_settings *settings) {
    bool is_limited = settings->client_ring_memory != OPTION_UNSET;
    return is_limited ? (size_t)settings->client_ring_memory : SIZE_MAX;
}

struct quota *quota_find(const struct quota_list *list, const struct client_name *client) {
    struct quota *quota;
    LIST_FOREACH(quota, list, link) {
        if (strcmp(quota->client.text, client->text) == 0) return quota;
    }
    return NULL;
}

struct quota *quota_hold(struct quota_list *list, const struct client_name *client,
                         struct ring_budget *whole, const struct server_settings *settings) {
    struct quota *quota = quota_find(list, client);
    if (!quota) {
        quota = malloc(sizeof *quota);
        if (!quota) return NULL;
        *quota = (struct quota){
            .client = *client,
            .budget = {.limit = memory_limit(settings),
                       .whole = whole,
                       .client = quota->client.text},
        };
        LIST_INSERT_HEAD(list, quota, link);
    }
    quota->holders++;
    return quota;
}

void quota_release(struct quota **handle) {
    struct quota *quota = *handle;
    *handle = NULL;
    assert(quota->holders > 0);
    quota->holders--;
    if (quota->holders > 0) return;
    assert(quota->open_streams == 0 && quota->budget.reserved == 0 && quota->budget.lent == 0);
    LIST_REMOVE(quota, link);
    free(quota);
}

void quota_apply_settings(const struct quota_list *list, const struct server_settings *settings) {
    struct quota *quota;
    LIST_FOREACH(quota, list, link) {
        quota->budget.limit = memory_limit(settings);
    }
}
