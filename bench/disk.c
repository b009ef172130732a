/* disk: measures how fast a file can be read past the page cache, with many reads under way.
 *
 *     disk FILE sequential|random READ_BYTES DEPTH SECONDS
 *
 * It prints the bytes a second. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "sample/draw.h"

enum { MOST_DEPTH = 256, PAGE = 4096 };

struct reader {
    aio_context_t context;
    bool is_random;
    uint64_t read_bytes;
    uint64_t places; /* in the file, for a read to start at */
    uint64_t started;
};

static void check(bool is_true, const char *what) {
    if (is_true) return;
    perror(what);
    exit(1);
}

static void start_reads(struct reader *reader, struct iocb **requests, long count) {
    for (long i = 0; i < count; i++) {
        uint64_t number = reader->is_random ? draw_word(0, reader->started) : reader->started;
        requests[i]->aio_offset = (int64_t)(number % reader->places * reader->read_bytes);
        reader->started++;
    }
    check(syscall(SYS_io_submit, reader->context, count, requests) == count, "io_submit");
}

int main(int count, char **arguments) {
    long depth = count == 6 ? strtol(arguments[4], NULL, 10) : 0;
    if (depth < 1 || depth > MOST_DEPTH) {
        fputs("usage: disk FILE sequential|random READ_BYTES DEPTH SECONDS\n", stderr);
        return 2;
    }
    int fd = open(arguments[1], O_RDONLY | O_DIRECT);
    check(fd >= 0, arguments[1]);
    struct reader reader = {.is_random = strcmp(arguments[2], "random") == 0,
                            .read_bytes = strtoull(arguments[3], NULL, 10)};
    reader.places = (uint64_t)lseek(fd, 0, SEEK_END) / reader.read_bytes;
    check(syscall(SYS_io_setup, depth, &reader.context) == 0, "io_setup");

    static struct iocb requests[MOST_DEPTH];
    struct iocb *idle[MOST_DEPTH];
    for (long i = 0; i < depth; i++) {
        void *buffer = aligned_alloc(PAGE, reader.read_bytes);
        check(buffer, "aligned_alloc");
        requests[i] = (struct iocb){.aio_data = (uint64_t)i,
                                    .aio_lio_opcode = IOCB_CMD_PREAD,
                                    .aio_fildes = (uint32_t)fd,
                                    .aio_buf = (uintptr_t)buffer,
                                    .aio_nbytes = reader.read_bytes};
        idle[i] = &requests[i];
    }

    double seconds = strtod(arguments[5], NULL);
    double start = clock_seconds();
    double bytes = 0;
    for (long idle_count = depth; clock_seconds() - start < seconds;) {
        start_reads(&reader, idle, idle_count);
        struct io_event events[MOST_DEPTH];
        idle_count = syscall(SYS_io_getevents, reader.context, 1, depth, events, NULL);
        check(idle_count > 0, "io_getevents");
        for (long i = 0; i < idle_count; i++) {
            check(events[i].res > 0, "a read");
            bytes += (double)events[i].res;
            idle[i] = &requests[events[i].data];
        }
    }
    printf("%.0f\n", bytes / (clock_seconds() - start));
    return 0;
}
