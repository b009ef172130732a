/* forks: closes a forked child's copies of its parent's connections. The daemon learns of a
 * trainer's death when its connection ends. A child that outlives the trainer would keep that open,
 * and with it the trainer's place in the daemon. Any thread may call these, each for its own
 * connection. */
#pragma once
#include <stdbool.h>
#include <sys/queue.h>
#include <sys/types.h>

/* Starts as all zeros, and must not move while it is noted. */
struct noted_connection {
    bool is_noted;
    int fd;
    ino_t inode;
    LIST_ENTRY(noted_connection) link;
};

/* Does nothing unless fd is a socket. */
void forks_note(struct noted_connection *connection, int fd);
void forks_forget(struct noted_connection *connection);
