#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Sets the message to the formatted text, separator and suffix. Any of them may be the old message.
 */
__attribute__((format(printf, 2, 0))) static void set_message(struct error *err, const char *format,
                                                              va_list args, const char *separator,
                                                              const char *suffix) {
    char raw[sizeof err->message];
    vsnprintf(raw, sizeof raw, format, args);
    text_append(raw, sizeof raw, "%s%s", separator, suffix);
    text_escape(err->message, sizeof err->message, span_of(raw));
}

void error_format(struct error *err, int code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    set_message(err, format, args, "", "");
    va_end(args);
    err->code = code;
}

void error_format_errno(struct error *err, const char *format, ...) {
    const char *cause = strerror(errno);
    va_list args;
    va_start(args, format);
    set_message(err, format, args, ": ", cause);
    va_end(args);
    err->code = -EIO;
}

void error_prefix(struct error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    set_message(err, format, args, "", err->message);
    va_end(args);
}
