/* libsvm: the text format whose lines are "label[:weight] [qid:n] index:value ... [# comment]". */
#include <string.h>
#include <strings.h>

#include "base/number.h"
#include "source/formats/lines.h"
#include "source/formats/sparse/sparse.h"

#define QID_PREFIX "qid:"

/* Whether a token is "index:value" or "qid:n". One with a second colon is not, as in "12:30:05". */
static bool looks_like_entry(struct span token) {
    if (!memchr(token.data, ':', token.size)) return false;
    struct span value = token;
    struct span name = span_take(&value, ":");
    int64_t index;
    return (number_parse_int(name, &index) || span_spells(name, "qid")) &&
           !memchr(value.data, ':', value.size);
}

/* Whether a token is "field:index:value", as LIBFFM has it. */
static bool looks_like_field_entry(struct span token) {
    int64_t field;
    return number_parse_int(span_take(&token, ":"), &field) && looks_like_entry(token);
}

/* Whether there are tokens, and all of them pass the test. */
static bool all_tokens(struct span text, bool (*test)(struct span token)) {
    bool has_tokens = false;
    while (text.size) {
        struct span token = span_take(&text, " \t");
        if (token.size && !test(token)) return false;
        has_tokens |= token.size > 0;
    }
    return has_tokens;
}

/* Whether a token is a number, or two with a colon between them. */
static bool looks_like_label(struct span token, bool *has_weight) {
    double number;
    if (!number_parse(span_take(&token, ":"), false, &number)) return false;
    *has_weight |= token.size > 0;
    return !token.size || number_parse(token, false, &number);
}

/* The first line that has more than a label must go on with an entry. That could still be a field
 * such as 16:9, so some line must have nothing but entries. If all the lines are bare labels, they
 * could be one column of CSV, unless one of them has a weight. */
static bool recognises_text(const struct reader *reader) {
    if (reader->request->defaults.never_libsvm) return false;
    struct span text = reader_pending(reader);
    bool has_weight = false;
    size_t longer_lines = 0;
    while (text.size && longer_lines < TOP_LINES) {
        struct span line_with_comment = span_take(&text, "\r\n");
        struct span line = span_take(&line_with_comment, "#");
        struct span first_token = span_take(&line, " \t");
        if (!first_token.size) continue;
        if (!longer_lines && !looks_like_label(first_token, &has_weight)) return false;
        line = span_trim(line);
        if (!line.size) continue;
        if (all_tokens(line, looks_like_entry)) return true;
        if (!longer_lines && !looks_like_entry(span_take(&line, " \t"))) return false;
        longer_lines++;
    }
    return has_weight && !longer_lines;
}

static const char *describe_near_miss(const struct reader *reader) {
    if (!reader->request->features) return NULL;
    struct span line = span_trim(lines_first(reader));
    bool has_weight = false;
    bool has_label = looks_like_label(span_take(&line, " \t"), &has_weight);
    if (all_tokens(line, looks_like_field_entry))
        return "LIBFFM's field:index:value, which feederd does not read; remove the fields to make "
               "it LIBSVM";
    if (!all_tokens(line, looks_like_entry)) {
        bool starts_well = has_label && looks_like_entry(span_take(&line, " \t"));
        return starts_well ? "LIBSVM in part; if it is, set format: libsvm to see what is wrong"
                           : NULL;
    }
    return has_label ? NULL : "LIBSVM without a label; start each line with a number, such as 0";
}

/* With 'columns', tab-separated fields such as 0:30 would be misread as entries without an error.
 */
static void warn_if_delimited(const struct reader *reader) {
    const struct source_settings *settings = reader->request->settings;
    if (!settings->columns || strcasecmp(settings->format, "auto") != 0) return;
    char *line = reader->pending.data;
    if (*line_find(line, '\t') == '\t')
        report_warn_once(
            reader->request->report, "libsvm with tabs",
            "%s: it is read as LIBSVM, though tabs separate its fields; set format: csv "
            "if values such as 16:9 are text, and otherwise format: libsvm",
            reader->file->path);
}

static int start(struct reader *reader, struct error *err) {
    warn_if_delimited(reader);
    return sparse_start(reader, err);
}

/* Takes the next token of a line. False at the line's end or at its comment. */
static inline bool take_token(char **at, struct span *token) {
    while (is_blank(**at)) *at += 1;
    char *end = line_find_any(*at, ' ', '\t', '#');
    *token = (struct span){*at, (size_t)(end - *at)};
    *at = end;
    return token->size > 0;
}

static struct cell text_cell(const char *start, const char *end) {
    return (struct cell){
        .type = CELL_TEXT, .in_chunk = true, .text = {start, (size_t)(end - start)}};
}

/* Sets all the row's roles from the first token of its line. A qid may follow later. */
static int parse_label(struct span token, struct sparse_row *row, struct error *err) {
    const struct cell missing = {.type = CELL_MISSING};
    const char *end = token.data + token.size;
    const char *colon = memchr(token.data, ':', token.size);
    row->roles[ROLE_LABEL] = text_cell(token.data, colon ? colon : end);
    row->roles[ROLE_WEIGHT] = colon ? text_cell(colon + 1, end) : missing;
    row->roles[ROLE_QID].type = CELL_MISSING;
    float label;
    if (cell_feature(&row->roles[ROLE_LABEL], &label)) return 0;
    return error_set(err, -EINVAL,
                     "the line starts with '%s', not with one number as its label; correct it",
                     excerpt(token).text);
}

/* Parses digits without a sign. The text must lie in the chunk, as the fast path reads past it. */
static inline bool parse_index(struct span text, uint64_t *index) {
    uint32_t small;
    if (number_parse_digits(text, &small)) {
        *index = small;
        return true;
    }
    int64_t large;
    if (!is_digit(text.data[0]) || !number_parse_int(text, &large)) return false;
    *index = (uint64_t)large;
    return true;
}

/* Handles a token that is not "index:value". All that it may be is the row's one qid. */
static int parse_qid(struct span token, struct sparse_row *row, struct error *err) {
    const size_t prefix_size = strlen(QID_PREFIX);
    bool is_qid = token.size > prefix_size && memcmp(token.data, QID_PREFIX, prefix_size) == 0;
    if (!is_qid || row->roles[ROLE_QID].type != CELL_MISSING)
        return error_set(err, -EINVAL,
                         "expected index:value, such as 3:0.5, but found '%s'; correct it",
                         excerpt(token).text);
    row->roles[ROLE_QID] = text_cell(token.data + prefix_size, token.data + token.size);
    return 0;
}

static inline int parse_entry(const struct reader *reader, struct span token,
                              struct sparse_row *row, struct source_block *block,
                              struct error *err) {
    const char *end = token.data + token.size;
    const char *colon = line_find((char *)token.data, ':');
    struct span index_text = {token.data, (size_t)(colon - token.data)};
    uint64_t file_index;
    if (colon >= end || !parse_index(index_text, &file_index)) return parse_qid(token, row, err);
    if (colon + 1 == end)
        block_warn(block, "'%s' has no value, and is read as missing", excerpt(token).text);

    /* The entry is written in place, field by field. Building it on the stack and appending it
     * would stall the CPU, whose wide loads would have to wait for the narrow stores. */
    struct array *entries = &row->entries;
    if (entries->size + sizeof(struct sparse_entry) > entries->capacity)
        TRY(array_reserve(entries, entries->size + sizeof(struct sparse_entry), err));
    struct sparse_entry *entry = (struct sparse_entry *)((char *)entries->data + entries->size);
    entries->size += sizeof *entry;
    entry->value.type = CELL_TEXT;
    entry->value.known_ascii = false;
    entry->value.decimal_comma = false;
    entry->value.in_chunk = true;
    entry->value.text = (struct span){colon + 1, (size_t)(end - colon - 1)};
    return sparse_set_index(reader, row, file_index, entry, err);
}

struct parsing {
    const struct reader *reader;
    struct sparse_row row;
};

static int add_line(void *context, char *line, size_t size, struct source_block *block,
                    struct error *err) {
    (void)size;
    struct parsing *parsing = context;
    struct sparse_row *row = &parsing->row;
    struct span token;
    if (!take_token(&line, &token)) return 0; /* a comment */
    TRY(parse_label(token, row, err));
    row->entries.size = 0;
    while (take_token(&line, &token)) TRY(parse_entry(parsing->reader, token, row, block, err));
    return sparse_add_row(parsing->reader, row, block, err);
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    sparse_start_block(reader, block);
    struct parsing parsing = {.reader = reader,
                              .row.index_base = reader->request->settings->index_base};
    int rc = lines_parse(reader, chunk, add_line, &parsing, block, err);
    array_free(&parsing.row.entries);
    return rc;
}

const struct reader_format libsvm_format = {
    .name = "libsvm",
    .content_types = (const char *const[]){"text/libsvm", "text/x-libsvm", NULL},
    .recognises_text = recognises_text,
    .describe_near_miss = describe_near_miss,
    .start = start,
    .cut = lines_cut,
    .parse = parse,
    .finish = sparse_finish,
};
