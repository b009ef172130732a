/* The pool's sharing of its workers. The outcomes depend on the order of events, not on speed. */
#include "base/pool.h"

#include <math.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/param.h>

#include "base/clock.h"
#include "unit.h"

struct test_job {
    struct pool_job job;
    struct pool_account account;
    int64_t slice_ms;
    atomic_int slices;
    double seconds; /* in its slices; to be read once the pool is gone */
    atomic_int running;
    atomic_bool *stop;
    sem_t *gate; /* that each slice waits at, or NULL */
    atomic_int done_count;
};

static struct test_job *test_job_of(struct pool_job *job) {
    return CONTAINER_OF(job, struct test_job, job);
}

static void count_done(struct pool_job *job) {
    test_job_of(job)->done_count++;
}

static void submit(pool_t *pool, struct test_job *job,
                   enum pool_progress (*run_slice)(struct pool_job *job)) {
    job->job = (struct pool_job){.run_slice = run_slice, .done = count_done};
    pool_submit(pool, &job->account, &job->job);
}

static pool_t *new_pool(size_t workers) {
    pool_t *pool;
    struct error err;
    assert_int_equal(pool_new(&pool, workers, &err), 0);
    return pool;
}

static void await_at_least(const atomic_int *value, int least) {
    for (int waited_ms = 0; *value < least; waited_ms++) {
        assert_true(waited_ms < 20000);
        clock_sleep_ms(1);
    }
}

static enum pool_progress sleep_until_stopped(struct pool_job *pool_job) {
    struct test_job *job = test_job_of(pool_job);
    double started_at = clock_seconds();
    if (job->slice_ms) clock_sleep_ms(job->slice_ms);
    /* A busy machine stretches a sleep, and the pool charges a slice only until it overruns. */
    job->seconds += MIN(clock_seconds() - started_at, 10 * POOL_SLICE_SECONDS);
    job->slices++;
    return *job->stop ? POOL_FINISHED : POOL_MORE;
}

/* If they took turns, the two would have run equally many slices. */
UNIT(an_account_with_short_slices_gets_more_of_them) {
    atomic_bool stop = false;
    struct test_job costly = {.slice_ms = 4, .stop = &stop};
    struct test_job light = {.stop = &stop};
    pool_t *pool = new_pool(1);
    submit(pool, &costly, sleep_until_stopped);
    submit(pool, &light, sleep_until_stopped);
    int head_start = costly.slices;
    await_at_least(&costly.slices, head_start + 20);
    stop = true;
    pool_destroy(&pool);
    assert_true(light.slices > 10 * (costly.slices - head_start));
    assert_int_equal(light.done_count + costly.done_count, 2);
}

UNIT(members_that_take_turns_pay_the_same_for_any_slice) {
    atomic_bool stop = false;
    struct pool_account group = {.takes_turns = true};
    struct test_job member = {.account.group = &group, .slice_ms = 3, .stop = &stop};
    pool_t *pool = new_pool(1);
    submit(pool, &member, sleep_until_stopped);
    await_at_least(&member.slices, 10);
    stop = true;
    pool_destroy(&pool);
    assert_int_equal(lround(member.account.used_seconds / POOL_SLICE_SECONDS), member.slices);
}

/* If time went by account, the lone one would have had an eighth as much as the group. */
UNIT(a_group_gets_no_more_time_for_having_more_members) {
    atomic_bool stop = false;
    struct pool_account group = {0};
    struct test_job members[8];
    struct test_job lone = {.slice_ms = 1, .stop = &stop};
    pool_t *pool = new_pool(1);
    submit(pool, &lone, sleep_until_stopped);
    for (size_t i = 0; i < 8; i++) {
        members[i] = (struct test_job){.account.group = &group, .slice_ms = 1, .stop = &stop};
        submit(pool, &members[i], sleep_until_stopped);
    }
    for (size_t i = 0; i < 8; i++) await_at_least(&members[i].slices, 10);
    stop = true;
    pool_destroy(&pool);
    double group_seconds = 0;
    for (size_t i = 0; i < 8; i++) group_seconds += members[i].seconds;
    assert_true(lone.seconds > group_seconds * 3 / 8);
}

static enum pool_progress wait_at_gate(struct pool_job *pool_job) {
    struct test_job *job = test_job_of(pool_job);
    job->running++;
    if (job->gate) sem_wait(job->gate);
    return POOL_FINISHED;
}

UNIT(slices_that_never_end_hold_up_no_other_account) {
    sem_t gate;
    sem_init(&gate, false, 0);
    struct test_job stuck[5] = {0};
    struct test_job light = {0};
    pool_t *pool = new_pool(2);
    for (size_t i = 0; i < 5; i++) {
        stuck[i].gate = &gate;
        submit(pool, &stuck[i], wait_at_gate);
    }
    submit(pool, &light, wait_at_gate);
    await_at_least(&light.done_count, 1);
    for (size_t i = 0; i < 5; i++) sem_post(&gate);
    pool_destroy(&pool);
    for (size_t i = 0; i < 5; i++) assert_int_equal(stuck[i].done_count, 1);
    sem_destroy(&gate);
}

static enum pool_progress divide_after_one_slice(struct pool_job *pool_job) {
    return test_job_of(pool_job)->slices++ == 0 ? POOL_DIVISIBLE : wait_at_gate(pool_job);
}

UNIT(a_divisible_job_gets_all_workers_and_no_more_and_is_done_once) {
    sem_t gate;
    sem_init(&gate, false, 0);
    struct test_job job = {.gate = &gate};
    pool_t *pool = new_pool(3);
    submit(pool, &job, divide_after_one_slice);
    await_at_least(&job.running, 3);
    clock_sleep_ms(50); /* in which they all overrun */
    for (int i = 0; i < 3; i++) {
        assert_int_equal(job.done_count, 0);
        sem_post(&gate);
    }
    pool_destroy(&pool);
    assert_int_equal(job.running, 3);
    assert_int_equal(job.done_count, 1);
    sem_destroy(&gate);
}

UNIT_MAIN(cmocka_unit_test(an_account_with_short_slices_gets_more_of_them),
          cmocka_unit_test(members_that_take_turns_pay_the_same_for_any_slice),
          cmocka_unit_test(a_group_gets_no_more_time_for_having_more_members),
          cmocka_unit_test(slices_that_never_end_hold_up_no_other_account),
          cmocka_unit_test(a_divisible_job_gets_all_workers_and_no_more_and_is_done_once))
