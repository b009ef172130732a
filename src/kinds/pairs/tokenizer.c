/* The Treebank rules are defined as a series of substitutions, which put spaces around marks and
 * inside contractions. Here one scan finds the marks, and the word before each is then taken apart.
 * What a word loses depends on whether the rule that ends it comes early or late in that series. */
#include "kinds/pairs/tokenizer.h"

#include <string.h>

#include "kinds/pairs/unicode.h"

static const char opening_quote[sizeof(uint64_t)] = "``", closing_quote[sizeof(uint64_t)] = "''";

enum ending {
    ENDS_IN_OTHER_SPACE, /* such as a line end, before which no suffix is split off */
    ENDS_LATE,           /* a bracket, a dash, a closing quote or the end of the text */
    ENDS_EARLY,          /* a plain space or punctuation: a last ' goes before suffixes are seen */
};

struct scan {
    struct array *tokens;
    struct error *err;
    int rc;
    const char *word; /* where the word in hand starts */
    bool spaced;      /* it follows a plain space or a mark */
    bool quoted;      /* it holds a ' */
};

static inline void emit(struct scan *scan, const char *start, const char *end) {
    struct array *tokens = scan->tokens;
    struct span token = {start, (size_t)(end - start)};
    if (!token.size) return;
    if (tokens->size + sizeof token <= tokens->capacity) {
        *(struct span *)((char *)tokens->data + tokens->size) = token;
        tokens->size += sizeof token;
    } else if (!scan->rc) {
        scan->rc = array_append(tokens, &token, sizeof token, scan->err);
    }
}

/* Where a lower-case spelling ends that starts at *at in either case, or NULL. As in Python's re,
 * the Turkish i's count as i, and the long s as s. */
static const char *spelt(const char *at, const char *end, const char *spelling) {
    for (; at && *spelling; spelling++) {
        int32_t point = at < end ? unicode_next(&at) : 0;
        if (point == 0x130 || point == 0x131) point = 'i';
        if (point == 0x17F) point = 's';
        if (point >= 'A' && point <= 'Z') point += 'a' - 'A';
        if (point != *spelling) return NULL;
    }
    return at;
}

/* Two words that are written as one. */
struct joined {
    const char *first, *second;
    bool last; /* only at the end of a word */
};

static const struct joined joined_words[] = {
    {"can", "not", false}, {"d", "'ye", false},  {"gim", "me", false},  {"gon", "na", false},
    {"got", "ta", false},  {"lem", "me", false}, {"more", "'n", false}, {"wan", "na", true}};
static const struct joined joined_after_space[] = {{"'t", "is", false}, {"'t", "was", false}};

/* If they stand at *at, emits what is before them and both, and moves *start and *at past them. */
static bool take_joined(struct scan *scan, const struct joined *joined, const char **start,
                        const char **at, const char *end) {
    const char *middle = spelt(*at, end, joined->first), *stop = spelt(middle, end, joined->second);
    const char *next = stop;
    if (!stop || (stop < end && (joined->last || unicode_is_word(unicode_next(&next)))))
        return false;
    emit(scan, *start, *at);
    emit(scan, *at, middle);
    emit(scan, middle, stop);
    *start = *at = stop;
    return true;
}

static void take_after_space(struct scan *scan, const char **start, const char *end) {
    const char *at = *start;
    for (size_t i = 0; i < COUNT_OF(joined_after_space) && at < end && *at == '\''; i++)
        take_joined(scan, &joined_after_space[i], start, &at, end);
}

/* Rules out nearly every place by its first and third letters, which are ASCII unless the second is
 * a Turkish i. */
static inline bool may_be_joined(const char *at) {
    static const char thirds[128] = {
        ['c'] = 'n', ['d'] = 'y', ['l'] = 'm', ['m'] = 'r', ['w'] = 'n'};
    int first = at[0] | 0x20;
    return (thirds[first & 127] == (at[2] | 0x20)) | (first == 'g');
}

static void emit_stem(struct scan *scan, const char *start, const char *end) {
    enum { SHORTEST = sizeof "d'ye" - 1 };
    if (scan->spaced && scan->quoted) take_after_space(scan, &start, end);
    for (const char *at = start; end - at >= SHORTEST;) {
        const char *before = at;
        bool taken = false;
        if (may_be_joined(at) && (at == start || !unicode_is_word(unicode_previous(&before))))
            for (size_t i = 0; i < COUNT_OF(joined_words) && !taken; i++)
                taken = (*at | 0x20) == *joined_words[i].first &&
                        take_joined(scan, &joined_words[i], &start, &at, end);
        if (taken) take_after_space(scan, &start, end);
        at = taken ? start : at + 1;
    }
    emit(scan, start, end);
}

/* Where the word ends without one of the suffixes, if it has one and more before it. */
static const char *before_suffix(const char *start, const char *end, const char *const *suffixes) {
    for (; *suffixes; suffixes++) {
        size_t size = strlen(*suffixes);
        if ((size_t)(end - start) > size && memcmp(end - size, *suffixes, size) == 0)
            return *(end - size - 1) == '\'' ? end : end - size;
    }
    return end;
}

static void emit_quoted(struct scan *scan, const char *end, enum ending ending) {
    static const char *const rounds[][9] = {
        {"'"},
        {"'s", "'S", "'m", "'M", "'d", "'D", "'"},
        {"'ll", "'LL", "'re", "'RE", "'ve", "'VE", "n't", "N'T"}};
    const char *cuts[COUNT_OF(rounds) + 1] = {end};
    for (size_t i = 0; i < COUNT_OF(rounds); i++) {
        bool applies = ending == ENDS_EARLY || (ending == ENDS_LATE && i);
        cuts[i + 1] = applies ? before_suffix(scan->word, cuts[i], rounds[i]) : cuts[i];
    }
    emit_stem(scan, scan->word, cuts[COUNT_OF(rounds)]);
    for (size_t i = COUNT_OF(rounds); i; i--) emit(scan, cuts[i], cuts[i - 1]);
}

/* Ends the word in hand at end. The next starts at next, which is returned. */
static const char *end_word(struct scan *scan, const char *end, enum ending ending,
                            const char *next) {
    if (scan->quoted)
        emit_quoted(scan, end, ending);
    else
        emit_stem(scan, scan->word, end);
    scan->spaced = ending != ENDS_IN_OTHER_SPACE;
    scan->quoted = false;
    return scan->word = next;
}

static const char *take_mark(struct scan *scan, const char *at, size_t size, enum ending ending) {
    end_word(scan, at, ending, at + size);
    emit(scan, at, at + size);
    return at + size;
}

static const char *take_quote(struct scan *scan, const char *at, size_t size, bool opens) {
    const char *token = opens ? opening_quote : closing_quote;
    end_word(scan, at, ENDS_LATE, at + size);
    emit(scan, token, token + 2);
    return at + size;
}

/* The full stop that only closing marks and spaces follow, or NULL. Those spaces leave the text. */
static const char *find_final_stop(struct span *text) {
    const char *start = text->data, *end = start + text->size;
    for (const char *before = end; end > start; end = before) {
        int32_t point = unicode_previous(&before);
        if (!unicode_is_space(point) || (point >= 0x1C && point < ' ')) break; /* not \s */
    }
    const char *after = end;
    while (after > start && strchr("])}>\"'", after[-1])) after--;
    const char *first = after;
    while (first > start && first[-1] == '.') first--;
    if ((after - first) % 3 != 1 || after - 1 == start) return NULL; /* threes are ellipses */
    text->size = (size_t)(end - start);
    return after - 1;
}

/* Whether a byte is ASCII that only ever continues a word. */
static inline bool is_plain(char byte) {
    static const bool plain[256] = {
        ['0' ... '9'] = true, ['A' ... 'Z'] = true, ['a' ... 'z'] = true};
    return plain[(unsigned char)byte];
}

static bool repeats(const char *at, const char *end, ptrdiff_t times) {
    return end - at >= times && at[1] == *at && at[times - 1] == *at;
}

int tokenize_treebank(struct span text, struct array *tokens, struct error *err) {
    const char *final_stop = find_final_stop(&text), *at = text.data, *end = at + text.size;
    const char *opens_at = NULL; /* a quote here is an opening one */
    const char *spent = NULL;    /* a comma or colon here was passed over with the one before */
    struct scan scan = {tokens, err, .word = at, .spaced = true};
    if (at < end && *at == '"') opens_at = at = take_quote(&scan, at, 1, true);
    while (true) {
        while (at < end && is_plain(*at)) at++;
        if (at == end) break;
        const char *next = at;
        int32_t point = unicode_next(&next), after;
        switch (point) {
        case ' ': opens_at = next = end_word(&scan, at, ENDS_EARLY, next); break;
        case ';':
        case '@':
        case '#':
        case '$':
        case '%':
        case '&':
        case '?':
        case '!': take_mark(&scan, at, 1, ENDS_EARLY); break;
        case '(':
        case '[':
        case '{':
        case '<': opens_at = take_mark(&scan, at, 1, ENDS_LATE); break;
        case ')':
        case ']':
        case '}':
        case '>': take_mark(&scan, at, 1, ENDS_LATE); break;
        case '"': take_quote(&scan, at, 1, at == opens_at); break;
        case '\'':
            if (repeats(at, end, 2))
                next = take_quote(&scan, at, 2, at == opens_at);
            else
                scan.quoted = true;
            break;
        case '`':
            if (repeats(at, end, 2)) opens_at = next = take_mark(&scan, at, 2, ENDS_EARLY);
            break;
        case '-':
            if (repeats(at, end, 2)) next = take_mark(&scan, at, 2, ENDS_LATE);
            break;
        case '.':
            if (repeats(at, end, 3)) next = take_mark(&scan, at, 3, ENDS_EARLY);
            if (at == final_stop) end_word(&scan, at, ENDS_EARLY, at);
            break;
        case ',':
        case ':':
            after = next < end ? unicode_next(&(const char *){next}) : 0;
            if (at != spent && !unicode_is_digit(after))
                spent = take_mark(&scan, at, 1, ENDS_EARLY);
            break;
        default:
            if (unicode_is_space(point)) end_word(&scan, at, ENDS_IN_OTHER_SPACE, next);
        }
        at = next;
    }
    end_word(&scan, end, ENDS_LATE, end);
    return scan.rc;
}

int tokenize_whitespace(struct span text, struct array *tokens, struct error *err) {
    struct scan scan = {tokens, err, .word = text.data};
    const char *end = text.data + text.size;
    for (const char *at = text.data, *next = at; at < end; at = next) {
        if (!unicode_is_space(unicode_next(&next))) continue;
        emit(&scan, scan.word, at);
        scan.word = next;
    }
    emit(&scan, scan.word, end);
    return scan.rc;
}
