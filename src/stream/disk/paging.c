#include "stream/disk/paging.h"

#include "stream/disk/residency.h"

enum { QUIET_SLOTS = 32 }; /* without a read, after which a stream is no longer cold */

/* One window is in use while the next is read, and both must fit in this much of index_memory. */
static const double WINDOWS_SHARE = 0.75;

static bool reads_ahead(const struct paging *paging) {
    return paging->is_cold && paging->steps > 0;
}

/* Most daemons never need the second pool. If it cannot be had, the stream stays in the first. */
static void become_cold(struct stream *stream) {
    struct streams *streams = stream->streams;
    struct paging *paging = &stream->paging;
    paging->quiet_slots = 0;
    if (paging->is_cold) return;
    size_t workers = (size_t)streams->settings->threads;
    struct error err;
    if (!streams->disk_pool && pool_new_in_background(&streams->disk_pool, workers, &err) < 0)
        return;
    paging->is_cold = true;
    paging->has_asked = false;
}

static bool windows_fit(const struct stream *stream) {
    double window_bytes = read_ahead_window_bytes(&stream->plan);
    double memory = (double)stream->streams->settings->index_memory;
    if (2 * window_bytes <= WINDOWS_SHARE * memory) return true;
    log_write(LOG_INFO,
              "%s: a stream is read row by row, as two of its windows of %.0f MiB are too much for "
              "index_memory; lower shuffle_block or shuffle_window",
              stream->name.text, window_bytes / (1 << 20));
    return false;
}

/* Without reading ahead, an order that has runs is best served by the kernel's own. */
static void review_residency(struct stream *stream) {
    struct paging *paging = &stream->paging;
    const struct plan *plan = &stream->plan;
    if (paging->is_beyond_memory) return;
    if (!residency_is_beyond_memory(plan, stream->streams->settings->index_memory)) return;
    paging->is_beyond_memory = true;
    bool has_runs = read_ahead_has_runs(plan);
    if (read_ahead_is_possible(plan)) {
        paging->by_runs = has_runs && windows_fit(stream);
        paging->steps = read_ahead_steps(plan, paging->by_runs);
    }
    paging->holds_single_reads = paging->steps > 0 || !has_runs;
    if (paging->holds_single_reads) residency_hold_single_reads(plan);
}

/* Counts what the workers have read since the last call, and returns whether there was any. */
static bool take_disk_use(struct stream *stream) {
    struct disk_totals totals = disk_use_take(&stream->paging.use);
    if (totals.seconds == 0 && totals.bytes == 0) return false;
    meter_used_disk(&stream->meter, totals.bytes, totals.seconds);
    residency_note_read(&stream->plan, totals.bytes);
    become_cold(stream);
    review_residency(stream);
    return true;
}

bool paging_open(struct stream *stream) {
    stream->paging.account.group = &stream->job_share->disk_account;
    if (!residency_is_beyond_memory(&stream->plan, stream->streams->settings->index_memory))
        return false;
    become_cold(stream);
    return true;
}

void paging_start(struct stream *stream, void (*resume)(struct stream *stream)) {
    stream->paging.resume = resume;
    take_disk_use(stream);
    review_residency(stream);
}

void paging_submit(struct stream *stream, struct pool_job *job) {
    if (stream->paging.is_cold)
        pool_submit(stream->streams->disk_pool, &stream->paging.account, job);
    else
        pool_submit(stream->streams->pool, &stream->account, job);
}

void paging_note_slot(struct stream *stream) {
    struct paging *paging = &stream->paging;
    if (take_disk_use(stream) || !paging->is_cold) return;
    paging->quiet_slots++;
    if (paging->quiet_slots >= QUIET_SLOTS) paging->is_cold = false;
}

static void on_asked(struct mail *mail) {
    struct stream *stream = CONTAINER_OF(mail, struct stream, paging.mail);
    struct paging *paging = &stream->paging;
    paging->is_reading = false;
    if (stream_has_ended(stream)) return;
    paging->asked = plan_advance(&stream->plan, paging->request.start, paging->request.steps);
    take_disk_use(stream);
    paging->resume(stream);
}

/* These two run on a worker. */
static enum pool_progress read_slice(struct pool_job *job) {
    struct stream *stream = CONTAINER_OF(job, struct stream, paging.job);
    struct paging *paging = &stream->paging;
    uint64_t pieces = read_ahead_piece_count(&stream->plan, &paging->request);
    uint64_t piece = atomic_fetch_add(&paging->next_piece, 1);
    if (piece >= pieces || atomic_load(&stream->closed)) return POOL_FINISHED;
    struct disk_mark mark = disk_use_mark();
    read_ahead_piece(&stream->plan, &paging->request, piece);
    disk_use_add(&paging->use, mark);
    return piece + 1 < pieces ? POOL_DIVISIBLE : POOL_FINISHED;
}

static void hand_back(struct pool_job *job) {
    struct stream *stream = CONTAINER_OF(job, struct stream, paging.job);
    mailbox_post(stream->streams->mailbox, &stream->paging.mail, on_asked);
}

void paging_read_ahead(struct stream *stream) {
    struct paging *paging = &stream->paging;
    const struct plan *plan = &stream->plan;
    if (!reads_ahead(paging) || paging->is_reading) return;
    if (!paging->has_asked) paging->asked = stream->next_fill;
    if (cursor_before(plan_advance(plan, stream->next_fill, paging->steps), paging->asked)) return;
    paging->request = (struct read_ahead){
        .start = paging->asked,
        .steps = MIN(paging->steps, plan_steps_left(plan, paging->asked.position)),
        .by_runs = paging->by_runs,
        .is_first = !paging->has_asked};
    paging->has_asked = true;
    paging->is_reading = true;
    atomic_store(&paging->next_piece, 0);
    paging->job = (struct pool_job){.run_slice = read_slice, .done = hand_back};
    paging_submit(stream, &paging->job);
}

/* A slot gets no more steps than are read at a time, so that their pages are still there. */
uint64_t paging_allow(const struct stream *stream, uint64_t steps) {
    const struct paging *paging = &stream->paging;
    if (!reads_ahead(paging)) return steps;
    if (!paging->has_asked) return 0;
    steps = MIN(steps, paging->steps);
    struct cursor end = plan_advance(&stream->plan, stream->next_fill, steps);
    return cursor_before(paging->asked, end) ? 0 : steps;
}
