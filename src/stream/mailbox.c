#include "stream/mailbox.h"

/* Turns the list round, so that mail is delivered in the order posted. */
static struct mail *oldest_first(struct mail *newest) {
    struct mail *reversed = NULL;
    while (newest) {
        struct mail *mail = newest;
        newest = mail->next;
        mail->next = reversed;
        reversed = mail;
    }
    return reversed;
}

static void deliver_all(uv_async_t *wake) {
    struct mailbox *mailbox = wake->data;
    struct mail *mail = oldest_first(atomic_exchange(&mailbox->newest, NULL));
    while (mail) {
        struct mail *next = mail->next; /* deliver may free the mail, or post it again */
        mail->deliver(mail);
        mail = next;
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
    /* A failed exchange puts the list's new head in mail->next. */
    while (!atomic_compare_exchange_weak(&mailbox->newest, &mail->next, mail)) continue;
    uv_async_send(&mailbox->wake);
}

void mailbox_close(struct mailbox *mailbox) {
    deliver_all(&mailbox->wake);
    uv_close((uv_handle_t *)&mailbox->wake, NULL);
}
