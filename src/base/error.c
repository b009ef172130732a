#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF(2, 0)
static void compose(struct error *err, const char *format, va_list args, const char *joint,
                    const char *tail) {
    char raw[sizeof err->message];
    vsnprintf(raw, sizeof raw, format, args);
    text_append(raw, sizeof raw, "%s%s", joint, tail);
    text_escape(err->message, sizeof err->message, span_of(raw));
}

void error_format(struct error *err, int code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    compose(err, format, args, "", "");
    va_end(args);
    err->code = code;
}

void error_format_errno(struct error *err, const char *format, ...) {
    const char *cause = strerror(errno);
    va_list args;
    va_start(args, format);
    compose(err, format, args, ": ", cause);
    va_end(args);
    err->code = -EIO;
}

void error_prefix(struct error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    compose(err, format, args, "", err->message);
    va_end(args);
}
