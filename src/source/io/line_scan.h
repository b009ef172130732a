/* line_scan: finds line ends and other bytes in text. LF, CRLF and CR all end a line.
 *
 * For speed, the scans check no bounds and load whole vectors. So the text must be followed by a
 * '\n' that is not part of it, and by 63 more readable bytes. A reader's buffers always are. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

static inline bool ends_line(char c) {
    return c == '\n' || c == '\r';
}

/* Finds the first byte, starting with *at, that is a, b, c or a line end. */
static inline char *line_find_any(char *at, char a, char b, char c) {
#ifdef __SSE2__
    for (;; at += sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i ends =
            _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')) | _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r'));
        __m128i matches = ends | _mm_cmpeq_epi8(bytes, _mm_set1_epi8(a)) |
                          _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b)) |
                          _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c));
        int hits = _mm_movemask_epi8(matches); /* bit i is set if byte i matches */
        if (hits) return at + __builtin_ctz((unsigned)hits);
    }
#else
    while (*at != a && *at != b && *at != c && !ends_line(*at)) at++;
    return at;
#endif
}

/* Finds the first byte, starting with *at, that is the wanted one or a line end. */
static inline char *line_find(char *at, char wanted) {
    return line_find_any(at, wanted, wanted, wanted);
}

/* The number of bytes before the next line end. */
static inline size_t line_size(char *line) {
    return (size_t)(line_find(line, '\n') - line);
}

/* Steps over the line end that at points to, which is two bytes if it is CRLF. */
static inline char *line_skip_end(char *at, const char *end) {
    bool crlf = at[0] == '\r' && at + 1 < end && at[1] == '\n';
    return at + 1 + crlf;
}

/* Returns the start of the next line, which is end + 1 if this line has no line end. */
static inline char *line_next(char *at, const char *end) {
    return line_skip_end(line_find(at, '\n'), end);
}

/* The number of line ends in [start, end). */
static inline size_t line_count_ends(const char *start, const char *end) {
    size_t count = 0;
    for (const char *at = start; at < end; at++)
        count += *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
    return count;
}

/* Goes back to the start of the current line, but not past the start of the text. */
static inline char *line_start(const char *start, char *at) {
    while (at > start && !ends_line(at[-1])) at--;
    return at;
}

/* Returns the end of the last line that is sure to be complete, or start if there is none. */
static inline char *line_last_boundary(const char *start, char *end) {
    bool may_be_half_crlf = end > start && end[-1] == '\r';
    return line_start(start, end - may_be_half_crlf);
}
