#include "kinds/common/shared_table.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

/* Everything that a table's content depends on. */
struct table_id {
    const store_t *store;
    shared_table_build_fn *build;
    double option;
};

struct shared_table {
    struct table_id id;
    void *data;                      /* NULL until it is built */
    const struct kind_plan *builder; /* the plan that is building it, or NULL */
    size_t users;                    /* the plans that hold it */
    LIST_ENTRY(shared_table) link;
};

/* The lock guards the list and all of its tables' fields. It is never held during a build. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t build_ended = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, shared_table) tables;

/* The caller holds the lock. Returns NULL if out of memory. */
static struct shared_table *find_or_add(struct table_id id) {
    struct shared_table *table;
    LIST_FOREACH(table, &tables, link) {
        if (table->id.store == id.store && table->id.build == id.build &&
            table->id.option == id.option)
            return table;
    }
    table = calloc(1, sizeof *table);
    if (!table) return NULL;
    table->id = id;
    LIST_INSERT_HEAD(&tables, table, link);
    return table;
}

/* The caller holds the lock. */
static void end_build(struct shared_table *table) {
    table->builder = NULL;
    pthread_cond_broadcast(&build_ended);
}

/* The ranks of a job open together, so one builds and the others wait for it. The caller holds the
 * lock, which is released meanwhile. Returns NULL if out of memory. */
static const void *await_or_build(struct shared_table *table, const struct kind_plan *plan) {
    while (table->builder) pthread_cond_wait(&build_ended, &lock);
    if (table->data) return table->data;
    table->builder = plan;
    pthread_mutex_unlock(&lock);
    void *data = table->id.build(plan);
    pthread_mutex_lock(&lock);
    table->data = data;
    end_build(table);
    return data;
}

int shared_table_get(struct kind_plan *plan, shared_table_build_fn *build, double option,
                     const void **data, struct error *err) {
    assert(plan->shared_table_count < PLAN_SHARED_TABLES);
    struct table_id id = {.store = plan->store, .build = build, .option = option};
    *data = NULL;
    pthread_mutex_lock(&lock);
    struct shared_table *table = find_or_add(id);
    if (table) {
        plan->shared_tables[plan->shared_table_count++] = table;
        table->users++;
        *data = await_or_build(table, plan);
    }
    pthread_mutex_unlock(&lock);
    return *data ? 0 : error_memory(err);
}

static void release(struct shared_table *table, const struct kind_plan *plan) {
    pthread_mutex_lock(&lock);
    if (table->builder == plan) end_build(table); /* store_read has abandoned the build */
    assert(table->users > 0);
    table->users--;
    bool unused = table->users == 0;
    if (unused) LIST_REMOVE(table, link);
    pthread_mutex_unlock(&lock);
    if (!unused) return;
    free(table->data);
    free(table);
}

void shared_table_release(struct kind_plan *plan) {
    for (size_t i = 0; i < plan->shared_table_count; i++) release(plan->shared_tables[i], plan);
    plan->shared_table_count = 0;
}
