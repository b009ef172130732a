#include "stream/mailbox.h"

static void deliver_all(uv_async_t *wake) {
    struct mailbox *mailbox = wake->data;
    struct mail *oldest = NULL;
    for (struct mail *mail = atomic_exchange(&mailbox->newest, NULL), *next; mail; mail = next) {
        next = mail->next;
        mail->next = oldest;
        oldest = mail;
    }
    for (struct mail *next; oldest; oldest = next) {
        next = oldest->next;
        oldest->deliver(oldest);
    }
}

int mailbox_init(struct mailbox *mailbox, uv_loop_t *loop) {
    atomic_init(&mailbox->newest, NULL);
    mailbox->wake.data = mailbox;
    return uv_async_init(loop, &mailbox->wake, deliver_all);
}

void mailbox_post(struct mailbox *mailbox, struct mail *mail, void (*deliver)(struct mail *mail)) {
    mail->deliver = deliver;
    mail->next = atomic_load(&mailbox->newest);
    while (!atomic_compare_exchange_weak(&mailbox->newest, &mail->next, mail)) continue;
    uv_async_send(&mailbox->wake);
}

void mailbox_close(struct mailbox *mailbox) {
    deliver_all(&mailbox->wake);
    uv_close((uv_handle_t *)&mailbox->wake, NULL);
}
