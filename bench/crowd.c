/* crowd STREAMS PAUSED SECONDS DATASET [option=value ...]
 *
 * Opens that many streams, prints an empty line, and waits for its standard input to end. It then
 * reads them as fast as it can, a thread for each, and prints each one's rows a second. It then
 * does so again with the first PAUSED of them not reading. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "feeder.h"

enum { MOST_OPTIONS = 32 };

struct reader {
    feeder_stream_t *stream;
    atomic_bool paused;
    atomic_long rows;
    pthread_t thread;
};

/* Held for writing until all may start, since starting threads among busy ones takes seconds. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

static void fail(const struct feeder_error *error) {
    fprintf(stderr, "%s\n", error->message);
    _Exit(1);
}

static void *read_on(void *argument) {
    struct reader *reader = argument;
    struct feeder_error error;
    pthread_rwlock_rdlock(&gate);
    pthread_rwlock_unlock(&gate);
    for (feeder_batch_t *batch; !reader->paused; feeder_batch_release(&batch)) {
        if (feeder_next(reader->stream, &batch, &error) < 0) fail(&error);
        reader->rows += (long)feeder_batch_column(batch, "valid")->size;
    }
    return NULL;
}

static void measure(struct reader *readers, long count, long seconds) {
    /* For what was filled ahead to be used up, and for every thread's memory to be touched. */
    nanosleep(&(struct timespec){.tv_sec = 1 + count * seconds / 1024}, NULL);
    for (long i = 0; i < count; i++) readers[i].rows = 0;
    nanosleep(&(struct timespec){.tv_sec = seconds}, NULL);
    for (long i = 0; i < count; i++)
        printf("%ld%c", readers[i].rows / seconds, i + 1 < count ? ' ' : '\n');
}

int main(int argc, char **argv) {
    if (argc < 5 || argc > MOST_OPTIONS) return 2;
    long count = strtol(argv[1], NULL, 10);
    long paused = strtol(argv[2], NULL, 10);
    long seconds = strtol(argv[3], NULL, 10);
    struct reader *readers = calloc((size_t)count, sizeof *readers);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    for (long i = 0; i < count; i++) {
        char rank[32], world_size[32];
        const char *options[MOST_OPTIONS] = {rank, world_size};
        struct feeder_error error;
        snprintf(rank, sizeof rank, "rank=%ld", i);
        snprintf(world_size, sizeof world_size, "world_size=%ld", count);
        for (int word = 5; word < argc; word++) options[word - 3] = argv[word];
        if (feeder_open(&readers[i].stream, argv[4], options, &error) < 0) fail(&error);
    }
    pthread_rwlock_wrlock(&gate);
    for (long i = 0; i < count; i++) pthread_create(&readers[i].thread, NULL, read_on, &readers[i]);
    putchar('\n');
    fflush(stdout);
    while (getchar() != EOF) continue;
    pthread_rwlock_unlock(&gate);
    measure(readers, count, seconds);
    for (long i = 0; i < paused; i++) readers[i].paused = 1;
    if (paused) measure(readers, count, seconds);
    fflush(stdout);
    nanosleep(&(struct timespec){.tv_sec = 1}, NULL); /* for any other crowds to finish too */
    _Exit(0);
}
