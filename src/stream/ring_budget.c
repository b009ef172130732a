#include "stream/ring_budget.h"

#include <assert.h>

bool ring_budget_has_room(const struct ring_budget *budget, size_t bytes) {
    for (; budget; budget = budget->whole)
        if (budget->reserved + budget->lent + bytes > budget->limit) return false;
    return true;
}

static const char *key_of(const struct ring_budget *budget) {
    return budget->whole ? "client_ring_memory" : "ring_memory";
}

int ring_budget_check(const struct ring_budget *own, size_t bytes, struct error *err) {
    for (const struct ring_budget *budget = own; budget; budget = budget->whole) {
        if (bytes <= budget->limit) continue;
        return error_set(err, -E2BIG,
                         "this stream needs %zu bytes for two bundles, more than %s (%zu); raise "
                         "that, or lower batch_size",
                         bytes, key_of(budget), budget->limit);
    }
    for (const struct ring_budget *budget = own; budget; budget = budget->whole) {
        if (budget->reserved + bytes <= budget->limit) continue;
        return error_set(err, -EBUSY,
                         "this stream needs %zu bytes, and other streams%s%s hold %zu of %s (%zu); "
                         "raise that, lower batch_size or close a stream",
                         bytes, budget->whole ? " of " : "", budget->whole ? budget->client : "",
                         budget->reserved, key_of(budget), budget->limit);
    }
    return 0;
}

static size_t *part_of(struct ring_budget *budget, bool is_loan) {
    return is_loan ? &budget->lent : &budget->reserved;
}

void ring_budget_take(struct ring_budget *budget, size_t bytes, bool is_loan) {
    for (; budget; budget = budget->whole) *part_of(budget, is_loan) += bytes;
}

void ring_budget_give_back(struct ring_budget *budget, size_t bytes, bool is_loan) {
    for (; budget; budget = budget->whole) {
        assert(*part_of(budget, is_loan) >= bytes);
        *part_of(budget, is_loan) -= bytes;
    }
}
