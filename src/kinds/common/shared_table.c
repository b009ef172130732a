#include "kinds/common/shared_table.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

struct memo {
    const store_t *store;
    memo_make_fn *make;
    double option;
    void *table;
    size_t plans;
    LIST_ENTRY(memo) link;
};

/* The lock guards the list and each count of plans. It is never held while a table is made: two
 * workers may make the same one, but neither waits. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, memo) memos;

/* Joins the memo that equals wanted. If there is none, wanted is entered, provided it has a table.
 */
static struct memo *join(struct memo *wanted) {
    struct memo *memo;
    pthread_mutex_lock(&lock);
    LIST_FOREACH(memo, &memos, link) {
        if (memo->store == wanted->store && memo->make == wanted->make &&
            memo->option == wanted->option)
            break;
    }
    if (!memo && wanted->table) {
        memo = wanted;
        LIST_INSERT_HEAD(&memos, memo, link);
    }
    if (memo) memo->plans++;
    pthread_mutex_unlock(&lock);
    return memo;
}

static void discard(struct memo *memo) {
    free(memo->table);
    free(memo);
}

int memo_get(struct kind_plan *plan, memo_make_fn *make, double option, const void **table,
             struct error *err) {
    struct memo *wanted = malloc(sizeof *wanted);
    if (!wanted) return error_memory(err);
    *wanted = (struct memo){plan->store, make, option, .table = NULL};
    if (!(plan->memo = join(wanted)) && (wanted->table = make(plan))) plan->memo = join(wanted);
    if (plan->memo != wanted) discard(wanted);
    if (!plan->memo) return error_memory(err);
    *table = plan->memo->table;
    return 0;
}

void memo_release(struct kind_plan *plan) {
    struct memo *memo = plan->memo;
    if (!memo) return;
    pthread_mutex_lock(&lock);
    bool last = !--memo->plans;
    if (last) LIST_REMOVE(memo, link);
    pthread_mutex_unlock(&lock);
    if (last) discard(memo);
    plan->memo = NULL;
}
