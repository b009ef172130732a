#include "client/forks.h"

#include <assert.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/process_lock.h"

static LIST_HEAD(, noted_connection) connections; /* the process's lock guards it */

/* 0 if fd is no socket. */
static ino_t inode_of_socket(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

void forks_note(struct noted_connection *connection, int fd) {
    assert(!connection->is_noted);
    *connection = (struct noted_connection){.fd = fd, .inode = inode_of_socket(fd)};
    if (!connection->inode) return;
    process_lock();
    connection->is_noted = true;
    LIST_INSERT_HEAD(&connections, connection, link);
    process_unlock();
}

void forks_forget(struct noted_connection *connection) {
    if (!connection->is_noted) return;
    process_lock();
    LIST_REMOVE(connection, link);
    connection->is_noted = false;
    process_unlock();
}

/* Runs in a new child, which has only one thread. ZeroMQ may have closed a descriptor since it was
 * noted, and its number may now be something else's. */
static void close_inherited(void) {
    while (!LIST_EMPTY(&connections)) {
        struct noted_connection *connection = LIST_FIRST(&connections);
        if (inode_of_socket(connection->fd) == connection->inode) close(connection->fd);
        LIST_REMOVE(connection, link);
        connection->is_noted = false;
    }
}

__attribute__((constructor)) static void prepare_for_forks(void) {
    pthread_atfork(NULL, NULL, close_inherited);
}
