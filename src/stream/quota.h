/* quota: what one client holds, over all of its streams. It exists while it has any, even closed
 * ones whose slots have yet to come back. Loop thread only. */
#pragma once
#include <sys/queue.h>

#include "config/config.h"
#include "net/client_name.h"
#include "stream/job_share.h"
#include "stream/ring_budget.h"

struct quota {
    struct client_name client;
    size_t open_streams;
    size_t
        open_bytes; /* that those have reserved; the budget also has what closed ones still hold */
    struct ring_budget budget;
    struct job_shares jobs;
    size_t holders;
    LIST_ENTRY(quota) link;
};

/* All zeros is an empty list. */
LIST_HEAD(quota_list, quota);

/* NULL if the client has no streams. */
struct quota *quota_find(const struct quota_list *list, const struct client_name *client);

/* Finds or adds a client's quota, and counts a holder. NULL if out of memory. */
struct quota *quota_hold(struct quota_list *list, const struct client_name *client,
                         struct ring_budget *whole, const struct server_settings *settings);

/* Clears *quota. */
void quota_release(struct quota **quota);

/* Puts a new value of client_ring_memory in force. */
void quota_apply_settings(const struct quota_list *list, const struct server_settings *settings);
