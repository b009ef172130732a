/* error: the one way a call fails. It takes err last, fills it, and returns a negative errno.
 * Messages read "where: what is wrong; what to do" and are always one line of valid UTF-8. */
#pragma once
#include <errno.h>

#include "base/text.h"

struct error {
    int code;
    char message[1024];
};

PRINTF(3, 4) void error_format(struct error *err, int code, const char *format, ...);
PRINTF(2, 3) void error_format_errno(struct error *err, const char *format, ...);

/* Puts a place, such as "file:line: ", in front of the message. */
PRINTF(2, 3) void error_prefix(struct error *err, const char *format, ...);

static inline int error_code(int code) {
    return code;
}

/* These yield the code. They are macros so that static analysis sees that it is negative. */
#define error_set(err, code, ...) (error_format(err, code, __VA_ARGS__), error_code(code))
#define error_system(err, ...) (error_format_errno(err, __VA_ARGS__), error_code(-EIO))
#define error_memory(err) error_set(err, -ENOMEM, "out of memory")

/* Passes a failure up. Only for use while nothing is held. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        int try_rc = (call);                                                                       \
        if (try_rc < 0) return try_rc;                                                             \
    } while (0)
