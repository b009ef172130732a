/* ring_budget: the memory that rings may have. There is one budget for the daemon, and within that
 * one for each client. Loop thread only. */
#pragma once
#include "base/error.h"

/* In bytes. reserved never exceeds the limit that held when it grew. With lent it may, until the
 * rings have been shrunk. */
struct ring_budget {
    size_t limit;
    size_t reserved; /* in the slots that each ring always has */
    size_t lent;     /* in the extra slots */

    struct ring_budget *whole; /* the daemon's, if this is a client's; else NULL */
    const char *client;        /* its name, for messages */
};

/* The functions apply to a budget, and to the whole that it is a part of. */

bool ring_budget_has_room(const struct ring_budget *budget, size_t bytes);

static inline bool ring_budget_exceeded(const struct ring_budget *budget) {
    return !ring_budget_has_room(budget, 0);
}

/* Fails with -EBUSY if what is reserved leaves no room for so many more bytes, and with -E2BIG if
 * there never could be any. What is lent does not count. */
int ring_budget_check(const struct ring_budget *budget, size_t bytes, struct error *err);

void ring_budget_take(struct ring_budget *budget, size_t bytes, bool is_loan);
void ring_budget_give_back(struct ring_budget *budget, size_t bytes, bool is_loan);
