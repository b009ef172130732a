#include "net/users.h"

#include <errno.h>
#include <grp.h>
#include <math.h>
#include <pwd.h>
#include <stdlib.h>

#include "base/clock.h"
#include "net/client_name.h"

enum {
    KEEP_SECONDS = 60,
    ENTRY_BYTES = 1 << 20, /* for one user's or group's entry, which lists the group's members */
    GROUP_LIMIT = 65536,   /* the kernel's */
};

struct user {
    users_t *users; /* NULL once that is closed; the lookup that is under way then frees this */
    struct user *next;
    struct credentials credentials;
    json_t *names;
    double looked_up_at;

    bool looking_up; /* another thread has the fields below, and reads credentials */
    uv_work_t work;
    json_t *found;
    bool is_complete; /* no part of the lookup has failed */
};

struct users {
    uv_loop_t *loop;
    void (*on_change)(void *context);
    void *context;
    struct user *first;
};

/* The memory that a lookup works in. */
struct workspace {
    char entry[ENTRY_BYTES];
    gid_t groups[GROUP_LIMIT];
};

static void add_name(struct user *user, const char *prefix, const char *name) {
    json_t *text = json_string(client_name_of(prefix, span_of(name)).text);
    if (json_array_append_new(user->found, text) < 0) user->is_complete = false;
}

static void add_number(struct user *user, const char *prefix, unsigned number) {
    char digits[16];
    snprintf(digits, sizeof digits, "%u", number);
    add_name(user, prefix, digits);
}

/* Some sources of names report a missing entry as an error. */
static void note_result(struct user *user, int failure) {
    if (failure && failure != ENOENT && failure != ESRCH) user->is_complete = false;
}

static void add_group(struct user *user, gid_t gid, struct workspace *space) {
    struct group entry;
    struct group *found = NULL;
    note_result(user, getgrgid_r(gid, &entry, space->entry, sizeof space->entry, &found));
    if (found) add_name(user, "group:", found->gr_name);
    add_number(user, "group:", gid);
}

static void add_user_and_groups(struct user *user, struct workspace *space) {
    struct credentials credentials = user->credentials;
    struct passwd entry;
    struct passwd *found = NULL;
    note_result(user,
                getpwuid_r(credentials.uid, &entry, space->entry, sizeof space->entry, &found));
    if (found) add_name(user, "user:", found->pw_name);
    add_number(user, "user:", credentials.uid);

    int count = found ? GROUP_LIMIT : 0;
    if (found && getgrouplist(found->pw_name, found->pw_gid, space->groups, &count) < 0)
        count = GROUP_LIMIT;
    add_group(user, credentials.gid, space);
    for (int i = 0; i < count; i++)
        if (space->groups[i] != credentials.gid) add_group(user, space->groups[i], space);
}

/* Runs on one of libuv's threads. */
static void look_up(uv_work_t *work) {
    struct user *user = work->data;
    struct workspace *space = malloc(sizeof *space);
    user->found = json_array();
    user->is_complete = space != NULL;
    if (space) add_user_and_groups(user, space);
    free(space);
}

static void free_user(struct user *user) {
    json_decref(user->names);
    free(user);
}

/* A directory server that is down must not take a user's names away. */
static void on_looked_up(uv_work_t *work, int status) {
    (void)status;
    struct user *user = work->data;
    user->looking_up = false;
    if (user->is_complete) {
        json_decref(user->names);
        user->names = json_incref(user->found);
    }
    json_decref(user->found);
    if (user->users)
        user->users->on_change(user->users->context);
    else
        free_user(user);
}

users_t *users_new(uv_loop_t *loop, void (*on_change)(void *context), void *context) {
    users_t *users = malloc(sizeof *users);
    if (users) *users = (users_t){.loop = loop, .on_change = on_change, .context = context};
    return users;
}

/* NULL if out of memory. */
static struct user *find_or_add(users_t *users, struct credentials credentials) {
    for (struct user *user = users->first; user; user = user->next)
        if (user->credentials.uid == credentials.uid && user->credentials.gid == credentials.gid)
            return user;
    struct user *user = malloc(sizeof *user);
    if (!user) return NULL;
    *user = (struct user){
        .users = users,
        .next = users->first,
        .credentials = credentials,
        .names = json_pack("[oo]", json_sprintf("user:%u", credentials.uid),
                           json_sprintf("group:%u", credentials.gid)),
        .looked_up_at = -INFINITY,
        .work.data = user,
    };
    users->first = user;
    return user;
}

struct user_names users_names(users_t *users, struct credentials credentials) {
    struct user *user = find_or_add(users, credentials);
    if (!user) return (struct user_names){0};
    double now = clock_seconds();
    if (now - user->looked_up_at > KEEP_SECONDS && !user->looking_up) {
        user->looked_up_at = now;
        user->looking_up = true;
        uv_queue_work(users->loop, &user->work, look_up, on_looked_up);
    }
    return (struct user_names){.list = user->names,
                               .is_being_looked_up = user->looking_up,
                               .lookup_seconds = now - user->looked_up_at};
}

void users_expire(users_t *users) {
    for (struct user *user = users->first; user; user = user->next) user->looked_up_at = -INFINITY;
}

void users_close(users_t **handle) {
    users_t *users = *handle;
    if (!users) return;
    while (users->first) {
        struct user *user = users->first;
        users->first = user->next;
        user->users = NULL;
        if (!user->looking_up) free_user(user);
    }
    free(users);
    *handle = NULL;
}
