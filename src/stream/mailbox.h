/* mailbox: lets any thread have a function run on the loop. Posting takes no lock and allocates
 * nothing, as ZeroMQ's free callback requires. */
#pragma once
#include <stdatomic.h>
#include <uv.h>

/* Embedded in the sender's struct. The sender must not touch that once it has posted. */
struct mail {
    struct mail *next;
    void (*deliver)(struct mail *mail);
};

struct mailbox {
    _Atomic(struct mail *) newest;
    uv_async_t wake;
};

int mailbox_init(struct mailbox *mailbox, uv_loop_t *loop); /* a libuv error code */
void mailbox_post(struct mailbox *mailbox, struct mail *mail, void (*deliver)(struct mail *mail));

/* Delivers what is left and closes. No thread may post any more. */
void mailbox_close(struct mailbox *mailbox);
