#include "stream/opening.h"

#include <stdlib.h>
#include <string.h>

#include "batch/room.h"
#include "batch/state.h"
#include "stream/admission.h"
#include "stream/disk/paging.h"
#include "stream/flow.h"
#include "stream/job_check.h"
#include "stream/ring_setup.h"

/* A live trainer is asked to show itself this many times within idle_timeout, and at least once a
 * second, since a reload may shorten that. */
enum { SIGNS_PER_TIMEOUT = 4, LONGEST_KEEP_ALIVE_MS = 1000 };

/* A worker has this, and the stream's plan, from opening_start until on_planned. */
struct opening {
    struct stream *stream;
    json_t *saved_state; /* NULL to start at the beginning */
    bool is_beyond_memory;
    struct pool_job job;
    struct mail mail;

    /* The worker's results. */
    int rc;
    struct error error;
    struct cursor start;
    size_t largest_batch; /* of those that were measured, in bytes */

    struct error why_not_shared; /* if the client has asked for that in vain */
};

static double keep_alive_seconds(const struct server_settings *settings) {
    return (double)MIN(settings->idle_timeout_ms / SIGNS_PER_TIMEOUT, LONGEST_KEEP_ALIVE_MS) / 1000;
}

/* The fields of the protocol's opened message. */
static json_t *opened_fields(const struct opening *opening) {
    const struct stream *stream = opening->stream;
    const struct plan *plan = &stream->plan;
    const struct error *why_not_shared = &opening->why_not_shared;
    json_t *shared_memory = NULL;
    if (sharing_is_on(&stream->sharing)) {
        shared_memory = sharing_describe(&stream->sharing);
        if (!shared_memory) return NULL;
    }
    // clang-format off
    return json_pack("{so so sO sI sI sI sI sf so* ss*}",
                     "info", plan_info(plan),
                     "columns", layout_describe(&plan->layout),
                     "state", stream->state,
                     "samples", (json_int_t)plan->samples,
                     "steps", (json_int_t)plan_steps_left(plan, 0),
                     "window", (json_int_t)stream->sizes.window,
                     "bundle_size", (json_int_t)stream->sizes.ring.data_size,
                     "keep_alive", keep_alive_seconds(stream->streams->settings),
                     "shared_memory", shared_memory,
                     "no_shared_memory", why_not_shared->code ? why_not_shared->message : NULL);
    // clang-format on
}

/* The steps that need a prepared plan. */
static int finish(struct opening *opening, struct error *err) {
    struct stream *stream = opening->stream;
    TRY(opening->rc);
    stream->name = plan_name(&stream->plan);
    meter_take_weights(&stream->meter, &stream->plan);
    json_t *state = state_write(&stream->plan, opening->start);
    if (!state) return error_memory(err);
    struct joining_rank rank = job_rank_of(stream, state);
    int rc = job_check(stream->streams, &rank, err);
    stream->state = state; /* only now, so that it is not compared with itself */
    TRY(rc);
    return ring_setup_open(stream, opening->largest_batch, &opening->why_not_shared, err);
}

static void answer(struct opening *opening) {
    struct stream *stream = opening->stream;
    struct streams *streams = stream->streams;
    int rc = finish(opening, &opening->error);
    if (rc < 0) {
        stream_fail(stream, &opening->error);
        /* So that the client's next try may find room. */
        if (rc == -EBUSY) admission_find_dead_streams(streams);
        return;
    }
    log_write(LOG_DEBUG, "%s: opened a stream for %s with %s", stream->name.text,
              stream->address.client.text, options_show(stream->plan.resolved).text);
    flow_start(stream, opening->start, opened_fields(opening));
}

static void on_planned(struct mail *mail) {
    struct opening *opening = CONTAINER_OF(mail, struct opening, mail);
    struct stream *stream = opening->stream;
    stream->planning = false;
    if (!stream_has_ended(stream) && !stream_ends_if_damaged(stream)) answer(opening);
    json_decref(opening->saved_state);
    free(opening);
}

/* The functions from here to hand_back run on a worker. */

static int prepare(struct opening *opening, struct error *err) {
    struct plan *plan = &opening->stream->plan;
    TRY(plan_prepare(plan, err));
    if (opening->saved_state) TRY(state_read(plan, opening->saved_state, &opening->start, err));
    plan_change_weights(plan, opening->start);
    opening->largest_batch = opening->is_beyond_memory ? room_measure_first(plan, opening->start)
                                                       : room_measure(plan, opening->start);
    return 0;
}

static void read_index(void *context) {
    struct opening *opening = context;
    opening->rc = prepare(opening, &opening->error);
}

static enum pool_progress run_planning(struct pool_job *job) {
    struct opening *opening = CONTAINER_OF(job, struct opening, job);
    struct stream *stream = opening->stream;
    struct disk_mark mark = disk_use_mark();
    if (!atomic_load(&stream->closed)) plan_read(&stream->plan, read_index, opening);
    disk_use_add(&stream->paging.use, mark);
    return POOL_FINISHED;
}

static void hand_back(struct pool_job *job) {
    struct opening *opening = CONTAINER_OF(job, struct opening, job);
    mailbox_post(opening->stream->streams->mailbox, &opening->mail, on_planned);
}

int opening_start(struct streams *streams, const struct address *from, const struct plan *plan,
                  const json_t *request, struct error *err) {
    struct opening *opening = malloc(sizeof *opening);
    struct stream *stream = opening ? stream_add(streams, from, plan) : NULL;
    if (!stream) {
        free(opening);
        return error_memory(err);
    }
    stream->credit = (uint64_t)MAX(wire_int(request, "credit"), 0);
    stream->wants_sharing = strcmp(wire_text(request, "transport"), "shm") == 0;
    stream->may_grow = json_is_true(json_object_get(request, "may_grow"));
    json_t *state = json_object_get(request, "state");
    *opening = (struct opening){
        .stream = stream,
        .saved_state = json_is_null(state) ? NULL : json_incref(state),
        .is_beyond_memory = paging_open(stream),
        .job = {.run_slice = run_planning, .done = hand_back},
    };
    paging_submit(stream, &opening->job);
    return 0;
}
