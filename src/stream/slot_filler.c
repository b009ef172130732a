#include "stream/slot_filler.h"

#include "base/clock.h"

/* A piece is halved if it takes longer than this, and doubled if it takes under a quarter of it. */
static const double PIECE_SECONDS = POOL_SLICE_SECONDS / 2;

struct slice {
    struct slot_filler *filler;
    struct slot *slot;
    enum pool_progress progress;
};

void slot_filler_init(struct slot_filler *filler, const struct plan *plan,
                      const struct shared_ring *shared) {
    *filler = (struct slot_filler){.plan = plan, .shared = shared, .piece_rows = 1};
}

void slot_filler_begin(const struct slot_filler *filler, struct slot *slot, struct cursor start,
                       uint64_t count) {
    slot->bundle.start = start;
    slot->bundle.count = count;
    bundle_begin(&slot->bundle, filler->plan);
    atomic_store(&slot->next_row, 0);
}

/* Several workers may do this at once. Whichever of their values stays is good enough. */
static void adapt_piece(struct slot_filler *filler, uint64_t piece, uint64_t rows, double seconds) {
    if (seconds > PIECE_SECONDS && piece > 1)
        atomic_store(&filler->piece_rows, piece / 2);
    else if (seconds < PIECE_SECONDS / 4 && rows == piece)
        atomic_store(&filler->piece_rows, 2 * piece);
}

/* Only a bundle's last batch is shared among workers, so one worker alone starts each batch. */
static void fill_for_a_while(void *context) {
    struct slice *slice = context;
    const struct plan *plan = slice->filler->plan;
    struct slot *slot = slice->slot;
    struct bundle *bundle = &slot->bundle;
    double now = clock_seconds();
    double deadline = now + POOL_SLICE_SECONDS;
    while (now < deadline) {
        uint64_t piece = atomic_load(&slice->filler->piece_rows);
        uint64_t first = atomic_fetch_add(&slot->next_row, piece);
        if (first >= bundle_batch_rows(bundle)) {
            if (!bundle_start_batch(bundle, plan)) return;
            first = 0;
            atomic_store_explicit(&slot->next_row, piece, memory_order_relaxed);
        }
        uint64_t end = MIN(first + piece, bundle_batch_rows(bundle));
        bundle_fill_rows(bundle, plan, first, end);
        double before = now;
        now = clock_seconds();
        adapt_piece(slice->filler, piece, end - first, now - before);
    }
    bool is_last_batch = bundle->started == bundle->count;
    if (!is_last_batch)
        slice->progress = POOL_MORE;
    else if (atomic_load(&slot->next_row) < bundle_batch_rows(bundle))
        slice->progress = POOL_DIVISIBLE;
}

enum pool_progress slot_filler_run(struct slot_filler *filler, struct slot *slot) {
    if (atomic_load(&slot->unwanted)) return POOL_FINISHED;
    if (slot->populated < slot->bundle.capacity) {
        if (shared_ring_populate(filler->shared, slot->bundle.data, &slot->populated))
            return POOL_MORE;
        atomic_store(&filler->out_of_memory, true);
        return POOL_FINISHED;
    }
    struct slice slice = {.filler = filler, .slot = slot, .progress = POOL_FINISHED};
    bool is_sound = plan_read(filler->plan, fill_for_a_while, &slice);
    return is_sound ? slice.progress : POOL_FINISHED;
}
