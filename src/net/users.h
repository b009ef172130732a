/* users: the names of local users and of their groups. The system may have to ask a directory
 * server for them, so they are looked up on another thread, and remembered. Loop thread only. */
#pragma once
#include <jansson.h>
#include <stdbool.h>
#include <uv.h>

/* What the kernel says of the process at the other end of an ipc socket. */
struct credentials {
    uid_t uid;
    gid_t gid;
};

typedef struct users users_t;

/* on_change is called when a lookup has ended. NULL if out of memory. */
users_t *users_new(uv_loop_t *loop, void (*on_change)(void *context), void *context);

struct user_names {
    /* Such as ["user:alice", "user:1000", "group:ml", "group:1001"], or NULL if out of memory. It
     * has only the numbers until the first lookup has ended. It is valid until the loop goes on. */
    const json_t *list;
    bool is_being_looked_up;
    double lookup_seconds; /* for how long */
};

/* Starts a lookup, unless the last began within a minute. */
struct user_names users_names(users_t *users, struct credentials credentials);

/* Has all users looked up again when they are next asked for. */
void users_expire(users_t *users);

/* Clears *users, which may be NULL already. The loop must run on until its lookups have ended. */
void users_close(users_t **users);
