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
    void *data;
    size_t users; /* the plans that hold it */
    LIST_ENTRY(shared_table) link;
};

/* The lock guards the list and each count of users. It is never held while a table is built, so
 * two workers may build the same table, but neither waits for the other. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, shared_table) tables;

/* The caller holds the lock. Returns NULL if no such table is listed. */
static struct shared_table *find_and_hold(struct table_id id) {
    struct shared_table *table;
    LIST_FOREACH(table, &tables, link) {
        if (table->id.store == id.store && table->id.build == id.build &&
            table->id.option == id.option) {
            table->users++;
            return table;
        }
    }
    return NULL;
}

static void destroy(struct shared_table *table) {
    free(table->data);
    free(table);
}

/* Lists a table that was just built. If another worker was quicker, returns its table instead. */
static struct shared_table *add_or_reuse(struct shared_table *built) {
    pthread_mutex_lock(&lock);
    struct shared_table *existing = find_and_hold(built->id);
    if (!existing) LIST_INSERT_HEAD(&tables, built, link);
    pthread_mutex_unlock(&lock);
    if (!existing) return built;
    destroy(built);
    return existing;
}

/* Returns NULL if out of memory. */
static struct shared_table *build_and_hold(const struct kind_plan *plan, struct table_id id) {
    struct shared_table *table = malloc(sizeof *table);
    if (!table) return NULL;
    *table = (struct shared_table){.id = id, .data = id.build(plan), .users = 1};
    if (table->data) return add_or_reuse(table);
    free(table);
    return NULL;
}

int shared_table_get(struct kind_plan *plan, shared_table_build_fn *build, double option,
                     const void **data, struct error *err) {
    assert(!plan->shared_table);
    struct table_id id = {.store = plan->store, .build = build, .option = option};
    pthread_mutex_lock(&lock);
    struct shared_table *table = find_and_hold(id);
    pthread_mutex_unlock(&lock);
    if (!table) table = build_and_hold(plan, id);
    if (!table) return error_memory(err);
    plan->shared_table = table;
    *data = table->data;
    return 0;
}

void shared_table_release(struct kind_plan *plan) {
    struct shared_table *table = plan->shared_table;
    if (!table) return;
    plan->shared_table = NULL;
    pthread_mutex_lock(&lock);
    assert(table->users > 0);
    table->users--;
    bool unused = table->users == 0;
    if (unused) LIST_REMOVE(table, link);
    pthread_mutex_unlock(&lock);
    if (unused) destroy(table);
}
