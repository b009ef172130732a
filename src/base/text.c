#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <utf8proc.h>

struct span span_of(const char *text) {
    return (struct span){text, strlen(text)};
}

bool span_spells(struct span text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

struct span span_take(struct span *text, const char *stops) {
    struct span head = {text->data, 0};
    for (; head.size < text->size; head.size++) {
        char c = text->data[head.size];
        if (c != '\0' && strchr(stops, c)) break; /* strchr would match NUL to the terminator */
    }
    bool found_stop = head.size < text->size;
    size_t taken = head.size + found_stop;
    text->data += taken;
    text->size -= taken;
    return span_trim(head);
}

/* Decodes the UTF-8 character at text.data[at]. Returns its length in bytes; if it is invalid, the
 * result and *code_point are negative. */
static ptrdiff_t decode(struct span text, size_t at, int32_t *code_point) {
    return utf8proc_iterate((const uint8_t *)text.data + at, (ptrdiff_t)(text.size - at),
                            code_point);
}

/* Whether eight bytes are all from 1 to 127. Taking 1 from a NUL sets its high bit. */
static bool is_plain_ascii(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return !((word | (word - UINT64_C(0x0101010101010101))) & UINT64_C(0x8080808080808080));
}

bool text_valid(struct span text) {
    for (size_t at = 0; at < text.size;) {
        if (text.size - at >= sizeof(uint64_t) && is_plain_ascii(text.data + at)) {
            at += sizeof(uint64_t);
            continue;
        }
        int32_t code_point;
        ptrdiff_t length = decode(text, at, &code_point);
        if (length <= 0 || code_point == 0) return false;
        at += (size_t)length;
    }
    return true;
}

/* Whether a character moves the cursor, reorders a line, is invisible or looks like a plain space.
 * The joiners are left alone, because emoji and several scripts need them. */
static bool needs_escape(int32_t code_point) {
    enum { NO_BREAK_SPACE = 0xA0, ZERO_WIDTH_NON_JOINER = 0x200C, ZERO_WIDTH_JOINER = 0x200D };
    switch (utf8proc_category(code_point)) {
    case UTF8PROC_CATEGORY_CC: /* control */
    case UTF8PROC_CATEGORY_ZL: /* line separator */
    case UTF8PROC_CATEGORY_ZP: /* paragraph separator */ return true;
    case UTF8PROC_CATEGORY_CF: /* format */
        return code_point <= 0xFFFF && code_point != ZERO_WIDTH_NON_JOINER &&
               code_point != ZERO_WIDTH_JOINER;
    default: return code_point == NO_BREAK_SPACE;
    }
}

/* One character, or one invalid byte, as it is to be shown. */
struct escaped {
    char bytes[16];
    size_t size;     /* of bytes */
    size_t consumed; /* bytes of the original text */
};

static struct escaped escape_character(struct span text, size_t at) {
    struct escaped out = {0};
    int32_t code_point;
    ptrdiff_t length = decode(text, at, &code_point);
    out.consumed = length > 0 ? (size_t)length : 1;
    if (length > 0 && !needs_escape(code_point))
        memcpy(out.bytes, text.data + at, (size_t)length);
    else if (length > 1)
        snprintf(out.bytes, sizeof out.bytes, "\\u%04x", (unsigned)code_point);
    else if (text.data[at] == '\t')
        snprintf(out.bytes, sizeof out.bytes, "\\t");
    else
        snprintf(out.bytes, sizeof out.bytes, "\\x%02x", (unsigned char)text.data[at]);
    out.size = strlen(out.bytes);
    return out;
}

size_t text_escape(char *out, size_t capacity, struct span text) {
    assert(capacity > 0);
    size_t consumed = 0;
    size_t written = 0;
    while (consumed < text.size) {
        struct escaped escaped = escape_character(text, consumed);
        if (written + escaped.size >= capacity) break;
        memcpy(out + written, escaped.bytes, escaped.size);
        written += escaped.size;
        consumed += escaped.consumed;
    }
    out[written] = '\0';
    return consumed;
}

void text_print(FILE *out, struct span text) {
    while (text.size) {
        char piece[256];
        size_t consumed = text_escape(piece, sizeof piece, text);
        assert(consumed > 0);
        fputs(piece, out);
        text.data += consumed;
        text.size -= consumed;
    }
}

struct excerpt excerpt(struct span text) {
    struct excerpt out;
    size_t consumed = text_escape(out.text, sizeof out.text - strlen("..."), text);
    if (consumed < text.size) text_append(out.text, sizeof out.text, "...");
    return out;
}

void text_append(char *out, size_t capacity, const char *format, ...) {
    size_t used = strlen(out);
    assert(used < capacity);
    va_list args;
    va_start(args, format);
    vsnprintf(out + used, capacity - used, format, args);
    va_end(args);
}

/* The Levenshtein distance between the first COMPARED_BYTES of a and of b, ignoring case. */
static size_t edit_distance(const char *a, const char *b) {
    enum { COMPARED_BYTES = 63 };
    size_t a_size = strnlen(a, COMPARED_BYTES);
    size_t b_size = strnlen(b, COMPARED_BYTES);

    /* One row of the usual table: row[j] is the distance from i bytes of a to j bytes of b. */
    size_t row[COMPARED_BYTES + 1];
    for (size_t j = 0; j <= b_size; j++) row[j] = j;
    for (size_t i = 0; i < a_size; i++) {
        size_t diagonal = row[0];
        row[0] = i + 1;
        for (size_t j = 0; j < b_size; j++) {
            bool differ = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]);
            size_t by_replacing = diagonal + differ;
            size_t by_deleting_or_inserting = MIN(row[j + 1], row[j]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = MIN(by_replacing, by_deleting_or_inserting);
        }
    }
    return row[b_size];
}

void nearest_offer(struct nearest *nearest, const char *name) {
    /* A shortened or lengthened name ("neg", "validation") is a likely mistake however many edits
     * it takes, so it ranks between two edits and three. */
    enum { EDIT_COST = 2, SUBSTRING_COST = 5, SHORTEST_SUBSTRING = 3 };
    size_t cost = EDIT_COST * edit_distance(nearest->word, name);
    bool substring = strstr(name, nearest->word) || strstr(nearest->word, name);
    if (substring && strlen(nearest->word) >= SHORTEST_SUBSTRING) cost = MIN(cost, SUBSTRING_COST);
    if (nearest->best && cost >= nearest->distance) return;
    nearest->best = name;
    nearest->distance = cost;
}
