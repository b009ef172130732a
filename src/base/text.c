#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

struct span span_of(const char *text) {
    return (struct span){text, strlen(text)};
}

bool span_spells(struct span text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

/* The length of the character at text.data[at], or a negative number if it is invalid. */
static ptrdiff_t decode(struct span text, size_t at, int32_t *point) {
    return utf8proc_iterate((const uint8_t *)text.data + at, (ptrdiff_t)(text.size - at), point);
}

struct span span_take(struct span *text, const char *stops) {
    struct span head = {text->data, 0};
    for (; head.size < text->size; head.size++)
        if (text->data[head.size] && strchr(stops, text->data[head.size])) break;
    size_t taken = head.size + (head.size < text->size);
    text->data += taken, text->size -= taken;
    return span_trim(head);
}

bool text_valid(struct span text) {
    for (size_t at = 0; at < text.size;) {
        int32_t point;
        ptrdiff_t length = decode(text, at, &point);
        if (length <= 0 || point == 0) return false;
        at += (size_t)length;
    }
    return true;
}

/* Characters that move the cursor, reorder a line or pass for a plain space or for nothing. */
static bool deceptive(int32_t point) {
    switch (utf8proc_category(point)) {
    case UTF8PROC_CATEGORY_CC:
    case UTF8PROC_CATEGORY_ZL:
    case UTF8PROC_CATEGORY_ZP: return true;
    case UTF8PROC_CATEGORY_CF: return point <= 0xFFFF && point != 0x200C && point != 0x200D;
    default: return point == 0xA0;
    }
}

size_t text_escape(char *out, size_t capacity, struct span text) {
    size_t at = 0, used = 0;
    while (at < text.size) {
        char piece[16];
        int32_t point;
        int size;
        ptrdiff_t length = decode(text, at, &point);
        if (length > 0 && !deceptive(point)) {
            size = (int)length;
            memcpy(piece, text.data + at, (size_t)length);
        } else if (length > 1) {
            size = snprintf(piece, sizeof piece, "\\u%04x", (unsigned)point);
        } else {
            length = 1;
            size = snprintf(piece, sizeof piece, point == '\t' ? "\\t" : "\\x%02x",
                            (unsigned char)text.data[at]);
        }
        if (used + (size_t)size >= capacity) break;
        memcpy(out + used, piece, (size_t)size);
        used += (size_t)size;
        at += (size_t)length;
    }
    out[used] = '\0';
    return at;
}

void text_print(FILE *out, struct span text) {
    while (text.size) {
        char piece[256];
        size_t done = text_escape(piece, sizeof piece, text);
        fputs(piece, out);
        text.data += done, text.size -= done;
    }
}

struct excerpt excerpt(struct span text) {
    struct excerpt out;
    if (text_escape(out.text, sizeof out.text - 3, text) < text.size)
        text_append(out.text, sizeof out.text, "...");
    return out;
}

void text_append(char *out, size_t capacity, const char *format, ...) {
    size_t used = strlen(out);
    va_list args;
    va_start(args, format);
    vsnprintf(out + used, capacity - used, format, args);
    va_end(args);
}

/* Edit distance between the first 63 bytes of each, ignoring case. */
static size_t distance(const char *a, const char *b) {
    size_t row[64], a_size = strnlen(a, 63), b_size = strnlen(b, 63);
    for (size_t j = 0; j <= b_size; j++) row[j] = j;
    for (size_t i = 0; i < a_size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_size; j++) {
            size_t best = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            if (diagonal + 1 < best) best = diagonal + 1;
            if (row[j] + 1 < best) best = row[j] + 1;
            row[j + 1] = best;
        }
    }
    return row[b_size];
}

void nearest_offer(struct nearest *nearest, const char *name) {
    size_t edits = 2 * distance(nearest->word, name);
    /* A shortened or lengthened name ("neg", "validation") is nearer than its edits say. */
    bool contained = strstr(name, nearest->word) || strstr(nearest->word, name);
    if (contained && strlen(nearest->word) >= 3 && edits > 5) edits = 5;
    if (nearest->best && edits >= nearest->distance) return;
    nearest->best = name;
    nearest->distance = edits;
}
