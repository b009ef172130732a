/* ntriples: RDF's N-Triples, whose lines are "subject predicate object ." A term is a name as it is
 * written, with its brackets, quotes, language and datatype. Only its escapes are made uniform. */
#include <ctype.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "source/formats/fixed_fields.h"
#include "source/formats/lines.h"
#include "source/rows/add_row.h"

enum { SUBJECT, PREDICATE, OBJECT, TERMS };

static const char *const term_names[] = {"subject", "predicate", "object", NULL};

/* The first byte that is a line end or among the stops. */
static const char *find_stop(const char *at, const char *stops) {
    while (!ends_line(*at) && !strchr(stops, *at)) at++;
    return at;
}

/* Each scan function returns the end of the term that starts at its argument, or NULL if there is
 * no such term. A line end stops them all. */

static const char *scan_iri(const char *at) {
    if (*at != '<') return NULL;
    const char *end = find_stop(at + 1, "<>\t");
    return *end == '>' ? end + 1 : NULL;
}

/* A label may hold dots, but not end in one. */
static const char *scan_blank_node(const char *at) {
    if (at[0] != '_' || at[1] != ':') return NULL;
    const char *label = at + 2;
    const char *end = find_stop(label, "<\"# \t");
    while (end > label && end[-1] == '.') end--;
    return end > label ? end : NULL;
}

static const char *scan_literal(const char *at) {
    if (*at != '"') return NULL;
    for (at++; *at != '"'; at++) {
        if (*at == '\\') at++;
        if (ends_line(*at)) return NULL;
    }
    at++;
    if (at[0] == '^' && at[1] == '^') return scan_iri(at + 2);
    if (*at != '@') return at;
    const char *tag = at + 1;
    for (at = tag; isalnum((unsigned char)*at) || *at == '-';) at++;
    return at > tag ? at : NULL;
}

static const char *scan_term(const char *at, size_t term) {
    const char *end = scan_iri(at);
    if (!end && term != PREDICATE) end = scan_blank_node(at);
    if (!end && term == OBJECT) end = scan_literal(at);
    return end;
}

static const char *skip_blanks(const char *at) {
    while (is_blank(*at)) at++;
    return at;
}

/* Finds the terms of a line that is no comment. */
static int split_line(const char *at, struct span terms[TERMS], struct error *err) {
    static const char *const expected[] = {"<IRI> or _:label", "<IRI>",
                                           "<IRI>, _:label or \"literal\""};
    for (size_t term = 0; term < TERMS; term++) {
        const char *end = scan_term(at, term);
        if (!end)
            return error_set(err, -EINVAL,
                             "the %s is not %s, at '%s'; correct it, or if this is Turtle, convert "
                             "it to N-Triples",
                             term_names[term], expected[term],
                             excerpt((struct span){at, line_size((char *)at)}).text);
        terms[term] = (struct span){at, (size_t)(end - at)};
        at = skip_blanks(end);
    }
    if (scan_term(at, SUBJECT))
        return error_set(err, -EINVAL,
                         "the line has a fourth term, as N-Quads do; remove the graph names");
    const char *after_dot = *at == '.' ? skip_blanks(at + 1) : NULL;
    if (!after_dot || (*after_dot != '#' && !ends_line(*after_dot)))
        return error_set(err, -EINVAL,
                         "the line does not end in a dot after its object; correct it");
    return 0;
}

/* The character that the escape at the start of text stands for, or -1. Sets its size. */
static int32_t read_escape(struct span text, size_t *size) {
    static const char letters[] = "tbnrf\"'\\";
    static const char meanings[] = "\t\b\n\r\f\"'\\";
    *size = 2;
    const char *letter = memchr(letters, text.data[1], sizeof letters - 1);
    if (letter) return meanings[letter - letters];
    if (text.data[1] != 'u' && text.data[1] != 'U') return -1;
    char digits[9] = "";
    size_t count = text.data[1] == 'u' ? 4 : 8;
    if (text.size < 2 + count) return -1;
    memcpy(digits, text.data + 2, count);
    if (strspn(digits, "0123456789abcdefABCDEF") != count) return -1;
    *size = 2 + count;
    return (int32_t)MIN(strtol(digits, NULL, 16), INT32_MAX);
}

/* Writers differ in what they escape, so "\u00E9" becomes the letter itself. Only a quote, a
 * backslash and the line ends stay escaped. What is no character stays as it is. This works in
 * place, since the result is never longer. Returns the new size. */
static size_t unify_escapes(char *text, size_t size) {
    static const char kept[] = "\"\\\n\r";
    static const char kept_letters[] = "\"\\nr";
    size_t out = 0;
    for (size_t at = 0; at < size;) {
        size_t escape_size = 0;
        int32_t code = -1;
        if (text[at] == '\\' && at + 1 < size)
            code = read_escape((struct span){text + at, size - at}, &escape_size);
        if (code <= 0 || !utf8proc_codepoint_valid(code)) {
            text[out++] = text[at++];
            continue;
        }
        const char *special = isascii(code) ? strchr(kept, code) : NULL;
        if (special) {
            text[out++] = '\\';
            text[out++] = kept_letters[special - kept];
        } else {
            out += (size_t)utf8proc_encode_char(code, (uint8_t *)text + out);
        }
        at += escape_size;
    }
    return out;
}

static bool recognises_text(const struct reader *reader) {
    char *end = reader_pending_end(reader);
    for (char *line = reader->pending.data; line < end; line = line_next(line, end)) {
        const char *first = skip_blanks(line);
        if (*first == '#' || ends_line(*first)) continue;
        struct span terms[TERMS];
        struct error cause;
        return split_line(first, terms, &cause) == 0;
    }
    return false;
}

static const char *describe_near_miss(const struct reader *reader) {
    const char *text = reader->pending.data;
    bool is_turtle = strncmp(text, "@prefix ", 8) == 0 || strncmp(text, "@base ", 6) == 0;
    return is_turtle ? "Turtle, which feederd does not read; convert it to N-Triples" : NULL;
}

static int start(struct reader *reader, struct error *err) {
    return fixed_fields_start(reader, term_names, err);
}

static int add_line(void *context, char *line, size_t size, struct source_block *block,
                    struct error *err) {
    (void)size;
    const struct reader *reader = context;
    if (*line == '#') return 0;
    struct span terms[TERMS];
    TRY(split_line(line, terms, err));
    struct cell cells[TERMS];
    for (size_t i = 0; i < TERMS; i++) {
        if (memchr(terms[i].data, '\\', terms[i].size))
            terms[i].size = unify_escapes(line + (terms[i].data - line), terms[i].size);
        cells[i] = (struct cell){.type = CELL_TEXT, .in_chunk = true, .text = terms[i]};
    }
    return add_row(reader->state, reader->request, cells, block, err);
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    selection_start_block(reader->state, reader->request, block);
    return lines_parse(reader, chunk, add_line, (void *)reader, block, err);
}

const struct reader_format ntriples_format = {
    .name = "ntriples",
    .content_types = (const char *const[]){"application/n-triples", NULL},
    .recognises_text = recognises_text,
    .yields_to_settings = true,
    .describe_near_miss = describe_near_miss,
    .start = start,
    .cut = lines_cut,
    .parse = parse,
    .finish = fixed_fields_finish,
};
