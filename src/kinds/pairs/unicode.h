/* unicode: the classes and the case of characters, as Python has them. All text is valid UTF-8. */
#pragma once
#include <utf8proc.h>

#include "base/array.h"

/* Decodes the character at *at, and moves past it. */
static inline int32_t unicode_next(const char **at) {
    int32_t point = (unsigned char)**at;
    *at += point < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)*at, -1, &point);
    return point;
}

/* Moves to the character before *at, and decodes it. */
int32_t unicode_previous(const char **at);

bool unicode_is_space(int32_t point); /* where str.split() cuts */
bool unicode_is_digit(int32_t point); /* \d */
bool unicode_is_word(int32_t point);  /* \w */

/* Appends str.lower() of the text. */
int unicode_lower(struct array *out, struct span text, struct error *err);
