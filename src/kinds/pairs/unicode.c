#include "kinds/pairs/unicode.h"

enum { CAPITAL_DOTTED_I = 0x130, DOT_ABOVE = 0x307, CAPITAL_SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2 };

static bool is_between(int32_t point, utf8proc_category_t first, utf8proc_category_t last) {
    return utf8proc_category(point) >= first && utf8proc_category(point) <= last;
}

int32_t unicode_previous(const char **at) {
    while ((*--*at & 0xC0) == 0x80) continue;
    const char *start = *at;
    return unicode_next(&start);
}

bool unicode_is_space(int32_t point) {
    if (point < 0x80) return (point >= '\t' && point <= '\r') || (point >= 0x1C && point <= ' ');
    return point == 0x85 || is_between(point, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool unicode_is_digit(int32_t point) {
    return utf8proc_category(point) == UTF8PROC_CATEGORY_ND;
}

bool unicode_is_word(int32_t point) {
    return point == '_' || is_between(point, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) ||
           is_between(point, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

/* Unicode's Case_Ignorable, which utf8proc lacks: marks, modifiers and what may stand in a word. */
static bool is_case_ignorable(int32_t point) {
    static const int32_t within_words[] = {'\'',   '.',    ':',    0xB7,   0x387,  0x55F,
                                           0x5F4,  0x2018, 0x2019, 0x2024, 0x2027, 0xFE13,
                                           0xFE52, 0xFE55, 0xFF07, 0xFF0E, 0xFF1A};
    for (size_t i = 0; i < COUNT_OF(within_words); i++)
        if (point == within_words[i]) return true;
    utf8proc_category_t category = utf8proc_category(point);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
           category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
           category == UTF8PROC_CATEGORY_SK;
}

/* Unicode's Cased. The last are the ordinal indicators and three alphabets of enclosed capitals. */
static bool is_cased(int32_t point) {
    return is_between(point, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT) ||
           utf8proc_tolower(point) != utf8proc_toupper(point) || point == 0xAA || point == 0xBA ||
           (point >= 0x1F130 && point < 0x1F190 && (point - 0x1F130) % 32 < 26);
}

/* Whether the letter from start to end is the last of a word, and not its only one. */
static bool ends_word(struct span text, const char *start, const char *end) {
    int32_t before, after;
    do before = start > text.data ? unicode_previous(&start) : ' ';
    while (is_case_ignorable(before));
    do after = end < text.data + text.size ? unicode_next(&end) : ' ';
    while (is_case_ignorable(after));
    return is_cased(before) && !is_cased(after);
}

int unicode_lower(struct array *out, struct span text, struct error *err) {
    TRY(array_reserve(out, out->size + text.size + text.size / 2,
                      err)); /* two bytes may be three */
    uint8_t *to = (uint8_t *)out->data + out->size;
    for (const char *at = text.data; at < text.data + text.size;) {
        const char *start = at;
        int32_t point = unicode_next(&at);
        if (point < 0x80) {
            *to++ = (uint8_t)(point >= 'A' && point <= 'Z' ? point - 'A' + 'a' : point);
            continue;
        }
        bool final = point == CAPITAL_SIGMA && ends_word(text, start, at);
        to += utf8proc_encode_char(final ? FINAL_SIGMA : utf8proc_tolower(point), to);
        if (point == CAPITAL_DOTTED_I) to += utf8proc_encode_char(DOT_ABOVE, to);
    }
    out->size = (size_t)(to - (uint8_t *)out->data);
    return 0;
}
