/* text: users' bytes made safe to show, and the nearest known name to a misspelt one. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Bytes owned by someone else, without a terminator. */
struct span {
    const char *data;
    size_t size;
};

struct span span_of(const char *text);

bool span_spells(struct span text, const char *word); /* in either case */

static inline bool span_starts_with(struct span text, struct span start) {
    return text.size >= start.size && memcmp(text.data, start.data, start.size) == 0;
}

static inline bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static inline struct span span_trim(struct span text) {
    while (text.size && is_blank(text.data[0])) text.data++, text.size--;
    while (text.size && is_blank(text.data[text.size - 1])) text.size--;
    return text;
}

/* Takes the text up to the first of stops, trimmed, and steps over that one. */
struct span span_take(struct span *text, const char *stops);

/* Whether text is valid UTF-8 without NUL. */
bool text_valid(struct span text);

/* Copies text to out, spelling control characters and invalid bytes as \xNN or \uNNNN, and stops
 * when out is full. Returns the bytes of text consumed. Escaping twice changes nothing. */
size_t text_escape(char *out, size_t capacity, struct span text);

/* Writes all of text, escaped. */
void text_print(FILE *out, struct span text);

/* The start of a value, escaped, for use as a printf argument: excerpt(value).text. */
struct excerpt {
    char text[128];
};
struct excerpt excerpt(struct span text);

/* Appends to the string in out, cutting what does not fit. */
PRINTF(3, 4) void text_append(char *out, size_t capacity, const char *format, ...);

/* Start with {.word = word}, offer every known name, then read best (NULL if none was offered). */
struct nearest {
    const char *word, *best;
    size_t distance;
};
void nearest_offer(struct nearest *nearest, const char *name);
