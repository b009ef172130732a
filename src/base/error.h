/* error: the one way in which a call fails. A function that can fail takes a struct error, owned by
 * its caller, as its last argument. On failure it fills the struct and returns a negative errno.
 *
 * Messages read "where: what is wrong; what to do". They are escaped here, so each is one line of
 * valid UTF-8 even if it quotes a user's bytes. */
#pragma once
#include <errno.h>

#include "base/text.h"

struct error {
    int code;           /* a negative errno */
    char message[1024]; /* a longer message is cut */
};

/* Fills err and evaluates to code: return error_set(err, -EINVAL, "%s is empty", path); */
#define error_set(err, code, ...) (error_format(err, code, __VA_ARGS__), error_code(code))

/* For a failed system call: appends ": " and the text of errno, and evaluates to -EIO. */
#define error_system(err, ...) (error_format_errno(err, __VA_ARGS__), error_code(-EIO))

#define error_memory(err) error_set(err, -ENOMEM, "out of memory")

/* Puts a location, such as "file:line: ", in front of the message, and keeps the code. */
PRINTF(2, 3) void error_prefix(struct error *err, const char *format, ...);

/* Returns from the calling function if call fails. Use it only while nothing needs releasing. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        int try_rc = (call);                                                                       \
        if (try_rc < 0) return try_rc;                                                             \
    } while (0)

/* The parts of error_set and error_system. Those are macros because static analysis does not follow
 * a variadic call, and so would not see that its result is negative. */
PRINTF(3, 4) void error_format(struct error *err, int code, const char *format, ...);
PRINTF(2, 3) void error_format_errno(struct error *err, const char *format, ...);

/* Being a call, this lets a caller ignore a macro's value without a compiler warning. */
static inline int error_code(int code) {
    return code;
}
